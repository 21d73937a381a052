#include <fmt/format.h>

#include <algorithm>

#include "planner/binder/bind_window.h"
#include "planner/binder/binder.h"
#include "planner/diagnostics.h"
#include "planner/plan/join/join_condition.h"

namespace millrace::planner {
namespace {

uint32_t BindLookupTime(const ast::Expr& as_of, const Relation& left, const Environment& env) {
  Block block(env, left);
  const ExprPtr time = BindExpr(as_of, block, {.name = "FOR SYSTEM_TIME AS OF", .subqueries = false});
  if (time->kind != Expr::Kind::kColumn) {
    Reject(as_of.span, "FOR SYSTEM_TIME AS OF takes a time attribute of the left side");
  }
  const PlanColumn& column = left.node->columns()[time->index];
  RequireTimeAttribute(column, as_of.span, "FOR SYSTEM_TIME AS OF");
  if (column.time == TimeAttribute::kProcessing) {
    Reject(as_of.span, "the table cannot be looked up as of processing time", "join as of an event-time attribute");
  }
  return time->index;
}

uint32_t FindVersionTime(const Node& versions, const Type& lookup_time, SourceSpan where) {
  for (uint32_t i = 0; i < versions.width(); ++i) {
    const PlanColumn& column = versions.columns()[i];
    if (column.time != TimeAttribute::kEvent) continue;
    if (column.type.kind() == lookup_time.kind()) return i;
    Reject(where, "one side's time is a TIMESTAMP and the other's a TIMESTAMP_LTZ", "declare both with one type");
  }
  Reject(where, "a versioned table needs an event-time attribute", "declare a WATERMARK, and select its column");
}

// The column of the right side that a condition equates with a value of the left, perhaps through a cast.
uint32_t EquatedColumn(const ExprPtr& condition, size_t left_width) {
  const std::optional<JoinEquality> equality = AsJoinEquality(condition, left_width);
  if (!equality || equality->null_matches_null) return kNoColumn;
  const Expr& value = IsCall(*equality->right, "CAST") ? *equality->right->args[0] : *equality->right;
  return value.kind == Expr::Kind::kColumn && value.type.IsString() == equality->right->type.IsString() ? value.index
                                                                                                        : kNoColumn;
}

const Key& FindVersionKey(const Node& versions, const ExprList& conditions, size_t left_width, SourceSpan where) {
  const std::vector<Key>& keys = versions.properties().keys;
  if (keys.empty()) {
    Reject(where, "a versioned table needs a primary key",
           "declare one, or use a view that keeps each key's last row with ROW_NUMBER()");
  }
  ColumnList equated;
  for (const ExprPtr& condition : conditions) equated.push_back(EquatedColumn(condition, left_width));
  for (const Key& key : keys) {
    if (ContainsAll(equated, key.columns)) return key;
  }
  Reject(where, fmt::format("the join must equate the whole key of the versioned table: ({})",
                            ListNames(versions.columns(), keys[0].columns)));
}

}  // namespace

NodePtr JoinVersions(const ast::TableRef& join, const Relation& left, const NodePtr& right, ExprList conditions,
                     const Environment& env, std::span<const ast::Hint> hints) {
  if (NodePtr looked_up = TryLookupJoin(join, left, right, conditions, env, hints)) return looked_up;
  const ast::TableRef& table = *join.right;
  if (env.batch()) {
    Reject(table.as_of->span, "a temporal join needs streaming mode", "SET 'execution.runtime-mode' = 'streaming'");
  }
  const size_t left_width = left.node->width();
  VersionLookup lookup{.pads = join.join == ast::JoinKind::kLeft,
                       .origin = env.OriginOf(join.span, "the temporal join")};
  lookup.left.time = BindLookupTime(*table.as_of, left, env);
  lookup.right.time = FindVersionTime(*right, left.node->columns()[lookup.left.time].type, table.span);

  ColumnAppender left_columns(left.node);
  ColumnAppender right_columns(right);
  for (const uint32_t column : FindVersionKey(*right, conditions, left_width, table.span).columns) {
    const auto condition = std::find_if(conditions.begin(), conditions.end(),
                                        [&](const ExprPtr& part) { return EquatedColumn(part, left_width) == column; });
    const JoinEquality equality = AsJoinEquality(*condition, left_width).value();
    lookup.left.keys.push_back(left_columns.Add(equality.left));
    lookup.right.keys.push_back(right_columns.Add(equality.right));
    conditions.erase(condition);
  }
  const std::vector<Rewired> inputs{{left_columns.Finish(), FirstColumns(left_width)},
                                    {right_columns.Finish(), FirstColumns(right->width())}};
  const JoinedColumns joined = JoinColumns(inputs);
  lookup.condition = Substitute(Conjunction(std::move(conditions)), joined.values);
  return SelectColumns(MakeTemporalJoin(inputs[0].node, inputs[1].node, std::move(lookup)), joined.positions);
}

}  // namespace millrace::planner
