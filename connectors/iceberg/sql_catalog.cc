#include "connectors/iceberg/catalogs/catalog.h"
#include "connectors/iceberg/table_definition.h"

namespace millrace::connectors {
namespace iceberg {
namespace {

class SqlCatalog final : public ExternalCatalog {
 public:
  SqlCatalog(const std::string& name, Options& options)
      : options_(CatalogOptions::Read(name, options)), lease_(options.lease()) {}

  std::vector<std::string> ListDatabases() override { return catalog().ListDatabases(); }
  std::optional<OptionMap> FindDatabase(const std::string& database) override {
    return catalog().FindDatabase(database);
  }
  std::vector<std::string> ListTables(const std::string& database) override { return catalog().ListTables(database); }

  std::optional<ExternalTable> FindTable(const std::string& database, const std::string& name) override {
    const std::optional<LoadedTable> table = catalog().Load({database, name});
    return table ? std::optional(DescribeTable(*table->metadata)) : std::nullopt;
  }

  void PutDatabase(const std::string& database, const OptionMap& properties) override {
    catalog().PutDatabase(database, properties);
  }
  void DropDatabase(const std::string& database) override { catalog().DropDatabase(database); }

  void CreateTable(const std::string& database, const std::string& name, const ExternalTable& table) override {
    if (!catalog().Create({database, name}, DefineTable(table))) RejectRace();
  }

  // A sink may commit at any time, which leaves the table's description as it was.
  void AlterTable(const std::string& database, const std::string& name, const ExternalTable& edited) override {
    std::optional<int32_t> schema_id;
    while (lease_.IsHeld()) {
      const std::optional<LoadedTable> table = catalog().Load({database, name});
      if (!table || table->metadata->schema_id != schema_id.value_or(table->metadata->schema_id)) break;
      schema_id = table->metadata->schema_id;
      const MetadataChange change = ChangeFor(*table->metadata, edited);
      if (change.updates.empty() || catalog().Commit({database, name}, *table, change)) return;
    }
    RejectRace();
  }

  void RenameTable(const std::string& database, const std::string& name, const std::string& new_name) override {
    catalog().Rename({database, name}, new_name);
  }
  void DropTable(const std::string& database, const std::string& name) override { catalog().Drop({database, name}); }

 private:
  [[noreturn]] static void RejectRace() {
    throw Error(Fault::kEnvironment, "someone else has just made or changed the table", "run the statement again");
  }

  Catalog& catalog() {
    if (catalog_ == nullptr) catalog_ = OpenCatalog(options_, lease_);
    return *catalog_;
  }

  const CatalogOptions options_;
  const TaskLease lease_;
  std::unique_ptr<Catalog> catalog_;
};

OptionMap OptionsOfTable(const std::string& catalog, const OptionMap& of_catalog, const std::string& database,
                         const std::string& table) {
  OptionMap options{{"connector", "iceberg"},
                    {"catalog-name", catalog},
                    {"catalog-database", database},
                    {"catalog-table", table},
                    {"create-table", "false"}};
  options.insert(of_catalog.begin(), of_catalog.end());
  return options;
}

}  // namespace
}  // namespace iceberg

CatalogType IcebergCatalogType() {
  const auto open = [](const std::string& name, Options& options) -> std::unique_ptr<ExternalCatalog> {
    return std::make_unique<iceberg::SqlCatalog>(name, options);
  };
  return {.name = "iceberg", .open = open, .options_of_table = iceberg::OptionsOfTable};
}

}  // namespace millrace::connectors
