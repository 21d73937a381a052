#include <fmt/format.h>

#include <deque>

#include "planner/binder/binder.h"
#include "planner/diagnostics.h"

namespace millrace::planner {
namespace {

// For a query that is no SELECT, whose ORDER BY sees only the result's columns.
Relation OrderResult(Relation rows, const ast::Query& query, const Environment& env, QueryUse use) {
  if (query.order_by.empty() && !IsSorted(query, use)) return rows;
  Block block(env, RelationOf(Uncorrelated(rows, query.order_span, "ORDER BY or LIMIT")));
  block.env.outer = nullptr;
  block.items = PassThrough(*block.input.node);
  ColumnAppender appender(block.input.node);
  ColumnList keys;
  for (const ExprPtr& value : BindOrderValues(query, block)) keys.push_back(appender.Add(value));
  if (IsSorted(query, use)) block.input.node = OrderAndLimit(appender.Finish(), keys, {}, query, env);
  block.input.order = SortKeysOf(query, keys);
  return block.input;
}

Relation BindBody(const ast::Query& query, const Environment& env, QueryUse use) {
  switch (query.kind) {
    case ast::Query::Kind::kSelect:
      return BindSelect(query, env, use);
    case ast::Query::Kind::kValues:
      return OrderResult(BindValues(query, env), query, env, use);
    case ast::Query::Kind::kSet:
      return OrderResult(BindSetOperation(query, env), query, env, use);
    default:
      return OrderResult(BindQuery(*query.operands[0], env, query.order_by.empty() ? use : QueryUse::kTable), query,
                         env, use);
  }
}

}  // namespace

Relation BindQuery(const ast::Query& query, const Environment& env, QueryUse use) {
  const NestingLevel level(env, query.span);
  Environment inner = env;
  std::deque<NamedQuery> named;
  std::deque<Relation> relations;
  for (const ast::CommonTable& table : query.with) {
    Relation rows = BindQuery(*table.query, inner, QueryUse::kTable);
    Rename(rows, std::nullopt, table.columns);
    relations.push_back(rows.correlation.empty() ? RelationOf(NodeOf(rows)) : rows);
    for (ScopeColumn& column : relations.back().scope) column.table = {table.name.text};
    named.push_back({table.name.text, &relations.back(), env.outer, inner.with});
    inner.with = &named.back();
  }
  return Locating(query.span, [&] { return BindBody(query, inner, use); });
}

NodePtr Uncorrelated(const Relation& relation, SourceSpan where, std::string_view clause) {
  if (!relation.correlation.empty()) {
    RefuseUnsupported(where, fmt::format("a column of an outer query under {}", clause), "write a join instead");
  }
  return NodeOf(relation);
}

NodePtr OneEmptyRow() { return MakeValues({}, {ExprList()}); }

}  // namespace millrace::planner
