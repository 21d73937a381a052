#include "connectors/jdbc/pushed_filter.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/data/decimal.h"
#include "core/time/datetime.h"
#include "functions/evaluator.h"

namespace millrace::connectors::jdbc {
namespace {

bool CastKeepsValue(const Type& from, const Type& to) {
  if (to.IsInteger()) return from.IsInteger() && from.kind() <= to.kind();
  if (to.kind() == TypeKind::kDecimal)
    return from.IsInteger() || (from.kind() == to.kind() && from.scale() <= to.scale());
  if (to.kind() == TypeKind::kVarchar) return from.IsString() && from.length() <= to.length();
  return to.IsTimestamp() && from.kind() == to.kind() && from.precision() <= to.precision();
}

// Null unless the value is a column, as it is or widened.
const Expr* ColumnIn(const Expr& value) {
  if (value.kind == Expr::Kind::kColumn) return &value;
  return value.function == "CAST" && CastKeepsValue(value.args[0]->type, value.type) ? ColumnIn(*value.args[0])
                                                                                     : nullptr;
}

// Databases differ on the first year and the last, where a widened bound or another zone may leave their range.
bool IsFarFromEndsOfTime(const Expr& constant) {
  constexpr int64_t kDaysTo0002 = -718'797;
  constexpr int64_t kDaysTo9999 = 2'932'532;
  if (!constant.type.IsTimestamp() && constant.type.kind() != TypeKind::kDate) return true;
  const int64_t days =
      constant.type.IsTimestamp() ? GetTimestamp(*constant.literal, 0).days() : constant.literal->Get<int32_t>(0);
  return days >= kDaysTo0002 && days < kDaysTo9999;
}

// The constant, moved by as much as the column's values may have been rounded when they were read.
std::optional<Column> Widened(const Expr& constant, const Type& column, int direction) {
  Column moved(constant.type);
  if (constant.type.IsTimestamp()) {
    Timestamp time = GetTimestamp(*constant.literal, 0);
    time.seconds += direction;
    AppendTimestamp(time, moved);
    return moved;
  }
  if (constant.type.kind() != TypeKind::kDecimal) return std::nullopt;
  const Int128 step = kPowersOfTen[std::max(constant.type.scale() - column.scale(), 0)];
  moved.Append<Int128>(constant.literal->Get<Int128>(0) + direction * step);
  return moved;
}

// Gives "" for a condition that rules out no row.
class FilterWriter {
 public:
  explicit FilterWriter(std::span<const FilterColumn> columns) : columns_(columns) {}

  std::string Write(const Expr& filter) const {
    const std::string& name = filter.function;
    if (filter.kind == Expr::Kind::kColumn) return Comparison("=", filter, *MakeBoolean(true));
    std::vector<std::string> parts;
    if (name == "AND" || name == "OR") {
      for (const ExprPtr& arg : filter.args) parts.push_back(Write(*arg));
      return Joined(name, std::move(parts));
    }
    if (name == "IN") {
      for (size_t i = 1; i < filter.args.size(); ++i)
        parts.push_back(Comparison("=", *filter.args[0], *filter.args[i]));
      return Joined("OR", std::move(parts));
    }
    if ((name == "IS NULL" || name == "IS NOT NULL") && filter.args[0]->kind == Expr::Kind::kColumn) {
      const FilterColumn& column = columns_[filter.args[0]->index];
      return column.keeps_nulls ? column.quoted + " " + name : "";
    }
    if (name != "=" && name != "<>" && name != "<" && name != "<=" && name != ">" && name != ">=") return "";
    if (filter.args[0]->kind != Expr::Kind::kLiteral) return Comparison(name, *filter.args[0], *filter.args[1]);
    std::string mirrored = name;
    if (name != "=" && name != "<>") mirrored[0] = name[0] == '<' ? '>' : '<';
    return Comparison(mirrored, *filter.args[1], *filter.args[0]);
  }

 private:
  static std::string Joined(std::string_view connective, std::vector<std::string> parts) {
    const bool has_left_out = std::erase(parts, "") > 0;
    if (parts.empty() || (has_left_out && connective == "OR")) return "";
    return fmt::format("({})", fmt::join(parts, fmt::format(" {} ", connective)));
  }

  std::string Comparison(std::string_view relation, const Expr& value, const Expr& constant) const {
    const Expr* read = ColumnIn(value);
    if (read == nullptr || constant.kind != Expr::Kind::kLiteral || constant.literal->IsNull(0)) return "";
    const FilterColumn& column = columns_[read->index];
    const Type& type = read->type;
    const bool is_alike = type.IsString()    ? constant.type.IsString()
                          : type.IsNumeric() ? constant.type.IsNumeric() && !constant.type.IsFloating()
                                             : constant.type.kind() == type.kind();
    if (!column.literal || !is_alike || type.IsFloating() || !IsFarFromEndsOfTime(constant)) return "";
    const auto compare = [&](std::string_view how, const Column& with) {
      Column typed(constant.type);
      typed.AppendFrom(with, 0);
      return fmt::format("{} {} {}", column.quoted, how, column.literal(typed));
    };
    if (type.IsString()) {
      const bool has_nul = constant.literal->GetBytes(0).find('\0') != std::string_view::npos;
      return relation == "=" && !has_nul ? compare(relation, *constant.literal) : "";
    }
    if (type.kind() != TypeKind::kDecimal && !type.IsTimestamp()) return compare(relation, *constant.literal);
    const std::optional<Column> above = Widened(constant, type, 1);
    const std::optional<Column> below = Widened(constant, type, -1);
    if (relation == "<>" || !above || !below) return "";
    return Joined("AND",
                  {relation[0] != '>' ? compare("<=", *above) : "", relation[0] != '<' ? compare(">=", *below) : ""});
  }

  std::span<const FilterColumn> columns_;
};

}  // namespace

std::string PushedConditions(std::span<const ExprPtr> filters, std::span<const FilterColumn> columns,
                             const TimeZone& zone) {
  std::string conditions;
  for (const ExprPtr& filter : filters) {
    const std::string condition = FilterWriter(columns).Write(*FoldConstants(filter, {.zone = zone}));
    if (!condition.empty()) conditions += " AND " + condition;
  }
  return conditions;
}

}  // namespace millrace::connectors::jdbc
