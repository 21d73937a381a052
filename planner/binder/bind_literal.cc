#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/data/decimal.h"
#include "core/text/number_text.h"
#include "core/time/datetime.h"
#include "functions/typing.h"
#include "planner/binder/block.h"
#include "planner/diagnostics.h"

namespace millrace::planner {
namespace {

using ExprKind = ast::Expr::Kind;

template <typename T>
ExprPtr LiteralOf(Type type, T value) {
  Column column(std::move(type));
  column.Append<T>(value);
  return MakeLiteral(Share(std::move(column)));
}

ExprPtr BindNumber(const ast::Expr& literal) {
  std::string_view text = literal.text;
  const auto reject = [&](std::string hint) {
    Reject(literal.span, fmt::format("the number {} is out of range", Sample(text, 60)), std::move(hint));
  };
  if (text.find_first_of("eE") != std::string_view::npos) {
    const std::optional<double> value = ParseDouble(text);
    if (!value || std::isinf(*value)) reject("");
    return LiteralOf(Type::Double(), *value + 0.0);
  }
  if (text.ends_with('.')) text.remove_suffix(1);
  if (const auto value = ParseInteger<int32_t>(text)) return MakeInt(*value);
  if (const auto value = ParseInteger<int64_t>(text)) return MakeBigInt(*value);

  const size_t point = std::min(text.find('.'), text.size());
  const size_t scale = text.size() - std::min(point + 1, text.size());
  const size_t first_digit = text.starts_with('-');
  // A zero before the point counts as a digit, where there is room for it.
  const bool counts_zero = point > first_digit && scale < Type::kMaxDecimalPrecision;
  const size_t whole = std::max<size_t>(point - std::min(text.find_first_not_of('0', first_digit), point), counts_zero);
  if (whole + scale > Type::kMaxDecimalPrecision) reject("a DECIMAL has at most 38 digits; add E0 for a DOUBLE");
  const Type type = Type::Decimal(static_cast<int32_t>(whole + scale), static_cast<int32_t>(scale));
  return LiteralOf(type, ParseDecimal(text, type.precision(), type.scale()).value);
}

// Adds the zeros that SQL lets a literal leave out, as in 2024-3-1 9:05:00.
std::string PadFields(std::string_view text, bool has_date) {
  std::string padded;
  for (size_t at = 0; at < text.size();) {
    const size_t end = std::min(text.find_first_not_of("0123456789", at), text.size());
    const size_t width = at == 0 && has_date ? 4 : 2;
    if (end > at && end - at < width && !padded.ends_with('.')) padded.append(width - (end - at), '0');
    padded += text.substr(at, end + 1 - at);
    at = end + 1;
  }
  return padded;
}

ExprPtr BindDateTime(const ast::Expr& literal) {
  const TypeKind kind = literal.type.kind();
  const std::string text = PadFields(TrimBlanks(literal.text), kind != TypeKind::kTime);
  const size_t point = text.find('.');
  const auto precision =
      static_cast<int32_t>(point == std::string::npos ? 0 : std::min<size_t>(text.size() - point - 1, 9));
  const std::optional<int32_t> day = ParseDate(text);
  const char* example = "TIMESTAMP '2024-02-29 13:05:00.250'";
  if (kind == TypeKind::kDate) {
    if (day) return LiteralOf(Type::Date(), *day);
    example = "DATE '2024-02-29'";
  } else if (kind == TypeKind::kTime) {
    if (const auto time = ParseTime(text)) return LiteralOf(Type::Time(std::min(precision, 3)), *time);
    example = "TIME '13:05:00'";
  } else if (const auto value = day ? Timestamp::FromDays(*day) : ParseTimestamp(text)) {
    Column column(Type::Timestamp(precision));
    AppendTimestamp(*value, column);
    return MakeCast(MakeLiteral(Share(std::move(column))), Type(kind, precision));
  }
  Reject(literal.span, fmt::format("'{}' is not a valid literal of this type", Sample(literal.text)),
         fmt::format("write it like {}", example));
}

}  // namespace

ExprPtr MakeBigInt(int64_t value) { return LiteralOf(Type::BigInt(), value); }

ExprPtr BindLiteral(const ast::Expr& literal) {
  switch (literal.kind) {
    case ExprKind::kNumber:
      return BindNumber(literal);
    case ExprKind::kString:
      return MakeString(literal.text);
    case ExprKind::kBinary:
      return LiteralOf<std::string_view>(Type::Binary(static_cast<int32_t>(literal.text.size())), literal.text);
    case ExprKind::kBoolean:
      return MakeBoolean(literal.text == "TRUE");
    case ExprKind::kDateTime:
      return BindDateTime(literal);
    case ExprKind::kInterval: {
      const int64_t length = ParseInteger<int64_t>(literal.text).value();
      if (literal.type.kind() == TypeKind::kIntervalDayTime) return LiteralOf(literal.type, length);
      return LiteralOf(literal.type, static_cast<int32_t>(length));
    }
    default:
      return MakeNull(literal.type);
  }
}

}  // namespace millrace::planner
