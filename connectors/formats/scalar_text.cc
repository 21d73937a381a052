#include "connectors/formats/scalar_text.h"

#include <absl/strings/escaping.h>
#include <fmt/format.h>

#include "connectors/options/options.h"
#include "core/data/decimal.h"
#include "core/text/number_text.h"
#include "core/time/datetime.h"

namespace millrace::connectors {
namespace {

template <typename T>
bool AppendIfValid(const std::optional<T>& value, Column& out) {
  if (value) out.Append<T>(*value);
  return value.has_value();
}

std::optional<uint8_t> ParseBoolean(std::string_view text) {
  if (text.size() > 5) return std::nullopt;
  const std::string word = Lowercase(text);
  if (word == "true" || word == "t" || word == "yes" || word == "y" || word == "1") return 1;
  if (word == "false" || word == "f" || word == "no" || word == "n" || word == "0") return 0;
  return std::nullopt;
}

bool AppendParsedDecimal(std::string_view text, Column& out) {
  const ParsedDecimal parsed = ParseDecimal(text, out.type().precision(), out.type().scale());
  if (parsed.status == ParsedDecimal::Status::kMalformed) return false;
  if (parsed.ok()) {
    out.Append<Int128>(parsed.value);
  } else {
    out.AppendNull();
  }
  return true;
}

bool AppendParsedTime(std::string_view text, Column& out) {
  const std::optional<Timestamp> time = ConsumeTime(text);
  if (!time || !text.empty()) return false;
  out.Append<int32_t>(time->Truncated(out.type().precision()).milli_of_day());
  return true;
}

// An instant must say its offset from UTC, and a wall clock time must not: neither can be guessed from the other.
bool AppendParsedTimestamp(std::string_view text, Column& out) {
  std::optional<Timestamp> value = ConsumeTimestamp(text);
  if (!value) return false;
  if (out.type().kind() == TypeKind::kTimestampLtz) {
    if (text.starts_with(' ')) text.remove_prefix(1);
    const std::optional<int32_t> offset = ConsumeUtcOffset(text);
    if (!offset) return false;
    value->seconds -= *offset;
  }
  if (!text.empty()) return false;
  AppendTimestamp(value->Truncated(out.type().precision()), out);
  return true;
}

// Jackson passes over white space, which SQL's FROM_BASE64 does not.
bool AppendFromBase64(std::string_view text, Column& out) {
  thread_local std::string bytes;
  if (!absl::Base64Unescape({text.data(), text.size()}, &bytes)) return false;
  out.AppendBytes(bytes);
  return true;
}

std::string SpellingHint(std::string_view text, const Type& type) {
  const bool numeric = !text.empty() && ParseDouble(text).has_value();
  const bool timestamp = ConsumeTimestamp(text).has_value();
  switch (type.kind()) {
    case TypeKind::kBoolean:
      return "write true or false";
    case TypeKind::kDate:
      return "write a date as 2024-12-31, or declare the column as STRING and convert it with TO_DATE";
    case TypeKind::kTime:
      return "write a time as 23:59:59";
    case TypeKind::kTimestamp:
    case TypeKind::kTimestampLtz:
      if (numeric) return "for a time since 1970, declare the column as BIGINT and convert it with TO_TIMESTAMP_LTZ";
      if (timestamp && text.empty()) return "it has no Z or offset at its end: declare the column as TIMESTAMP";
      if (timestamp && ConsumeUtcOffset(text) && text.empty()) {
        return "it ends with Z or an offset: declare the column as TIMESTAMP_LTZ";
      }
      return fmt::format(
          "write it as 2024-12-31 23:59:59.999{}, or declare the column as STRING and convert it with TO_TIMESTAMP",
          type.kind() == TypeKind::kTimestampLtz ? "Z" : "");
    case TypeKind::kBinary:
    case TypeKind::kVarbinary:
      return "bytes are written in base64";
    default:
      return numeric ? "declare the column with a type that holds it, such as BIGINT, DECIMAL or DOUBLE" : "";
  }
}

}  // namespace

bool AppendParsed(std::string_view text, Column& out) {
  if (out.type().IsString()) {
    out.AppendBytes(text);
    return true;
  }
  text = TrimBlanks(text);
  switch (out.type().kind()) {
    case TypeKind::kBoolean:
      return AppendIfValid(ParseBoolean(text), out);
    case TypeKind::kTinyInt:
      return AppendIfValid(ParseInteger<int8_t>(text), out);
    case TypeKind::kSmallInt:
      return AppendIfValid(ParseInteger<int16_t>(text), out);
    case TypeKind::kInt:
    case TypeKind::kIntervalYearMonth:
      return AppendIfValid(ParseInteger<int32_t>(text), out);
    case TypeKind::kBigInt:
    case TypeKind::kIntervalDayTime:
      return AppendIfValid(ParseInteger<int64_t>(text), out);
    case TypeKind::kFloat:
      return AppendIfValid(ParseFloat(text), out);
    case TypeKind::kDouble:
      return AppendIfValid(ParseDouble(text), out);
    case TypeKind::kDecimal:
      return AppendParsedDecimal(text, out);
    case TypeKind::kBinary:
    case TypeKind::kVarbinary:
      return AppendFromBase64(text, out);
    case TypeKind::kDate:
      return AppendIfValid(ParseDate(text), out);
    case TypeKind::kTime:
      return AppendParsedTime(text, out);
    case TypeKind::kTimestamp:
    case TypeKind::kTimestampLtz:
      return AppendParsedTimestamp(text, out);
    case TypeKind::kNull:
      out.AppendNull();
      return true;
    default:
      return false;
  }
}

Error NotAValue(std::string_view text, const Type& type, std::string_view column) {
  return Error(Fault::kData,
               fmt::format("column {}: '{}' is not a valid {}", QuoteIdentifier(column), Sample(text),
                           type.Nullable().ToString()),
               SpellingHint(TrimBlanks(text), type));
}

}  // namespace millrace::connectors
