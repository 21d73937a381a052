#pragma once

#include "connectors/filesystem/file_table.h"
#include "connectors/table_sink.h"
#include "connectors/table_source.h"

// Each method is defined beside the part that it concerns: the coordinator, the reader, the writer or the committer.
namespace millrace::connectors {

class FileTableSource final : public TableSource {
 public:
  FileTableSource(const TableDefinition& table, Options& options) : table_(FileTable::Read(table, options)) {}

  SourceTraits Traits() const override;
  // Fixes the list of files, so that a job does not read what it writes to the same table.
  std::string Prepare(const TableScan& scan, const ConnectorContext& context) const override;
  // A reader reads the files that the coordinator hands it, one after the other.
  std::unique_ptr<SourceReader> OpenReader(const TableScan& scan, const ConnectorContext& context,
                                           ConnectorState state) const override;
  // The coordinator is the only part that lists folders.
  std::unique_ptr<SourceCoordinator> OpenCoordinator(const TableScan& scan, const ConnectorContext& context,
                                                     ConnectorState state, const SendToReader& send) const override;
  std::string Misfit(const TableScan& scan, const pb::ConnectorSnapshot& snapshot) const override;
  // Adds the files of the partitions that the saved job pruned and the scan's filters keep.
  std::optional<PositionFit> FitParts(const TableScan& scan, const ConnectorContext& context,
                                      std::vector<std::string>& snapshots) const override;

 private:
  const FileTable table_;
};

class FileTableSink final : public TableSink {
 public:
  FileTableSink(const TableDefinition& table, Options& options) : table_(FileTable::Read(table, options)) {}

  SinkTraits Traits() const override;
  // Checks that the folder can be written to, and makes it and the sink's mark.
  std::string Prepare(const TableWrite& write, const ConnectorContext& context) const override;
  std::unique_ptr<SinkWriter> OpenWriter(const TableWrite& write, const ConnectorContext& context,
                                         ConnectorState state) const override;
  // The committer merges and renames a checkpoint's drafts, then removes what they overwrite, then writes success
  // files.
  std::unique_ptr<SinkCommitter> OpenCommitter(const TableWrite& write, const ConnectorContext& context) const override;
  std::string Settle(const ConnectorContext& context, const std::string& snapshot) const override;

 private:
  const FileTable table_;
};

}  // namespace millrace::connectors
