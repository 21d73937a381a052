#include "planner/plan/join/join_condition.h"

#include <algorithm>

#include "functions/typing.h"

namespace millrace::planner {
namespace {

// Whether the value is NULL where the columns of one side are.
bool PropagatesNull(const Expr& expr, Side side, size_t left_width) {
  if (expr.kind == Expr::Kind::kColumn) return SideRead(expr, left_width) == side;
  bool strict = expr.kind == Expr::Kind::kField;
  for (const char* name : {"=", "<>", "<", "<=", ">", ">=", "+", "-", "*", "/", "%", "NOT", "CAST", "LIKE"}) {
    strict = strict || IsCall(expr, name);
  }
  if (IsCall(expr, "IN")) return PropagatesNull(*expr.args[0], side, left_width);
  return strict && std::any_of(expr.args.begin(), expr.args.end(),
                               [&](const ExprPtr& arg) { return PropagatesNull(*arg, side, left_width); });
}

// Whether equal values of the two types have the same encoding as keys.
bool EncodeAlike(const Type& left, const Type& right) {
  if (left.IsNested() || right.IsNested()) return left.Nullable() == right.Nullable();
  if ((left.IsString() && right.IsString()) || (left.IsBinary() && right.IsBinary())) return true;
  return left.kind() == right.kind() && left.layout() == right.layout() && left.scale() == right.scale();
}

bool Holds(const Type& wide, const Type& narrow) {
  if (wide.kind() != TypeKind::kDecimal || narrow.kind() != TypeKind::kDecimal) return true;
  return wide.scale() >= narrow.scale() && wide.precision() - wide.scale() >= narrow.precision() - narrow.scale();
}

const Expr& WithoutCast(const Expr& expr) { return IsCall(expr, "CAST") ? *expr.args[0] : expr; }

// The equality in `a = b OR (a IS NULL AND b IS NULL)`, or nothing.
ExprPtr EqualityOrBothNull(const Expr& condition) {
  if (!IsCall(condition, "OR") || condition.args.size() != 2) return nullptr;
  const bool equality_first = IsCall(*condition.args[0], "=");
  const ExprPtr& equality = condition.args[!equality_first];
  const ExprList tests = Conjuncts(condition.args[equality_first]);
  if (!IsCall(*equality, "=") || tests.size() != 2) return nullptr;
  const auto tests_operand = [&](size_t test, size_t operand) {
    return IsCall(*tests[test], "IS NULL") && (SameExpr(*tests[test]->args[0], *equality->args[operand]) ||
                                               SameExpr(*tests[test]->args[0], WithoutCast(*equality->args[operand])));
  };
  const bool both = (tests_operand(0, 0) && tests_operand(1, 1)) || (tests_operand(0, 1) && tests_operand(1, 0));
  return both ? equality : nullptr;
}

}  // namespace

Side SideRead(const Expr& expr, size_t left_width) {
  uint8_t sides = 0;
  for (const uint32_t column : ColumnsRead(expr)) {
    sides |= static_cast<uint8_t>(column < left_width ? Side::kLeft : Side::kRight);
  }
  return static_cast<Side>(sides);
}

bool RejectsNulls(const Expr& condition, Side side, size_t left_width) {
  const auto rejects = [&](const ExprPtr& operand) { return RejectsNulls(*operand, side, left_width); };
  if (IsCall(condition, "AND")) return std::any_of(condition.args.begin(), condition.args.end(), rejects);
  if (IsCall(condition, "OR")) return std::all_of(condition.args.begin(), condition.args.end(), rejects);
  const bool tests = IsCall(condition, "IS NOT NULL") || IsCall(condition, "IS TRUE") || IsCall(condition, "IS FALSE");
  return PropagatesNull(tests ? *condition.args[0] : condition, side, left_width);
}

std::optional<JoinEquality> AsJoinEquality(const ExprPtr& condition, size_t left_width) {
  ExprPtr equality = EqualityOrBothNull(*condition);
  const bool null_matches_null = equality || IsCall(*condition, "IS NOT DISTINCT FROM");
  if (!equality) equality = condition;
  if (!(null_matches_null || IsCall(*equality, "=")) || !IsDeterministic(*equality)) return std::nullopt;
  ExprPtr left = equality->args[0];
  ExprPtr right = equality->args[1];
  if (SideRead(*left, left_width) == Side::kRight) std::swap(left, right);
  if (SideRead(*left, left_width) != Side::kLeft || SideRead(*right, left_width) != Side::kRight) return std::nullopt;
  if (!EncodeAlike(left->type, right->type)) {
    const std::optional<Type> common = CommonType(std::vector{left->type, right->type});
    if (!common || !Holds(*common, left->type) || !Holds(*common, right->type)) return std::nullopt;
    left = MakeCast(left, *common);
    right = MakeCast(right, *common);
  }
  return JoinEquality{left, ShiftColumns(right, -static_cast<int64_t>(left_width)), null_matches_null};
}

JoinKeys SplitJoinCondition(const ExprList& conditions, size_t left_width) {
  JoinKeys keys;
  for (const ExprPtr& condition : conditions) {
    const std::optional<JoinEquality> equality = AsJoinEquality(condition, left_width);
    if (!equality || equality->left->kind != Expr::Kind::kColumn || equality->right->kind != Expr::Kind::kColumn) {
      keys.residual.push_back(condition);
      continue;
    }
    keys.left.push_back(equality->left->index);
    keys.right.push_back(equality->right->index);
    keys.null_matches_null.push_back(equality->null_matches_null);
  }
  return keys;
}

}  // namespace millrace::planner
