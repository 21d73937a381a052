#include "connectors/filesystem/file_committer.h"
#include "connectors/filesystem/file_coordinator.h"
#include "connectors/filesystem/file_sink.h"
#include "connectors/filesystem/file_source.h"
#include "connectors/registry.h"

namespace millrace::connectors {
namespace {

class FileTableSource final : public TableSource {
 public:
  FileTableSource(const TableDefinition& table, Options& options) : table_(FileTable::Read(table, options)) {}

  SourceTraits Traits() const override {
    SourceTraits traits;
    table_.Describe(traits);
    return traits;
  }

  std::string Prepare(const TableScan& scan, const ConnectorContext& context) const override {
    return connectors::Prepare(table_, scan, context);
  }

  std::unique_ptr<SourceReader> OpenReader(const TableScan& scan, const ConnectorContext& context,
                                           ConnectorState state) const override {
    return Open(table_, scan, context, state);
  }

  std::unique_ptr<SourceCoordinator> OpenCoordinator(const TableScan& scan, const ConnectorContext& context,
                                                     ConnectorState state, const SendToReader& send) const override {
    return OpenFileCoordinator(table_, scan, context, state, send);
  }

  std::optional<PositionFit> FitParts(const TableScan& scan, const ConnectorContext& context,
                                      std::vector<std::string>& snapshots) const override {
    AddUnprunedFiles(table_, scan, context, snapshots);
    return std::nullopt;
  }

  std::string Misfit(const TableScan& scan, const pb::ConnectorSnapshot& snapshot) const override {
    return connectors::Misfit(table_, scan, snapshot);
  }

 private:
  const FileTable table_;
};

class FileTableSink final : public TableSink {
 public:
  FileTableSink(const TableDefinition& table, Options& options) : table_(FileTable::Read(table, options)) {}

  SinkTraits Traits() const override {
    SinkTraits traits;
    table_.Describe(traits);
    return traits;
  }

  std::string Prepare(const TableWrite& write, const ConnectorContext& context) const override {
    return connectors::Prepare(table_, write, context);
  }

  std::unique_ptr<SinkWriter> OpenWriter(const TableWrite& write, const ConnectorContext& context,
                                         ConnectorState state) const override {
    return Open(table_, write, context, state);
  }

  std::string Settle(const ConnectorContext&, const std::string& snapshot) const override {
    return SettleFiles(snapshot);
  }

  std::unique_ptr<SinkCommitter> OpenCommitter(const TableWrite&, const ConnectorContext& context) const override {
    return OpenFileCommitter(table_, context);
  }

 private:
  const FileTable table_;
};

}  // namespace

Connector FilesystemConnector() {
  return {.name = "filesystem",
          .source = MakeSource<FileTableSource>,
          .sink = MakeSink<FileTableSink>,
          .has_coordinator = true,
          .has_committer = true};
}

}  // namespace millrace::connectors
