#include "planner/plan/expr_tools.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/data/row_encoding.h"
#include "functions/typing.h"

namespace millrace::planner {
namespace {

void AddConjuncts(const ExprPtr& condition, ExprList& out) {
  if (IsCall(*condition, "AND")) {
    for (const ExprPtr& operand : condition->args) AddConjuncts(operand, out);
  } else if (!IsLiteral(*condition, true)) {
    out.push_back(condition);
  }
}

ExprPtr SameFieldOf(const Expr& access, ExprPtr row) {
  const std::span<const Field> fields = row->type.children();
  const std::span<const Field> all_fields = access.args[0]->type.children();
  uint32_t index = access.index;
  if (fields.size() != all_fields.size()) {
    for (index = 0; fields[index].name != all_fields[access.index].name;) ++index;
  }
  return MakeFieldAccess(std::move(row), index);
}

void AppendFingerprint(const Expr& expr, Buffer& out) {
  out.Append(static_cast<char>(expr.kind));
  out.AppendSized(expr.type.ToString());
  out.AppendVarint(expr.index);
  out.AppendSized(expr.function);
  if (expr.literal) EncodeValue(*expr.literal, 0, out);
  out.AppendVarint(expr.args.size());
  for (const ExprPtr& arg : expr.args) AppendFingerprint(*arg, out);
}

}  // namespace

bool IsCall(const Expr& expr, std::string_view function) {
  return expr.kind == Expr::Kind::kCall && expr.function == function;
}

bool IsTrivial(const Expr& expr) {
  return expr.kind == Expr::Kind::kField ? IsTrivial(*expr.args[0]) : expr.kind != Expr::Kind::kCall;
}

bool IsLiteral(const Expr& expr, bool value) {
  return expr.kind == Expr::Kind::kLiteral && expr.type.kind() == TypeKind::kBoolean && !expr.literal->IsNull(0) &&
         expr.literal->Get<uint8_t>(0) == value;
}

ExprList Conjuncts(const ExprPtr& condition) {
  ExprList conjuncts;
  if (condition) AddConjuncts(condition, conjuncts);
  return conjuncts;
}

ExprPtr Conjunction(ExprList conjuncts) {
  if (conjuncts.empty()) return nullptr;
  return conjuncts.size() == 1 ? conjuncts[0] : MakeCall("AND", std::move(conjuncts));
}

bool AnyPart(const Expr& expr, const std::function<bool(const Expr&)>& test) {
  return test(expr) ||
         std::any_of(expr.args.begin(), expr.args.end(), [&](const ExprPtr& arg) { return AnyPart(*arg, test); });
}

ColumnList ColumnsRead(const Expr& expr) {
  ColumnList columns;
  AnyPart(expr, [&](const Expr& part) {
    if (part.kind == Expr::Kind::kColumn) columns.push_back(part.index);
    return false;
  });
  return columns;
}

size_t Depth(const Expr& expr) {
  size_t deepest = 0;
  for (const ExprPtr& arg : expr.args) deepest = std::max(deepest, Depth(*arg));
  return deepest + 1;
}

ExprPtr Replace(const ExprPtr& expr, const std::function<ExprPtr(const ExprPtr&)>& replace) {
  if (!expr) return nullptr;
  if (ExprPtr replacement = replace(expr)) return replacement;
  ExprList args;
  for (const ExprPtr& arg : expr->args) args.push_back(Replace(arg, replace));
  if (args == expr->args) return expr;
  return expr->kind == Expr::Kind::kField ? SameFieldOf(*expr, args[0]) : WithArgs(*expr, std::move(args));
}

ExprPtr Substitute(const ExprPtr& expr, const ExprList& column_values) {
  return Replace(expr, [&](const ExprPtr& part) {
    return part->kind == Expr::Kind::kColumn ? column_values[part->index] : nullptr;
  });
}

ExprPtr ShiftColumns(const ExprPtr& expr, int64_t distance) {
  return Replace(expr, [&](const ExprPtr& part) {
    return part->kind == Expr::Kind::kColumn ? MakeColumnRef(part->index + distance, part->type) : nullptr;
  });
}

std::string Fingerprint(const ExprPtr& expr) {
  Buffer bytes;
  if (expr) AppendFingerprint(*expr, bytes);
  return fmt::format("{}:{}", bytes.size(), bytes.view());
}

std::string Fingerprint(const ColumnList& columns) {
  std::string text = "(";
  for (const uint32_t column : columns) text += std::to_string(column) + ",";
  return text + ")";
}

std::string ToSql(const ExprPtr& expr, std::span<const PlanColumn> columns) {
  std::vector<std::string> names(columns.size());
  for (const uint32_t column : ColumnsRead(*expr)) names[column] = columns[column].name;
  return ToSql(*expr, names);
}

}  // namespace millrace::planner
