#pragma once

#include "planner/catalog/catalog.h"
#include "planner/catalog/object_name.h"
#include "planner/parser/statement.h"

namespace millrace::planner {

// A table or a view as the binder and the DDL statements work on it, with its expressions parsed.
struct CatalogEntry {
  ObjectName name;
  bool temporary = false;
  std::optional<std::string> comment;
  ast::Schema schema;  // For a view, physical columns with the types that it had when it was made.

  std::optional<ast::Distribution> distribution;
  std::vector<ast::Name> partition_keys;
  OptionMap options;

  ast::QueryPtr query;  // A view's query.
  std::string sql;
  DatabaseName home;  // Where the query's plain names are looked up.

  bool IsView() const { return query != nullptr; }
  const char* KindName() const { return IsView() ? "view" : "table"; }
};
using EntryPtr = std::shared_ptr<const CatalogEntry>;

// The places in the result are in the stored text, which no statement shows. Throws kEnvironment if it does not parse.
CatalogEntry ParseEntry(const ObjectName& name, const CatalogTable& table);
CatalogTable ToCatalogTable(const CatalogEntry& entry);

// Sets the options, of which the last of a name counts.
void AddOptions(const std::vector<ast::Option>& options, OptionMap& to);

}  // namespace millrace::planner
