#include <fmt/format.h>

#include <algorithm>

#include "planner/binder/block.h"
#include "planner/diagnostics.h"
#include "planner/parser/token_cursor.h"

namespace millrace::planner {
namespace {

bool SameOrAbsent(const ExprPtr& left, const ExprPtr& right) {
  return left && right ? SameExpr(*left, *right) : left == right;
}

bool SameAggregate(const BoundAggregate& left, const BoundAggregate& right) {
  const ExprList& args = left.signature.args;
  return left.signature.name == right.signature.name && left.distinct == right.distinct &&
         SameOrAbsent(left.filter, right.filter) &&
         std::equal(args.begin(), args.end(), right.signature.args.begin(), right.signature.args.end(), SameOrAbsent);
}

BoundAggregate BindAggregate(const ast::Expr& call, Block& block) {
  ExprList args = BindArguments(call, block, {.name = "an aggregate"});
  if (call.text == "COUNT" && !call.distinct) {
    std::erase_if(args, [](const ExprPtr& arg) { return arg->kind == Expr::Kind::kLiteral && !arg->type.nullable(); });
  }
  // Every other aggregate that takes IGNORE NULLS does so unasked.
  if (call.ignore_nulls && call.text == "ARRAY_AGG") args.push_back(MakeBoolean(true));

  BoundAggregate aggregate{.signature = block.env.functions().BindAggregate(call, std::move(args)),
                           .filter = call.filter ? BindCondition(*call.filter, block, {.name = "FILTER"}) : nullptr,
                           .where = block.env.OriginOf(call.span, "").where};
  AggregateSignature& signature = aggregate.signature;
  const bool extreme = signature.retraction == Retraction::kLeast || signature.retraction == Retraction::kGreatest;
  aggregate.distinct = call.distinct && !extreme;
  const bool may_be_empty = !block.has_group_keys || block.has_grouping_sets || aggregate.filter;
  if (may_be_empty && signature.null_when_empty) signature.result = signature.result.Nullable();
  return aggregate;
}

}  // namespace

ExprPtr BindAggregateCall(const ast::Expr& call, Block& block, const Clause& clause) {
  const bool is_grouping = IsOneOf(call.text, {"GROUPING", "GROUPING_ID", "GROUP_ID"});
  if (!is_grouping && !block.env.functions().IsAggregate(call.text)) return nullptr;
  if (!clause.aggregates) {
    Reject(call.span, fmt::format("the aggregate {} cannot stand in {}", call.text, clause.name),
           clause.name == "WHERE" ? "HAVING filters groups" : "compute it in a subquery");
  }
  if (is_grouping) {
    if (!block.select || !block.select->group_by_span) Reject(call.span, call.text + " needs a GROUP BY clause");
    if (call.args.empty() != (call.text == "GROUP_ID") || call.args.size() > 62) {
      Reject(call.span, "GROUPING takes from 1 to 62 keys, and GROUP_ID takes none");
    }
    return MakeMarker(kGroupingMarker, 0, Type::BigInt().NotNull(), BindArguments(call, block, {.name = "GROUPING"}));
  }
  if (call.args.empty())
    Reject(call.span, call.text + " needs an argument", call.text == "COUNT" ? "use COUNT(*)" : "");
  BoundAggregate aggregate = BindAggregate(call, block);
  uint32_t index = 0;
  while (index < block.aggregates.size() && !SameAggregate(block.aggregates[index], aggregate)) ++index;
  if (index == block.aggregates.size()) block.aggregates.push_back(std::move(aggregate));
  return MakeMarker(kAggregateMarker, index, block.aggregates[index].signature.result);
}

}  // namespace millrace::planner
