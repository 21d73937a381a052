#include <fmt/args.h>
#include <fmt/ranges.h>

#include <set>

#include "connectors/iceberg/catalogs/catalog.h"
#include "connectors/iceberg/spec/manifests.h"
#include "connectors/jdbc/database.h"
#include "core/text/number_text.h"

// The two tables of Iceberg's JdbcCatalog. A row holds the location of a table's metadata, and to commit is to replace
// it if it is still the same.
namespace millrace::connectors::iceberg {
namespace {

constexpr const char* kMakeTables =
    "CREATE TABLE IF NOT EXISTS iceberg_tables (catalog_name VARCHAR(255) NOT NULL, table_namespace VARCHAR(255) NOT "
    "NULL, "
    "table_name VARCHAR(255) NOT NULL, metadata_location VARCHAR(1000), previous_metadata_location VARCHAR(1000), "
    "iceberg_type VARCHAR(5), PRIMARY KEY (catalog_name, table_namespace, table_name))";
constexpr const char* kMakeProperties =
    "CREATE TABLE IF NOT EXISTS iceberg_namespace_properties (catalog_name VARCHAR(255) NOT NULL, namespace "
    "VARCHAR(255) NOT NULL, "
    "property_key VARCHAR(255), property_value VARCHAR(1000), PRIMARY KEY (catalog_name, namespace, property_key))";

class JdbcCatalog final : public Catalog {
 public:
  JdbcCatalog(CatalogOptions options, TaskLease lease)
      : options_(std::move(options)), lease_(std::move(lease)), files_(options_.properties) {}

  std::vector<std::string> ListDatabases() override {
    const std::string prefix = NamespaceOf("");
    std::set<std::string> names;
    const jdbc::TextRows found =
        Run("SELECT table_namespace FROM iceberg_tables WHERE catalog_name = {0} UNION "
            "SELECT namespace FROM iceberg_namespace_properties WHERE catalog_name = {0}");
    for (const std::string& name : found.FirstColumn()) {
      if (name.starts_with(prefix)) names.insert(name.substr(prefix.size()));
    }
    return {names.begin(), names.end()};
  }

  std::optional<OptionMap> FindDatabase(const std::string& database) override {
    const jdbc::TextRows rows =
        Run("SELECT property_key, property_value FROM iceberg_namespace_properties WHERE catalog_name = {0} AND "
            "namespace = {1}",
            {NamespaceOf(database)});
    if (rows.rows() == 0 && database != "default" && ListTables(database).empty()) return std::nullopt;
    OptionMap properties;
    for (size_t row = 0; row < rows.rows(); ++row) properties.emplace(rows.Text(row, 0), rows.Text(row, 1));
    properties.erase("exists");
    return properties;
  }

  void PutDatabase(const std::string& database, const OptionMap& properties) override {
    OptionMap stored = properties;
    stored["exists"] = "true";
    Run("BEGIN");
    DropDatabase(database);
    for (const auto& [key, value] : stored) {
      Run("INSERT INTO iceberg_namespace_properties (catalog_name, namespace, property_key, property_value) VALUES "
          "({0}, {1}, {2}, {3})",
          {NamespaceOf(database), key, value});
    }
    Run("COMMIT");
  }

  void DropDatabase(const std::string& database) override {
    Run("DELETE FROM iceberg_namespace_properties WHERE catalog_name = {0} AND namespace = {1}",
        {NamespaceOf(database)});
  }

  std::vector<std::string> ListTables(const std::string& database) override {
    return Select("table_name", "catalog_name = {0} AND table_namespace = {1}", {NamespaceOf(database)});
  }

  std::optional<LoadedTable> Load(const TableName& name) override {
    const std::vector<std::string> found =
        Select("metadata_location", kIsTable, {NamespaceOf(name.database), name.table});
    return found.empty() ? std::nullopt : std::optional(ReadMetadataFile(files_, found[0], options_.properties));
  }

  bool Create(const TableName& name, const NewTable& table) override {
    const auto chosen = table.properties.find("location");
    const Json metadata = FirstMetadata(table, chosen != table.properties.end()
                                                   ? chosen->second
                                                   : FolderInWarehouse(options_, {name.database, name.table}));
    const std::string location = Store(TableMetadata(metadata), 0);
    try {
      Run("INSERT INTO iceberg_tables (catalog_name, table_namespace, table_name, metadata_location) VALUES ({0}, {1}, "
          "{2}, {3})",
          {NamespaceOf(name.database), name.table, location});
      return true;
    } catch (const Error& error) {
      if (error.fault() != Fault::kData || !Load(name)) throw;
      files_.Discard(location);
      return false;
    }
  }

