#include "connectors/program/program_source.h"
#include "connectors/registry.h"

namespace millrace::connectors {
namespace {

class ProgramTableSource final : public TableSource {
 public:
  ProgramTableSource(const TableDefinition& table, Options& options) : table_(ProgramTable::Read(table, options)) {}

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
  const ProgramTable table_;
};

}  // namespace

Connector ProgramConnector() { return {.name = "program", .source = MakeSource<ProgramTableSource>}; }

}  // namespace millrace::connectors
