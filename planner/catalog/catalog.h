#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/data/type.h"
#include "core/settings/settings.h"

// What a catalog implements. It is all plain data: expressions and queries are SQL text, which the planner parses.
namespace millrace::planner {

struct CatalogColumn {
  enum class Kind : uint8_t { kPhysical, kComputed, kMetadata };

  Kind kind = Kind::kPhysical;
  std::string name;
  Type type;
  std::string expression;                   // Of a computed column.
  std::optional<std::string> metadata_key;  // Absent if it is the column's name.
  bool is_virtual = false;
  std::optional<std::string> comment;
};

// A table or a view. The names in its parts are those of its columns.
struct CatalogTable {
  struct WatermarkRule {
    std::string column;
    std::string expression;
  };
  struct PrimaryKey {
    std::string constraint;
    std::vector<std::string> columns;  // These are NOT NULL.
  };
  struct Distribution {
    std::string algorithm;  // HASH, RANGE or empty.
    std::vector<std::string> columns;
    std::optional<uint64_t> buckets;
  };
  struct View {
    std::string query;
    // Where the query's plain names are looked up.
    std::string home_catalog;
    std::string home_database;
  };

  std::vector<CatalogColumn> columns;  // For a view, physical ones with the types that it had when it was made.
  std::optional<WatermarkRule> watermark;
  std::optional<PrimaryKey> primary_key;
  std::optional<Distribution> distribution;
  std::vector<std::string> partition_keys;
  OptionMap options;
  std::optional<std::string> comment;
  std::optional<View> view;
};

// What a catalog or a database says about itself.
struct NamespaceInfo {
  std::optional<std::string> comment;
  OptionMap options;

  bool operator==(const NamespaceInfo&) const = default;
};

// One named catalog of a session. Lookups are lazy: a statement asks only for the tables that it names, once each, and
// for a list only to show it or to suggest a name. So a call may ask a server, and throw Error.
//
// The caller checks what exists. A function that takes a database requires that it does, but for the two that say so.
class Catalog {
 public:
  virtual ~Catalog() = default;

  virtual NamespaceInfo Info() const = 0;
  virtual void SetInfo(NamespaceInfo info) = 0;
  // What USE CATALOG selects.
  virtual std::string DefaultDatabase() const = 0;

  virtual std::vector<std::string> ListDatabases() const = 0;
  // Nothing if there is no such database.
  virtual std::optional<NamespaceInfo> FindDatabase(const std::string& database) const = 0;
  // Creates the database, or changes what it says about itself.
  virtual void PutDatabase(const std::string& database, NamespaceInfo info) = 0;
  // With all that it holds.
  virtual void DropDatabase(const std::string& database) = 0;

  // Tables and views share one namespace, and the first list has both.
  virtual std::vector<std::string> ListTables(const std::string& database) const = 0;
  virtual std::vector<std::string> ListViews(const std::string& database) const = 0;
  // Null if there is none.
  virtual std::shared_ptr<const CatalogTable> FindTable(const std::string& database, const std::string& name) const = 0;
  // Creates the table or view, or replaces the one of its name.
  virtual void PutTable(const std::string& database, const std::string& name, CatalogTable table) = 0;
  // Replaces a table with an edit of itself, which keeps its rows.
  virtual void AlterTable(const std::string& database, const std::string& name, CatalogTable table) {
    PutTable(database, name, std::move(table));
  }
  // Requires that the old name is taken and the new one is not.
  virtual void RenameTable(const std::string& database, const std::string& name, const std::string& new_name) = 0;
  virtual void DropTable(const std::string& database, const std::string& name) = 0;

  // The options that the catalog adds to a table of that name, if it is the connector of its tables.
  virtual OptionMap ImpliedOptions(const std::string& /*database*/, const std::string& /*name*/) const { return {}; }
  // Whether it stands in for a server that is not asked. It then takes every database for one that exists.
  virtual bool IsOffline() const { return false; }
};

}  // namespace millrace::planner
