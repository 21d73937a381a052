#include "planner/binder/decorrelate.h"

#include <algorithm>

#include "functions/typing.h"
#include "planner/plan/aggregate/aggregate.h"

namespace millrace::planner {
namespace {

ExprPtr ReplaceOuter(const ExprPtr& expr, std::span<const ExprPtr> values) {
  return Replace(expr,
                 [&](const ExprPtr& part) { return IsCall(*part, kOuterMarker) ? values[part->index] : nullptr; });
}

// The distinct values of the outer columns that some expressions read.
struct Domain {
  NodePtr node;
  ExprList markers;  // One for each column.

  // Puts the domain's columns, which begin at `first` in a join, in place of their markers.
  ExprList Resolve(ExprList exprs, size_t first) const {
    ExprList values;
    for (uint32_t i = 0; i < markers.size(); ++i) {
      values.resize(std::max<size_t>(values.size(), markers[i]->index + 1));
      values[markers[i]->index] = MakeColumnRef(first + i, markers[i]->type);
    }
    for (ExprPtr& expr : exprs) expr = ReplaceOuter(expr, values);
    return exprs;
  }

  void AddCorrelation(size_t first, ExprList& correlation) const {
    for (uint32_t i = 0; i < markers.size(); ++i) {
      correlation.push_back(MakeCall("IS NOT DISTINCT FROM", {MakeColumnRef(first + i, markers[i]->type), markers[i]}));
    }
  }
};

Domain DomainOf(const ExprList& exprs, const Environment& env) {
  std::vector<std::pair<NodePtr, ColumnList>> by_source;  // Positions in the outer query's list.
  for (const ExprPtr& expr : exprs) {
    AnyPart(*expr, [&](const Expr& part) {
      if (!IsCall(part, kOuterMarker)) return false;
      const NodePtr& source = env.outer->values()[part.index].source;
      auto entry = std::find_if(by_source.begin(), by_source.end(), [&](auto& known) { return known.first == source; });
      if (entry == by_source.end()) entry = by_source.insert(entry, {source, {}});
      if (!Contains(entry->second, part.index)) entry->second.push_back(part.index);
      return false;
    });
  }
  Domain domain;
  for (const auto& [source, positions] : by_source) {
    Aggregation distinct{
        .batch = env.batch(), .ttl_millis = env.StateTtl(), .origin = env.outer->origin(), .is_domain = true};
    for (const uint32_t position : positions) {
      const OuterQuery::Value& outer = env.outer->values()[position];
      distinct.keys.push_back(outer.column);
      domain.markers.push_back(MakeMarker(kOuterMarker, position, outer.value->type));
    }
    const NodePtr values = MakeAggregate(source, std::move(distinct));
    domain.node = domain.node
                      ? MakeJoin(domain.node, values, {}, JoinOptionsFor(JoinKind::kInner, env, env.outer->origin()))
                      : values;
  }
  return domain;
}

// The position of the operand that reads only the subquery's columns, if the other reads none of them.
std::optional<size_t> InnerOperand(const Expr& condition) {
  if (!IsCall(condition, "=") && !IsCall(condition, "IS NOT DISTINCT FROM")) return std::nullopt;
  for (const size_t inner : {0, 1}) {
    if (!HasMarker(*condition.args[inner], kOuterMarker) && ColumnsRead(*condition.args[1 - inner]).empty()) {
      return inner;
    }
  }
  return std::nullopt;
}

}  // namespace

void ImportOuterValues(Relation& relation, ExprList& values, const Environment& env) {
  const Domain domain = DomainOf(values, env);
  if (!domain.node) return;
  const size_t first = relation.node->width();
  relation.node = MakeJoin(relation.node, domain.node, {}, JoinOptionsFor(JoinKind::kInner, env, env.outer->origin()));
  values = domain.Resolve(std::move(values), first);
  domain.AddCorrelation(first, relation.correlation);
}

bool IsCorrelatedByEquality(const Relation& relation) {
  return std::all_of(relation.correlation.begin(), relation.correlation.end(),
                     [](const ExprPtr& condition) { return InnerOperand(*condition).has_value(); });
}

void CorrelateByEquality(Relation& relation, const Environment& env) {
  ExprList others = Extract(relation.correlation, [](const ExprPtr& condition) { return !InnerOperand(*condition); });
  ImportOuterValues(relation, others, env);
  ColumnAppender appender(Filter(relation.node, Conjunction(std::move(others))));
  for (ExprPtr& condition : relation.correlation) {
    ExprList operands = condition->args;
    ExprPtr& inner = operands[InnerOperand(*condition).value()];
    inner = MakeColumnRef(appender.Add(inner), inner->type);
    condition = WithArgs(*condition, std::move(operands));
  }
  relation.node = appender.Finish();
}

void PadForEachOuterRow(Relation& relation, const Environment& env) {
  const Domain domain = DomainOf(relation.correlation, env);
  const size_t first = relation.node->width();
  relation.node = MakeJoin(relation.node, domain.node, domain.Resolve(relation.correlation, first),
                           JoinOptionsFor(JoinKind::kRight, env, env.outer->origin()));
  relation.correlation.clear();
  domain.AddCorrelation(first, relation.correlation);
}

ExprList JoinConditionsOf(const Relation& subquery, std::span<const ExprPtr> outer_values, size_t left_width) {
  ExprList conditions;
  for (const ExprPtr& condition : subquery.correlation) {
    conditions.push_back(ReplaceOuter(ShiftColumns(condition, static_cast<int64_t>(left_width)), outer_values));
  }
  return conditions;
}

}  // namespace millrace::planner
