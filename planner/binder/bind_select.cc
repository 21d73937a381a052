#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "planner/binder/decorrelate.h"
#include "planner/binder/grouping.h"
#include "planner/diagnostics.h"

namespace millrace::planner {
namespace {

using ExprKind = ast::Expr::Kind;

constexpr Clause kSelectList{.name = "the select list", .aggregates = true, .over = true};
constexpr Clause kHaving{.name = "HAVING", .aggregates = true, .aliases = Clause::Aliases::kAfterColumns};
constexpr Clause kQualify{
    .name = "QUALIFY", .aggregates = true, .over = true, .aliases = Clause::Aliases::kAfterColumns};

void ExpandStar(const ast::Expr& star, Block& block) {
  const std::vector<ScopeColumn> columns = ColumnsOfTable(block.input, star.path.parts);
  for (const ScopeColumn& column : columns) {
    if (!column.is_in_star) continue;
    block.mentions[column.index] = star.span;
    block.items.push_back({block.input.node->Ref(column.index), column.name});
  }
  if (!columns.empty()) return;
  if (star.path.parts.empty()) Reject(star.span, "the star stands for no column", "add a FROM clause with columns");
  const ExprPtr row = BindExpr({.kind = ExprKind::kName, .span = star.span, .path = star.path}, block, kSelectList);
  if (row->type.kind() != TypeKind::kRow) {
    Reject(star.span, fmt::format("'{}' is neither a table nor a ROW", star.path.ToString()));
  }
  for (uint32_t i = 0; i < row->type.children().size(); ++i) {
    block.items.push_back({MakeFieldAccess(row, i), row->type.children()[i].name});
  }
}

bool ReadsTime(const Expr& value, const Node& input) {
  return AnyPart(value, [&](const Expr& part) {
    return part.kind == Expr::Kind::kColumn && input.columns()[part.index].time != TimeAttribute::kNone;
  });
}

void BindItems(const ast::Select& select, Block& block) {
  for (size_t i = 0; i < select.items.size(); ++i) {
    const auto& [value, alias] = select.items[i];
    if (value->kind == ExprKind::kStar) {
      ExpandStar(*value, block);
      continue;
    }
    std::string name = fmt::format("EXPR${}", block.items.size());
    if (value->kind != ExprKind::kField && !value->path.parts.empty()) name = value->path.parts.back().text;
    Projection item{BindExpr(*value, block, kSelectList), alias ? alias->text : name};
    if (item.value->kind == Expr::Kind::kCall && ReadsTime(*item.value, *block.input.node)) {
      item.time_lost = block.env.OriginOf(value->span, "the expression");
    }
    block.items.push_back(std::move(item));
  }
}

void NumberRepeatedNames(std::vector<Projection>& items) {
  std::set<std::string> taken;
  std::map<std::string, size_t> next_suffix;
  for (Projection& item : items) {
    const std::string name = item.name;
    while (!taken.insert(item.name).second) item.name = name + std::to_string(next_suffix[name]++);
  }
}

// The values of a block's later clauses, in one list so that each step can rewrite them all.
struct Values {
  ExprList list;  // The items, the keys of ORDER BY, QUALIFY, and HAVING.

  ExprPtr Pop() {
    ExprPtr last = std::move(list.back());
    list.pop_back();
    return last;
  }
};

ExprPtr BindOptional(const ast::ExprPtr& condition, Block& block, const Clause& clause) {
  return condition ? BindCondition(*condition, block, clause) : MakeBoolean(true);
}

// Projects the items, and after them the keys of ORDER BY that are none of them.
Relation ProjectItems(Block& block, const ExprList& values, ColumnList& sort_keys) {
  const Node& input = *block.input.node;
  std::vector<Projection> projections;
  for (const Projection& item : block.items) {
    projections.push_back(ProjectionOf(input, values[projections.size()], item.name));
    projections.back().time_lost = item.time_lost;
  }
  NumberRepeatedNames(projections);
  for (size_t i = block.items.size(); i < values.size(); ++i) {
    uint32_t column = 0;
    while (column < projections.size() && !SameExpr(*projections[column].value, *values[i])) ++column;
    if (column == projections.size())
      projections.push_back(ProjectionOf(input, values[i], ToSql(values[i], input.columns())));
    sort_keys.push_back(column);
  }
  return ProjectRelation(block.input, std::move(projections));
}

}  // namespace

Relation BindSelect(const ast::Query& query, const Environment& env, QueryUse use) {
  const ast::Select& select = query.select;
  Block block(env, select.from ? BindFrom(*select.from, env, select.hints) : Relation{OneEmptyRow()});
  block.select = &select;
  CheckHints(select, env);
  if (select.where) ApplyCondition(block, BindCondition(*select.where, block, {.name = "WHERE"}));

  Grouping grouping(block);
  BindItems(select, block);
  Values values;
  for (const Projection& item : block.items) values.list.push_back(item.value);
  for (ExprPtr& key : BindOrderValues(query, block)) {
    if (IsSorted(query, use)) values.list.push_back(std::move(key));
  }
  values.list.push_back(BindOptional(select.qualify, block, kQualify));
  values.list.push_back(BindOptional(select.having, block, kHaving));
  if (select.having && HasMarker(*values.list.back(), kOverMarker))
    Reject(select.having->span, "OVER cannot stand in HAVING");

  const bool is_aggregated = grouping.IsNeeded();
  if (is_aggregated) grouping.Aggregate(values.list, use);
  ApplyCondition(block, values.Pop());
  ResolveSubqueries(block, values.list);
  if (!block.over_calls.empty()) {
    CorrelateByEquality(block.input, env);
    ResolveOverCalls(block, values.list);
  }
  ApplyCondition(block, values.Pop());

  ColumnList sort_keys;
  Relation result = ProjectItems(block, values.list, sort_keys);
  if (select.distinct) {
    if (result.scope.size() > block.items.size()) {
      Reject(query.order_span, "with DISTINCT, ORDER BY can use only what is selected");
    }
    result = Distinct(result, env, env.OriginOf(*select.distinct, "DISTINCT"));
  }
  if (IsSorted(query, use)) {
    if (!query.limit) Uncorrelated(result, query.order_span, "OFFSET without LIMIT");
    CorrelateByEquality(result, env);
    result.node = OrderAndLimit(result.node, sort_keys, CorrelatedColumns(result), query, env);
    result.order = SortKeysOf(query, sort_keys);
  }
  result.scope.resize(block.items.size());
  return result;
}

}  // namespace millrace::planner
