#include "functions/expr.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.h"
#include "core/text/utf8.h"
#include "functions/display.h"

namespace millrace {
namespace {

ExprPtr Finish(Expr expr) {
  expr.depth = 1;
  for (const ExprPtr& arg : expr.args) expr.depth = std::max(expr.depth, arg->depth + 1);
  if (expr.depth > kMaxExprDepth) {
    throw Error(Fault::kQuery, fmt::format("the expression is nested more than {} levels deep", kMaxExprDepth),
                "a chain of operators nests once for each: group its terms with parentheses");
  }
  return std::make_shared<const Expr>(std::move(expr));
}

template <typename T>
ExprPtr LiteralOf(Type type, T value) {
  Column column(std::move(type));
  column.Append<T>(value);
  return MakeLiteral(Share(std::move(column)));
}

bool IsOneOf(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

bool IsInfix(const Expr& expr) {
  return expr.args.size() >= 2 &&
         IsOneOf(expr.function, {"+", "-", "*", "/", "%", "||", "=", "<>", "<", "<=", ">", ">=", "AND", "OR",
                                 "IS DISTINCT FROM", "IS NOT DISTINCT FROM"});
}

bool IsPostfix(const Expr& expr) { return expr.args.size() == 1 && expr.function.starts_with("IS "); }

std::string LiteralToSql(const Expr& expr) {
  if (expr.literal->IsNull(0)) return "NULL";
  const std::string text(Display(expr.literal, expr.type, {})->GetBytes(0));
  if (expr.type.IsInterval()) return fmt::format("INTERVAL '{}'", text);
  if (expr.type.IsTemporal()) {
    const std::string type = expr.type.Nullable().ToString();
    return fmt::format("{} '{}'", type.substr(0, type.find('(')), text);
  }
  if (expr.type.IsVariant()) return fmt::format("PARSE_JSON({})", QuoteString(text));
  return expr.type.IsString() ? QuoteString(text) : text;
}

class SqlWriter {
 public:
  explicit SqlWriter(std::span<const std::string> column_names) : column_names_(column_names) {}

  std::string Take() { return std::move(sql_); }

  void Write(const Expr& expr) {
    // Parts that are shared are written once for each use, which can be exponentially often.
    constexpr size_t kLongest = 1 << 20;
    if (sql_.size() > kLongest) {
      sql_ += "...";
    } else if (expr.kind == Expr::Kind::kColumn) {
      sql_ += expr.index < column_names_.size() ? column_names_[expr.index] : fmt::format("${}", expr.index);
    } else if (expr.kind == Expr::Kind::kLiteral) {
      sql_ += LiteralToSql(expr);
    } else if (expr.kind == Expr::Kind::kField) {
      Write(*expr.args[0]);
      sql_ += "." + expr.args[0]->type.children()[expr.index].name;
    } else {
      WriteCall(expr);
    }
  }

 private:
  void WriteCall(const Expr& call) {
    if (IsInfix(call)) {
      for (size_t i = 0; i < call.args.size(); ++i) {
        if (i > 0) sql_ += " " + call.function + " ";
        WriteOperand(*call.args[i]);
      }
    } else if (IsPostfix(call)) {
      WriteOperand(*call.args[0]);
      sql_ += " " + call.function;
    } else {
      sql_.append(DisplayName(call.function)).append("(");
      for (size_t i = 0; i < call.args.size(); ++i) {
        if (i > 0) sql_ += ", ";
        Write(*call.args[i]);
      }
      if (IsOneOf(call.function, {"CAST", "TRY_CAST"})) sql_ += " AS " + call.type.Nullable().ToString();
      sql_ += ")";
    }
  }

  void WriteOperand(const Expr& expr) {
    const bool enclose = IsInfix(expr) || IsPostfix(expr);
    if (enclose) sql_ += "(";
    Write(expr);
    if (enclose) sql_ += ")";
  }

  std::span<const std::string> column_names_;
  std::string sql_;
};

}  // namespace

ExprPtr MakeColumnRef(uint32_t index, Type type) {
  return Finish({.kind = Expr::Kind::kColumn, .type = std::move(type), .index = index});
}

ExprPtr MakeLiteral(ColumnPtr value) {
  Type type = value->type().WithNullable(value->IsNull(0));
  return Finish({.kind = Expr::Kind::kLiteral, .type = std::move(type), .literal = std::move(value)});
}

ExprPtr MakeNull(const Type& type) {
  Column column(type);
  column.AppendNull();
  return MakeLiteral(Share(std::move(column)));
}

ExprPtr MakeBoolean(bool value) { return LiteralOf<uint8_t>(Type::Boolean(), value); }
ExprPtr MakeInt(int32_t value) { return LiteralOf(Type::Int(), value); }

ExprPtr MakeString(std::string_view value) {
  return LiteralOf(Type::Char(static_cast<int32_t>(utf8::CountCodePoints(value))), value);
}

ExprPtr MakeFieldAccess(ExprPtr row, uint32_t index) {
  const Type& field = row->type.child(index);
  Type type = field.WithNullable(field.nullable() || row->type.nullable());
  return Finish({.kind = Expr::Kind::kField, .type = std::move(type), .index = index, .args = {std::move(row)}});
}

ExprPtr MakeTypedCall(std::string_view function, Type type, std::vector<ExprPtr> args) {
  return Finish(
      {.kind = Expr::Kind::kCall, .type = std::move(type), .function = std::string(function), .args = std::move(args)});
}

ExprPtr WithArgs(const Expr& expr, std::vector<ExprPtr> args) {
  return Finish({expr.kind, expr.type, expr.index, expr.literal, expr.function, std::move(args)});
}

bool SameExpr(const Expr& left, const Expr& right) {
  if (&left == &right) return true;
  if (left.kind != right.kind || left.index != right.index || left.function != right.function) return false;
  if (left.type != right.type) return false;
  if (left.kind == Expr::Kind::kLiteral) return SameValue(*left.literal, 0, *right.literal, 0);
  return std::equal(left.args.begin(), left.args.end(), right.args.begin(), right.args.end(),
                    [](const ExprPtr& a, const ExprPtr& b) { return SameExpr(*a, *b); });
}

std::string ToSql(const Expr& expr, std::span<const std::string> column_names) {
  SqlWriter writer(column_names);
  writer.Write(expr);
  return writer.Take();
}

}  // namespace millrace
