#include "planner/plan/join/join_timing.h"

#include <algorithm>
#include <map>

#include "functions/evaluator.h"
#include "planner/plan/join/join_condition.h"

namespace millrace::planner {
namespace {

// A column plus some milliseconds.
struct ShiftedTime {
  uint32_t column = 0;
  int64_t shift = 0;
};

std::optional<int64_t> AsMillis(const ExprPtr& expr) {
  if (expr->type.kind() != TypeKind::kIntervalDayTime) return std::nullopt;
  const ExprPtr value = FoldConstants(expr, {});
  if (value->kind != Expr::Kind::kLiteral || value->literal->IsNull(0)) return std::nullopt;
  // Anything longer is as good as no bound, and sums of these cannot overflow.
  constexpr int64_t kLongest = int64_t{1} << 50;
  const auto millis = value->literal->Get<int64_t>(0);
  return millis > -kLongest && millis < kLongest ? std::optional(millis) : std::nullopt;
}

std::optional<ShiftedTime> AsShiftedTime(const Expr& expr) {
  if (expr.kind == Expr::Kind::kColumn) return ShiftedTime{expr.index};
  if (!(IsCall(expr, "+") || IsCall(expr, "-")) || expr.args.size() != 2) return std::nullopt;
  const bool interval_first = expr.args[0]->type.IsInterval();
  std::optional<ShiftedTime> time = AsShiftedTime(*expr.args[interval_first]);
  const std::optional<int64_t> millis = AsMillis(expr.args[!interval_first]);
  if (!time || !millis) return std::nullopt;
  time->shift += IsCall(expr, "+") ? *millis : -*millis;
  return time;
}

// What one comparison says, with INT64_MIN and INT64_MAX for no bound.
std::optional<JoinTiming> AsBound(const ExprPtr& condition, const Node& left, const Node& right) {
  const std::string& name = condition->function;
  if (name != "=" && name != "<" && name != "<=" && name != ">" && name != ">=") return std::nullopt;
  std::optional<ShiftedTime> of_left = AsShiftedTime(*condition->args[0]);
  std::optional<ShiftedTime> of_right = AsShiftedTime(*condition->args[1]);
  if (!of_left || !of_right) return std::nullopt;
  const bool swapped = of_left->column > of_right->column;
  if (swapped) std::swap(of_left, of_right);
  if (of_left->column >= left.width() || of_right->column < left.width()) return std::nullopt;
  JoinTiming bound{.clock = left.columns()[of_left->column].time,
                   .left_time = of_left->column,
                   .right_time = static_cast<uint32_t>(of_right->column - left.width()),
                   .bounds = {condition}};
  if (bound.clock == TimeAttribute::kNone || right.columns()[bound.right_time].time != bound.clock) return std::nullopt;
  const int64_t distance = of_left->shift - of_right->shift;
  const bool strict = name == "<" || name == ">";
  const bool right_is_later = (name[0] == '<') != swapped;
  bound.lower = name == "=" || right_is_later ? distance + strict : INT64_MIN;
  bound.upper = name == "=" || !right_is_later ? distance - strict : INT64_MAX;
  return bound;
}

}  // namespace

std::optional<JoinTiming> FindWindowTiming(const Node& left, const Node& right, const ExprList& conditions) {
  const JoinKeys keys = SplitJoinCondition(conditions, left.width());
  ColumnList paired;
  std::map<uint32_t, uint32_t> partners;
  for (size_t i = 0; i < keys.left.size(); ++i) {
    if (left.columns()[keys.left[i]].window != right.columns()[keys.right[i]].window) continue;
    paired.push_back(keys.left[i]);
    partners[keys.left[i]] = keys.right[i];
  }
  const std::optional<WindowBounds> bounds = FindWindowBounds(left.columns(), paired);
  if (!bounds) return std::nullopt;
  return JoinTiming{.left_time = bounds->end, .right_time = partners[bounds->end], .window = bounds->window};
}

std::optional<JoinTiming> FindIntervalTiming(const Node& left, const Node& right, const ExprList& conditions) {
  std::map<std::pair<uint32_t, uint32_t>, JoinTiming> by_columns;
  for (const ExprPtr& condition : conditions) {
    const std::optional<JoinTiming> bound = AsBound(condition, left, right);
    if (!bound) continue;
    const auto [known, is_new] = by_columns.try_emplace({bound->left_time, bound->right_time}, *bound);
    if (is_new) continue;
    known->second.lower = std::max(known->second.lower, bound->lower);
    known->second.upper = std::min(known->second.upper, bound->upper);
    known->second.bounds.push_back(condition);
  }
  for (const auto& [columns, timing] : by_columns) {
    if (timing.lower != INT64_MIN && timing.upper != INT64_MAX) return timing;
  }
  return std::nullopt;
}

}  // namespace millrace::planner
