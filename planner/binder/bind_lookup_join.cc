#include <fmt/format.h>

#include "functions/typing.h"
#include "planner/binder/binder.h"
#include "planner/diagnostics.h"
#include "planner/plan/join/join_condition.h"
#include "planner/plan/join/lookup_join.h"
#include "planner/plan/scan.h"

namespace millrace::planner {
namespace {

// Sees through a table's computed columns, and through views that filter and project. Leaves the filters, over the
// columns of the scan, in `filters`.
bool Unfold(const Node& node, LookupJoin& join, ExprList& filters) {
  const auto* calc = dynamic_cast<const Calc*>(&node);
  if (calc == nullptr) {
    const TableScan* scan = ScanThatLooksUp(node);
    if (scan == nullptr) return false;
    join.scan = *scan;
    join.values = PassThrough(node);
    return true;
  }
  if (!Unfold(*node.input(), join, filters)) return false;
  ExprList inner;
  for (const Projection& column : join.values) inner.push_back(column.value);
  if (calc->condition()) filters.push_back(Substitute(calc->condition(), inner));
  join.values = calc->projections();
  for (Projection& column : join.values) column.value = Substitute(column.value, inner);
  return true;
}

void RequireProcessingTime(const ast::Expr& as_of, const Relation& left, const Environment& env) {
  Block block(env, left);
  const ExprPtr time = BindExpr(as_of, block, {.name = "FOR SYSTEM_TIME AS OF", .subqueries = false});
  if (ProjectionOf(*left.node, time, "").time == TimeAttribute::kProcessing) return;
  Reject(as_of.span, "a table in a database has only its present rows, so it is joined as of processing time",
         "add the column `proc_time AS PROCTIME()` to the left table, and name that");
}

// The physical column that a value is, if a conversion at most widens it.
const Field* ColumnBehind(const ExprPtr& value, const TableScan& scan) {
  const Expr* part = value.get();
  while (IsCall(*part, "CAST")) {
    const Type& from = part->args[0]->type;
    const bool widens =
        (from.IsString() && part->type.IsString() && part->type.length() >= from.length()) ||
        (from.IsNumeric() && CommonType(std::vector{from.Nullable(), part->type}) == part->type.Nullable()) ||
        (from.kind() == part->type.kind() && from.IsTimestamp() && part->type.precision() >= from.precision());
    if (!widens) return nullptr;
    part = part->args[0].get();
  }
  return part->kind == Expr::Kind::kColumn ? &scan.columns[part->index] : nullptr;
}

// Takes the condition as a key if it equates a physical column with a constant or a value of the left side.
bool TakeKey(const ExprPtr& condition, size_t left_width, const ExprList& values, LookupJoin& join) {
  if (!IsCall(*condition, "=")) return false;
  for (const size_t side : {0, 1}) {
    const ExprPtr& key = condition->args[side];
    const ExprPtr& other = condition->args[1 - side];
    const Side read = SideRead(*key, left_width);
    if (read == Side::kRight || read == Side::kBoth || SideRead(*other, left_width) != Side::kRight) continue;
    const Field* column =
        ColumnBehind(Substitute(ShiftColumns(other, -static_cast<int64_t>(left_width)), values), join.scan);
    if (column == nullptr || key->type.IsNested() || key->type.kind() == TypeKind::kNull) continue;
    join.key_columns.push_back({column->name, key->type});
    join.keys.push_back(key);
    return true;
  }
  return false;
}

}  // namespace

NodePtr TryLookupJoin(const ast::TableRef& syntax, const Relation& left, const NodePtr& right, ExprList conditions,
                      const Environment& env, std::span<const ast::Hint> hints) {
  const LookupRetries retries = LookupRetriesOf(*syntax.right, hints);
  LookupJoin join{.pads = syntax.join == ast::JoinKind::kLeft,
                  .ttl_millis = env.StateTtl(),
                  .retries = retries.count,
                  .retry_delay_millis = retries.delay_millis};
  ExprList filters;
  if (!Unfold(*right, join, filters)) return nullptr;
  RequireProcessingTime(*syntax.right->as_of, left, env);
  const size_t left_width = left.node->width();
  ExprList values;
  for (const Projection& column : join.values) values.push_back(column.value);
  Extract(conditions, [&](const ExprPtr& condition) { return TakeKey(condition, left_width, values, join); });
  if (join.keys.empty()) {
    Reject(syntax.span, fmt::format("a lookup join needs an equality with a column of '{}'", join.scan.table.name),
           "compare a stored column itself, and not a value that is computed from it");
  }
  const ColumnList visible = FirstColumns(left_width + join.values.size());
  if (const ExprPtr filter = Conjunction(std::move(filters))) {
    conditions.push_back(MakeColumnRef(visible.size(), filter->type));
    join.values.push_back({filter, "$filter"});
  }
  join.condition = Conjunction(std::move(conditions));
  return SelectColumns(MakeLookupJoin(left.node, std::move(join)), visible);
}

}  // namespace millrace::planner
