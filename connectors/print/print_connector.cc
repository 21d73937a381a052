#include "connectors/print/print_sink.h"
#include "connectors/registry.h"

namespace millrace::connectors {
namespace {

class PrintTableSink final : public TableSink {
 public:
  PrintTableSink(const TableDefinition& table, Options& options) : table_(PrintTable::Read(table, options)) {}

  SinkTraits Traits() const override {
    SinkTraits traits;
    table_.Describe(traits);
    return traits;
  }

  std::unique_ptr<SinkWriter> OpenWriter(const TableWrite& write, const ConnectorContext& context,
                                         ConnectorState state) const override {
    return Open(table_, write, context, state);
  }

 private:
  const PrintTable table_;
};

class BlackholeTableSink final : public TableSink {
 public:
  BlackholeTableSink(const TableDefinition& table, Options& options) : table_(BlackholeTable::Read(table, options)) {}

  SinkTraits Traits() const override {
    SinkTraits traits;
    table_.Describe(traits);
    return traits;
  }

  std::unique_ptr<SinkWriter> OpenWriter(const TableWrite& write, const ConnectorContext& context,
                                         ConnectorState state) const override {
    return Open(table_, write, context, state);
  }

 private:
  const BlackholeTable table_;
};

}  // namespace

Connector PrintConnector() { return {.name = "print", .sink = MakeSink<PrintTableSink>}; }

Connector BlackholeConnector() { return {.name = "blackhole", .sink = MakeSink<BlackholeTableSink>}; }

}  // namespace millrace::connectors