  std::optional<LoadedTable> Commit(const TableName& name, const LoadedTable& base,
                                    const MetadataChange& change) override {
    const std::string& replaced = base.metadata_location;
    const auto metadata =
        std::make_shared<const TableMetadata>(UpdatedMetadata(*base.metadata, replaced, change.updates));
    const std::string_view file = FileName(replaced);
    const std::string location =
        Store(*metadata, ParseInteger<int32_t>(file.substr(0, file.find('-'))).value_or(0) + 1);
    const std::string update =
        "UPDATE iceberg_tables SET metadata_location = {3}, previous_metadata_location = {4} WHERE metadata_location = "
        "{4} AND ";
    if (Run(update + kIsTable, {NamespaceOf(name.database), name.table, location, replaced}).changed_rows == 0) {
      files_.Discard(location);
      return std::nullopt;
    }
    DiscardOldMetadata(files_, *base.metadata, *metadata);
    return LoadedTable{location, metadata, options_.properties};
  }

  void Rename(const TableName& name, const std::string& new_name) override {
    Run(std::string("UPDATE iceberg_tables SET table_name = {3} WHERE ") + kIsTable,
        {NamespaceOf(name.database), name.table, new_name});
  }

  void Drop(const TableName& name) override {
    const std::optional<LoadedTable> table = Load(name);
    Run(std::string("DELETE FROM iceberg_tables WHERE ") + kIsTable, {NamespaceOf(name.database), name.table});
    if (table) DiscardTable(files_, *table);
  }

 private:
  static constexpr const char* kIsTable = "catalog_name = {0} AND table_namespace = {1} AND table_name = {2}";

  std::string NamespaceOf(const std::string& database) const {
    std::vector<std::string> levels = options_.base_namespace;
    levels.push_back(database);
    return fmt::to_string(fmt::join(levels, "."));
  }

  std::string Store(const TableMetadata& metadata, int64_t version) {
    const std::string folder = metadata.Property("write.metadata.path", metadata.location + "/metadata");
    std::string location = fmt::format("{}/{:05}-{}.metadata.json", folder, version, RandomUuid());
    WriteWholeFile(files_, location, ToText(metadata.json));
    return location;
  }

  // Only a catalog that may hold views has the column that tells them from tables.
  std::vector<std::string> Select(const std::string& column, const std::string& condition,
                                  const std::vector<std::string>& values) {
    Connect();
    const char* is_table = has_views_ ? " AND COALESCE(iceberg_type, 'TABLE') = 'TABLE'" : "";
    return Run("SELECT " + column + " FROM iceberg_tables WHERE " + condition + is_table, values).FirstColumn();
  }

  // In the statement, {0} stands for the catalog's name, and the further numbers for the values.
  jdbc::TextRows Run(const std::string& statement, const std::vector<std::string>& values = {}) try {
    Connect();
    fmt::dynamic_format_arg_store<fmt::format_context> literals;
    literals.push_back(session_->Literal(options_.name));
    for (const std::string& value : values) literals.push_back(session_->Literal(value));
    return session_->Query(fmt::vformat(statement, literals));
  } catch (const Error&) {
    session_.reset();
    throw;
  }

  void Connect() {
    if (session_ != nullptr) return;
    const jdbc::Dialect& dialect = jdbc::DialectOf(options_.database);
    std::unique_ptr<jdbc::Session> session = dialect.open_session(options_.database, lease_);
    const std::optional<ExternalTable> tables = dialect.describe_table(*session, "iceberg_tables");
    if (!tables) session->Query(kMakeTables);
    if (!dialect.describe_table(*session, "iceberg_namespace_properties")) session->Query(kMakeProperties);
    has_views_ = !tables || std::ranges::any_of(tables->columns, [](const ExternalColumn& column) {
      return column.field.name == "iceberg_type";
    });
    session_ = std::move(session);
  }

  const CatalogOptions options_;
  const TaskLease lease_;
  TableFiles files_;
  std::unique_ptr<jdbc::Session> session_;
  bool has_views_ = false;
};

}  // namespace

std::unique_ptr<Catalog> OpenJdbcCatalog(const CatalogOptions& options, const TaskLease& lease) {
  return std::make_unique<JdbcCatalog>(options, lease);
}

}  // namespace millrace::connectors::iceberg
