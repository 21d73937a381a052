#include "planner/catalog/server_catalog.h"

#include <fmt/format.h>

#include <map>

#include "connectors/external_catalog.h"
#include "connectors/security/secrets.h"
#include "core/settings/job_settings.h"
#include "planner/catalog/catalog_overlay.h"

namespace millrace::planner {
namespace {

using connectors::ExternalCatalog;
using connectors::ExternalTable;

// How long one call waits for a server.
constexpr Millis kLongestCall = 30s;

[[noreturn]] void RefuseToStore(std::string_view what) {
  throw Error(Fault::kUnsupported, fmt::format("this catalog cannot store {}", what),
              "make it TEMPORARY, or put it in default_catalog; LIKE takes the columns and options of a stored table");
}

class ServerCatalog final : public Catalog {
 public:
  ServerCatalog(std::string name, const NamespaceInfo& info, bool is_offline, const Settings& settings)
      : name_(std::move(name)), is_offline_(is_offline), settings_(settings) {
    SetInfo(info);
  }

  NamespaceInfo Info() const override { return info_; }

  void SetInfo(NamespaceInfo info) override {
    const connectors::CatalogType type = connectors::FindCatalogType(info.options.at("type"));
    connectors::CheckSecretNames(info.options);
    std::optional<TaskLease> lease;
    if (!is_offline_) lease.emplace([this] { return SteadyTime::Now() < deadline_; });
    connectors::Options options(info.options, connectors::Role::kSource, std::move(lease));
    for (const char* key : {"type", "default-database", "property-version"}) options.Text(key);
    std::unique_ptr<ExternalCatalog> opened = type.open(name_, options);
    options.Finish();
    overlay_ = MakeCatalogOverlay(is_offline_ ? nullptr : opened.get());
    external_ = std::move(opened);
    type_ = type;
    info_ = std::move(info);
  }

  std::string DefaultDatabase() const override {
    const auto named = info_.options.find("default-database");
    return named != info_.options.end() ? named->second : "default";
  }

  std::vector<std::string> ListDatabases() const override { return Server().ListDatabases(); }

  std::optional<NamespaceInfo> FindDatabase(const std::string& database) const override {
    std::optional<OptionMap> properties = Server().FindDatabase(database);
    if (!properties) return std::nullopt;
    NamespaceInfo info{.options = *std::move(properties)};
    if (const auto comment = info.options.extract("comment")) info.comment = comment.mapped();
    return info;
  }

  void PutDatabase(const std::string& database, NamespaceInfo info) override {
    if (info.comment) info.options["comment"] = *info.comment;
    Server().PutDatabase(database, info.options);
  }

  void DropDatabase(const std::string& database) override {
    for (const std::string& table : ListTables(database)) DropTable(database, table);
    Server().DropDatabase(database);
  }

  std::vector<std::string> ListTables(const std::string& database) const override {
    return Server().ListTables(database);
  }
  std::vector<std::string> ListViews(const std::string&) const override { return {}; }

  std::shared_ptr<const CatalogTable> FindTable(const std::string& database, const std::string& name) const override {
    std::optional<ExternalTable> found = Server().FindTable(database, name);
    if (!found) return nullptr;
    CatalogTable table{
        .partition_keys = found->partition_keys, .options = ImpliedOptions(database, name), .comment = found->comment};
    table.options.merge(found->properties);
    for (const auto& [field, comment] : found->columns) {
      const bool is_key = std::ranges::count(found->primary_key, field.name) > 0;
      table.columns.push_back(
          {.name = field.name, .type = is_key ? field.type.NotNull() : field.type, .comment = comment});
    }
    if (!found->primary_key.empty()) {
      table.primary_key = {.constraint = "PK", .columns = found->primary_key};
      for (const std::string& column : found->primary_key) table.primary_key->constraint += "_" + column;
    }
    return std::make_shared<const CatalogTable>(std::move(table));
  }

  void PutTable(const std::string& database, const std::string& name, CatalogTable table) override {
    if (!is_offline_ && Server().FindTable(database, name)) {
      throw Error(Fault::kUnsupported, "a table of this catalog cannot be replaced, since that would delete its rows",
                  "DROP TABLE first, or use INSERT OVERWRITE");
    }
    Server().CreateTable(database, name, ToExternal(database, name, table));
  }

  void AlterTable(const std::string& database, const std::string& name, CatalogTable table) override {
    Server().AlterTable(database, name, ToExternal(database, name, table));
  }
  void RenameTable(const std::string& database, const std::string& name, const std::string& new_name) override {
    Server().RenameTable(database, name, new_name);
  }
  void DropTable(const std::string& database, const std::string& name) override {
    if (settings_.Get(setting::kApply) != "off") {
      throw Error(Fault::kQuery,
                  "a script that is applied runs again and again, and would delete the table's rows each time",
                  "drop the table with `millrace submit`, and use CREATE TABLE IF NOT EXISTS here");
    }
    Server().DropTable(database, name);
  }

  OptionMap ImpliedOptions(const std::string& database, const std::string& name) const override {
    OptionMap own = info_.options;
    for (const char* key : {"type", "default-database", "property-version"}) own.erase(key);
    return type_.options_of_table(name_, own, database, name);
  }
  bool IsOffline() const override { return is_offline_; }

 private:
  ExternalCatalog& Server() const {
    deadline_ = SteadyTime::Now() + kLongestCall;
    return is_offline_ || settings_.Get(setting::kDryRun) ? *overlay_ : *external_;
  }

  ExternalTable ToExternal(const std::string& database, const std::string& name, const CatalogTable& table) const {
    if (table.view) RefuseToStore("a view");
    if (table.watermark) RefuseToStore("a table with a watermark");
    if (table.distribution) RefuseToStore("a table with DISTRIBUTED BY");
    ExternalTable external{
        .partition_keys = table.partition_keys, .properties = table.options, .comment = table.comment};
    const OptionMap implied = ImpliedOptions(database, name);
    if (table.options.contains("connector") && table.options.at("connector") != implied.at("connector")) {
      RefuseToStore(fmt::format("a table of the connector '{}'", Sample(table.options.at("connector"))));
    }
    for (const auto& [key, value] : implied) external.properties.erase(key);
    for (const CatalogColumn& column : table.columns) {
      if (column.kind != CatalogColumn::Kind::kPhysical) RefuseToStore("a table with computed or metadata columns");
      external.columns.push_back({{column.name, column.type}, column.comment});
    }
    if (table.primary_key) external.primary_key = table.primary_key->columns;
    return external;
  }

  const std::string name_;
  const bool is_offline_;
  const Settings& settings_;
  NamespaceInfo info_;
  connectors::CatalogType type_{};
  mutable SteadyTime deadline_;
  std::unique_ptr<ExternalCatalog> external_;
  std::unique_ptr<ExternalCatalog> overlay_;
};

}  // namespace

std::shared_ptr<Catalog> MakeServerCatalog(const std::string& name, const NamespaceInfo& info, bool is_offline,
                                           const Settings& settings) {
  return std::make_shared<ServerCatalog>(name, info, is_offline, settings);
}

}  // namespace millrace::planner
