#include "connectors/datagen/datagen_source.h"
#include "connectors/registry.h"

namespace millrace::connectors {
namespace {

class DatagenTableSource final : public TableSource {
 public:
  DatagenTableSource(const TableDefinition& table, Options& options) : table_(DatagenTable::Read(table, options)) {}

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

 private:
  const DatagenTable table_;
};

}  // namespace

Connector DatagenConnector() { return {.name = "datagen", .source = MakeSource<DatagenTableSource>}; }

}  // namespace millrace::connectors
