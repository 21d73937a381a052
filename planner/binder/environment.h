#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "core/warning.h"
#include "functions/evaluator.h"
#include "planner/binder/relation.h"
#include "planner/catalog/catalog_manager.h"

namespace millrace::planner {

// What lasts for the binding of one statement.
struct StatementContext {
  StatementContext(const CatalogManager& catalog, const Settings& settings);

  void Warn(const std::vector<Warning>& more);

  const CatalogManager& catalog;
  const Settings& settings;
  const bool batch;
  const EvalContext eval;
  // False while a view is defined or described. Tables need no valid options then.
  bool reads_tables = true;
  std::optional<ast::Name> explain_after;  // The pass after which EXPLAIN shows the plan.
  std::vector<Warning> warnings;
  std::map<const CatalogEntry*, NodePtr> views;  // The views bound so far, so that each is bound once.
  uint32_t depth = 0;
};

class OuterQuery;

// A query of a WITH clause, and through `previous` the others that are visible.
struct NamedQuery {
  std::string name;
  const Relation* rows = nullptr;
  const OuterQuery* outer = nullptr;  // The query whose columns its correlation reads.
  const NamedQuery* previous = nullptr;
};

// What the names in one part of a statement can refer to, beyond the columns of its own FROM clause.
struct Environment {
  explicit Environment(StatementContext& context) : statement(&context), home(&context.catalog.current) {}

  bool batch() const { return statement->batch; }
  const Functions& functions() const { return statement->catalog.functions; }
  int64_t StateTtl() const;
  // A clause, for a later error. One that lies in a view is blamed on the view's name in the statement.
  Origin OriginOf(SourceSpan where, std::string clause) const;

  // Runs `action` on what the catalog keeps for `entry`, whose places mean nothing in this statement.
  void Inside(const CatalogEntry& entry, SourceSpan where, const std::function<void(const Environment&)>& action) const;

  StatementContext* statement;
  const DatabaseName* home;
  const NamedQuery* with = nullptr;
  OuterQuery* outer = nullptr;
  const Origin* stored = nullptr;  // The view or table whose definition is being bound.
};

// One level of the binder's recursion. Unlike the parser's, this count goes on inside views.
class NestingLevel {
 public:
  NestingLevel(const Environment& env, SourceSpan where);
  NestingLevel(const NestingLevel&) = delete;
  ~NestingLevel() { --depth_; }

 private:
  uint32_t& depth_;
};

}  // namespace millrace::planner
