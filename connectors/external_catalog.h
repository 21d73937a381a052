#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "connectors/options/options.h"
#include "core/data/type.h"

// What the planner knows of catalogs that another system keeps.
namespace millrace::connectors {

struct ExternalColumn {
  Field field;
  std::optional<std::string> comment;
};

struct ExternalTable {
  std::vector<ExternalColumn> columns;
  std::vector<std::string> primary_key;
  std::vector<std::string> partition_keys;
  OptionMap properties;
  std::optional<std::string> comment;
};

// Every call may ask a server, and throw Error. The caller has checked which databases and tables exist.
class ExternalCatalog {
 public:
  virtual ~ExternalCatalog() = default;

  virtual std::vector<std::string> ListDatabases() = 0;
  // Its properties, or nothing if there is no such database.
  virtual std::optional<OptionMap> FindDatabase(const std::string& database) = 0;
  virtual std::vector<std::string> ListTables(const std::string& database) = 0;
  virtual std::optional<ExternalTable> FindTable(const std::string& database, const std::string& name) = 0;

  // By default, these refuse.
  virtual void PutDatabase(const std::string& database, const OptionMap& properties);
  virtual void DropDatabase(const std::string& database);  // Requires that it is empty.
  virtual void CreateTable(const std::string& database, const std::string& name, const ExternalTable& table);
  virtual void AlterTable(const std::string& database, const std::string& name, const ExternalTable& edited);
  virtual void RenameTable(const std::string& database, const std::string& name, const std::string& new_name);
  virtual void DropTable(const std::string& database, const std::string& name);
};

// A value of a catalog's option 'type'.
struct CatalogType {
  std::string_view name;
  // Reads the options, and reaches no server yet.
  std::unique_ptr<ExternalCatalog> (*open)(const std::string& catalog, Options& options);
  // The options with which the catalog's connector reaches one of its tables. They name secrets as the catalog's do.
  OptionMap (*options_of_table)(const std::string& catalog, const OptionMap& options, const std::string& database,
                                const std::string& table);
};

// For the catalog of a later layer, which this one cannot name. Call it as the program starts.
void AddCatalogType(CatalogType type);

// Throws kUnsupported if there is none.
CatalogType FindCatalogType(const std::string& name);

}  // namespace millrace::connectors
