#pragma once

#include "planner/binder/environment.h"
#include "planner/sql_session.h"

// What each kind of statement does. One that throws has left the catalog as it was.
namespace millrace::planner {

// jobs.cc. With `explain`, each gives the plan as text and changes nothing.
PlannedStatement PlanQuery(const ast::Query& query, StatementContext& context, bool explain);
PlannedStatement PlanInserts(const ast::Inserts& inserts, StatementContext& context, bool explain);
PlannedStatement PlanCreateTableAs(const ast::CreateTable& create, CatalogManager& catalog, StatementContext& context,
                                   bool explain);

// define_table.cc
// The table that the statement describes. `query_columns` are those of its AS clause.
CatalogEntry DefineTable(const ast::CreateTable& create, std::span<const Field> query_columns,
                         StatementContext& context);
// Checks that the parts of a table fit together, and derives the types of its computed and key columns.
void ValidateTable(CatalogEntry& table, StatementContext& context);

// ddl.cc
// Whether a table or view is to be made under the name. Throws if the name is taken and that is an error.
struct Creation {
  const ast::Path& name;
  bool is_view = false;
  bool temporary = false;
  bool if_not_exists = false;
  bool replace = false;
  bool must_exist = false;
};
bool ShouldCreate(const Creation& creation, CatalogManager& catalog);
void CreateTable(const ast::CreateTable& create, CatalogManager& catalog, StatementContext& context);
void CreateView(const ast::CreateView& create, CatalogManager& catalog, StatementContext& context);
void CreateNamespace(const ast::CreateNamespace& create, CatalogManager& catalog, const Settings& settings);
void Drop(const ast::Drop& drop, CatalogManager& catalog);
void Use(const ast::Use& use, CatalogManager& catalog);

// alter.cc
void Alter(const ast::Alter& alter, CatalogManager& catalog, StatementContext& context);

// show.cc
PlannedStatement Show(const ast::Show& show, CatalogManager& catalog, const std::vector<std::string>& jars,
                      StatementContext& context);
PlannedStatement ShowSettings(const Settings& settings);
PlannedStatement TextResult(std::string_view text);

// sql_text.cc. Secret values are masked.
std::string ShowCreate(const CatalogEntry& entry);
std::string ShowCreateCatalog(const std::string& name, const NamespaceInfo& info);
std::string OptionsClause(const OptionMap& options);
std::string ShownValue(std::string_view key, std::string_view value);

}  // namespace millrace::planner
