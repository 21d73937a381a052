#include "connectors/registry.h"
#include "connectors/socket/socket_source.h"

namespace millrace::connectors {
namespace {

class SocketTableSource final : public TableSource {
 public:
  SocketTableSource(const TableDefinition& table, Options& options) : table_(SocketTable::Read(table, options)) {}

  SourceTraits Traits() const override {
    SourceTraits traits;
    table_.Describe(traits);
    return traits;
  }

  std::unique_ptr<SourceReader> OpenReader(const TableScan& scan, const ConnectorContext& context,
                                           ConnectorState state) const override {
    return Open(table_, scan, context, state);
  }

  std::string Misfit(const TableScan& scan, const pb::ConnectorSnapshot& snapshot) const override {
    return connectors::Misfit(table_, scan, snapshot);
  }

 private:
  const SocketTable table_;
};

}  // namespace

Connector SocketConnector() { return {.name = "socket", .source = MakeSource<SocketTableSource>}; }

}  // namespace millrace::connectors
