#include "connectors/jdbc/jdbc.h"
#include "connectors/registry.h"

namespace millrace::connectors {
namespace {

class JdbcTableSource final : public TableSource {
 public:
  JdbcTableSource(const TableDefinition& table, Options& options) : table_(JdbcTable::Read(table, options)) {}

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

  std::string Misfit(const TableScan& scan, const pb::ConnectorSnapshot& snapshot) const override {
    return connectors::Misfit(table_, scan, snapshot);
  }

  void PrepareLookup(const TableLookup& lookup, const ConnectorContext& context) const override {
    connectors::Prepare(table_, lookup, context);
  }

  std::unique_ptr<LookupReader> OpenLookup(const TableLookup& lookup, const ConnectorContext& context) const override {
    return Open(table_, lookup, context, {});
  }

 private:
  const JdbcTable table_;
};

class JdbcTableSink final : public TableSink {
 public:
  JdbcTableSink(const TableDefinition& table, Options& options) : table_(JdbcTable::Read(table, options)) {}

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

 private:
  const JdbcTable table_;
};

}  // namespace

Connector JdbcConnector() {
  return {.name = "jdbc", .source = MakeSource<JdbcTableSource>, .sink = MakeSink<JdbcTableSink>};
}

}  // namespace millrace::connectors
