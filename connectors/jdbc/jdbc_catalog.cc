#include <fmt/format.h>

#include <algorithm>

#include "connectors/external_catalog.h"
#include "connectors/jdbc/database.h"
#include "io/url.h"

namespace millrace::connectors {
namespace {

// The base URL names the servers, and may have a database and parameters.
std::string UrlOfDatabase(const std::string& base, const std::string& database) {
  const size_t query = std::min(base.find('?'), base.size());
  const size_t servers = base.find("://");
  const size_t path = servers == std::string::npos ? query : std::min(base.find('/', servers + 3), query);
  const std::string_view before(base.data(), path);
  return fmt::format("{}/{}{}", before, PercentEncoded(database), base.substr(query));
}

// Each call has a connection of its own, since statements are far apart.
class JdbcCatalog final : public ExternalCatalog {
 public:
  explicit JdbcCatalog(Options& options)
      : url_(ReadJdbcUrl(options, "base-url")),
        default_database_(options.Required("default-database")),
        lease_(options.lease()) {}

  std::vector<std::string> ListDatabases() override {
    return jdbc::DialectOf(url_).list_databases(*Connect(default_database_));
  }

  std::optional<OptionMap> FindDatabase(const std::string& database) override {
    return std::ranges::count(ListDatabases(), database) > 0 ? std::optional(OptionMap()) : std::nullopt;
  }

  std::vector<std::string> ListTables(const std::string& database) override {
    return jdbc::DialectOf(url_).list_tables(*Connect(database));
  }

  std::optional<ExternalTable> FindTable(const std::string& database, const std::string& name) override {
    return jdbc::DialectOf(url_).describe_table(*Connect(database), name);
  }

 private:
  std::unique_ptr<jdbc::Session> Connect(const std::string& database) const {
    JdbcUrl url = url_;
    url.database = database;
    return jdbc::DialectOf(url).open_session(url, lease_);
  }

  const JdbcUrl url_;
  const std::string default_database_;
  const TaskLease lease_;
};

OptionMap OptionsOfJdbcTable(const std::string&, const OptionMap& of_catalog, const std::string& database,
                             const std::string& table) {
  OptionMap options = of_catalog;
  options["url"] = UrlOfDatabase(options.extract("base-url").mapped(), database);
  options["connector"] = "jdbc";
  options["table-name"] = table;
  return options;
}

}  // namespace

CatalogType JdbcCatalogType() {
  const auto open = [](const std::string&, Options& options) -> std::unique_ptr<ExternalCatalog> {
    return std::make_unique<JdbcCatalog>(options);
  };
  return {.name = "jdbc", .open = open, .options_of_table = OptionsOfJdbcTable};
}

}  // namespace millrace::connectors
