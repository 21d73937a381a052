#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/settings/settings.h"
#include "planner/catalog/functions.h"
#include "planner/parser/statement.h"

namespace millrace::planner {

struct DatabaseName {
  std::string catalog = "default_catalog";
  std::string database = "default_database";

  bool operator==(const DatabaseName&) const = default;
};

struct ObjectName {
  DatabaseName parent;
  std::string name;

  std::string ToString() const;  // All three parts.
  std::string ToSql() const;     // The same, in backticks.
  // Without the parts that are the default ones.
  std::string Brief() const;
};

// A table or a view.
struct CatalogEntry {
  ObjectName name;
  bool temporary = false;
  std::optional<std::string> comment;
  ast::Schema schema;  // For a view, physical columns with the types that it had when it was made.

  std::optional<ast::Distribution> distribution;
  std::vector<ast::Name> partition_keys;
  OptionMap options;

  ast::QueryPtr query;  // Of a view.
  std::string sql;
  DatabaseName home;  // Where the query's plain names are looked up.

  bool IsView() const { return query != nullptr; }
  const char* KindName() const { return IsView() ? "view" : "table"; }
};
using EntryPtr = std::shared_ptr<const CatalogEntry>;

// What a catalog or a database says about itself.
struct NamespaceInfo {
  std::optional<std::string> comment;
  OptionMap options;
};

struct Database {
  NamespaceInfo info;
  std::map<std::string, EntryPtr> permanent;
  std::map<std::string, EntryPtr> temporary;  // These hide the permanent ones.

  std::map<std::string, EntryPtr>& Entries(bool is_temporary) { return is_temporary ? temporary : permanent; }
};

struct Databases {
  NamespaceInfo info;
  std::string initial;  // What USE CATALOG selects.
  std::map<std::string, Database> by_name;
};

// The catalogs of a session, in memory. The Get functions throw an error that suggests the nearest name.
class Catalog {
 public:
  Catalog();

  DatabaseName current;
  std::map<std::string, Databases> catalogs;
  Functions functions;

  DatabaseName QualifyDatabase(const ast::Path& path) const;
  static ObjectName Qualify(const ast::Path& path, const DatabaseName& home);

  Databases& GetCatalog(const std::string& name, SourceSpan where);
  const Database* FindDatabase(const DatabaseName& name) const;
  const Database& GetDatabase(const DatabaseName& name, SourceSpan where) const;
  Database& GetDatabase(const DatabaseName& name, SourceSpan where);
  EntryPtr Find(const ObjectName& name) const;
  EntryPtr Get(const ast::Path& path, const DatabaseName& home) const;
  EntryPtr Get(const ast::Path& path) const { return Get(path, current); }

  // Adds the entry, or replaces the one of its name.
  void Put(CatalogEntry entry, SourceSpan where);
};

// Sets the options, of which the last of a name counts.
void AddOptions(const std::vector<ast::Option>& options, OptionMap& to);

}  // namespace millrace::planner
