// The catalog and the connector `state`, whose tables are those of a savepoint or of a job's last checkpoint.

#include <fmt/format.h>

#include <algorithm>

#include "connectors/external_catalog.h"
#include "connectors/registry.h"
#include "savepoints/catalog/saved_state_finder.h"
#include "savepoints/catalog/state_reader.h"
#include "savepoints/edit/written_batches.h"
#include "savepoints/tables/source_tables.h"
#include "savepoints/tables/state_table.h"

namespace millrace::savepoints {
namespace {

using connectors::Options;

constexpr std::string_view kStateType = "state";
constexpr std::string_view kOnlyDatabase = "default";

class StateCatalog final : public connectors::ExternalCatalog {
 public:
  explicit StateCatalog(Options& options) : owner_(StateOwner::Read(options)) {}

  std::vector<std::string> ListDatabases() override { return {std::string(kOnlyDatabase)}; }

  std::optional<OptionMap> FindDatabase(const std::string& database) override {
    return database == kOnlyDatabase ? std::optional(OptionMap()) : std::nullopt;
  }

  std::vector<std::string> ListTables(const std::string&) override {
    std::vector<std::string> names;
    const SavedState state = owner_.Find();
    for (const NamedTable& each : ListStateTables(state.manifest)) names.push_back(each.name);
    for (const ManifestTable& each : ManifestTables()) names.push_back(each.name);
    std::ranges::sort(names);
    return names;
  }

  std::optional<connectors::ExternalTable> FindTable(const std::string&, const std::string& name) override {
    for (const ManifestTable& each : ManifestTables()) {
      if (each.name == name) return WithColumns(each.fields);
    }
    const SavedState state = owner_.Find();
    for (const NamedTable& each : ListStateTables(state.manifest)) {
      if (each.name == name) return WithColumns(each.table.fields);
    }
    return std::nullopt;
  }

 private:
  static connectors::ExternalTable WithColumns(std::span<const Field> fields) {
    connectors::ExternalTable table;
    for (const Field& field : fields) table.columns.push_back({field});
    return table;
  }

  const StateOwner owner_;
};

class StateSource final : public connectors::TableSource {
 public:
  StateSource(const TableDefinition& table, Options& options)
      : owner_(StateOwner::Read(options)), name_(options.Required("table")) {
    for (const Field& column : table.columns) traits_.filter_columns.push_back(column.name);
  }

  SourceTraits Traits() const override { return traits_; }

  std::string Prepare(const TableScan& scan, const ConnectorContext& context) const override {
    return StartOfStateScan(owner_.Find(context.job_id), name_, scan);
  }

  std::unique_ptr<SourceReader> OpenReader(const TableScan& scan, const ConnectorContext& context,
                                           ConnectorState state) const override {
    return OpenStateReader(name_, scan, context, state);
  }

  std::string Misfit(const TableScan&, const pb::ConnectorSnapshot&) const override {
    return "a query of state reads one checkpoint, which only its own job keeps";
  }

 private:
  const StateOwner owner_;
  const std::string name_;
  SourceTraits traits_{.bounded = true, .parallelism = 1};
};

class StateSink final : public connectors::TableSink {
 public:
  StateSink(const TableDefinition&, Options& options)
      : owner_(StateOwner::Read(options)), name_(options.Required("table")) {
    if (!owner_.edits) {
      throw Error(Fault::kQuery, "state is never changed in place", "write a new savepoint with `millrace state edit`");
    }
  }

  SinkTraits Traits() const override { return {.parallelism = 1}; }

  std::string Prepare(const TableWrite&, const ConnectorContext&) const override {
    if (name_ == kOffsetsTable) return {};
    const SavedState state = owner_.Find();
    for (const NamedTable& each : ListStateTables(state.manifest)) {
      if (each.name == name_ && each.table.is_writable) return {};
    }
    throw Error(Fault::kQuery, "it can only be read", "SELECT * FROM operators says which tables can be written");
  }

  std::unique_ptr<SinkWriter> OpenWriter(const TableWrite&, const ConnectorContext& context,
                                         ConnectorState) const override {
    if (context.is_restartable)
      throw Error(Fault::kQuery, "an edit of state takes no checkpoints", "do not SET their interval");
    return OpenBatchWriter(*owner_.edits, name_);
  }

 private:
  const StateOwner owner_;
  const std::string name_;
};

OptionMap OptionsOfStateTable(const std::string&, const OptionMap& of_catalog, const std::string&,
                              const std::string& table) {
  OptionMap options = of_catalog;
  options.insert({{"connector", std::string(kStateType)}, {"table", table}});
  return options;
}

struct StateRegistration {
  StateRegistration() {
    const auto open = [](const std::string&, Options& options) -> std::unique_ptr<connectors::ExternalCatalog> {
      return std::make_unique<StateCatalog>(options);
    };
    connectors::AddCatalogType({.name = kStateType, .open = open, .options_of_table = OptionsOfStateTable});
    connectors::AddHiddenConnector(
        {.name = kStateType, .source = connectors::MakeSource<StateSource>, .sink = connectors::MakeSink<StateSink>});
  }
};

const StateRegistration kStateRegistration;

}  // namespace
}  // namespace millrace::savepoints
