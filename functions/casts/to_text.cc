#include "functions/casts/to_text.h"

#include <fmt/compile.h>
#include <fmt/format.h>

#include <algorithm>

#include "core/check.h"
#include "core/data/decimal.h"
#include "core/error.h"
#include "core/text/number_text.h"
#include "core/text/utf8.h"
#include "functions/base64.h"
#include "functions/bitmaps/roaring.h"

namespace millrace::functions {
namespace {

// Writes digits * 10^-scale as BigDecimal.toString does, which takes an exponent if the scale is negative or the number
// is below 0.000001. The digits have no leading zero.
//   "150", 2   gives  1.50
//   "15", 4    gives  0.0015
//   "15", -1   gives  1.5E+2
void AppendBigDecimal(bool is_negative, std::string_view digits, int64_t scale, Buffer& out) {
  if (is_negative) out.Append('-');
  const int64_t exponent = std::ssize(digits) - 1 - scale;
  const bool has_exponent = scale < 0 || exponent < -6;
  if (!has_exponent && exponent < 0) {
    out.Append(std::string_view("0.00000").substr(0, 1 - exponent));
    out.Append(digits);
    return;
  }
  const size_t whole_digits = has_exponent ? 1 : exponent + 1;
  out.Append(digits.substr(0, whole_digits));
  if (whole_digits < digits.size()) {
    out.Append('.');
    out.Append(digits.substr(whole_digits));
  }
  if (has_exponent) {
    out.Append(exponent < 0 ? "E" : "E+");
    AppendInteger(exponent, out);
  }
}

void AppendDecimalText(Int128 unscaled, int scale, TextStyle::Numbers style, Buffer& out) {
  if (style == TextStyle::Numbers::kPlain) return AppendDecimal(unscaled, scale, out);
  char text[Type::kMaxDecimalPrecision + 2];
  const UInt128 magnitude = unscaled < 0 ? -static_cast<UInt128>(unscaled) : static_cast<UInt128>(unscaled);
  // 128-bit division is slow, and most decimals do without it.
  const char* const end = FitsInt64(unscaled)
                              ? fmt::format_to(text, FMT_COMPILE("{}"), static_cast<uint64_t>(magnitude))
                              : fmt::format_to(text, FMT_COMPILE("{}"), magnitude);
  std::string_view digits(text, end - text);
  if (style == TextStyle::Numbers::kShortDecimals) {
    if (unscaled == 0) return out.Append('0');
    while (digits.ends_with('0')) {
      digits.remove_suffix(1);
      --scale;
    }
  }
  AppendBigDecimal(unscaled < 0, digits, scale, out);
}

void AppendRealAsBigDecimal(double value, Buffer& out) {
  if (!std::isfinite(value)) return AppendDouble(value, out);
  thread_local Buffer text;
  text.Clear();
  AppendDouble(value, text);
  AppendAsBigDecimal(text.view(), out);
}

uint64_t AppendSign(int64_t value, Buffer& out) {
  out.Append(value < 0 ? '-' : '+');
  return value < 0 ? 0 - static_cast<uint64_t>(value) : value;
}

void AppendMonths(int32_t months, Buffer& out) {
  const uint64_t magnitude = AppendSign(months, out);
  AppendPadded(magnitude / 12, 1, out);
  out.Append('-');
  AppendPadded(magnitude % 12, 2, out);
}

void AppendDuration(int64_t millis, Buffer& out) {
  const uint64_t magnitude = AppendSign(millis, out);
  AppendPadded(magnitude / kMillisPerDay, 1, out);
  out.Append(' ');
  FormatTime(static_cast<int32_t>(magnitude % kMillisPerDay), 3, out);
}

void AppendBinary(std::string_view bytes, TextStyle::Binaries style, Buffer& out) {
  switch (style) {
    case TextStyle::Binaries::kBase64:
      return AppendBase64(bytes, out);
    case TextStyle::Binaries::kUtf8:
      return utf8::AppendRepaired(bytes, out);
    case TextStyle::Binaries::kLiteral:
      out.Append("x'");
      AppendHex(bytes, HexCase::kLower, out);
      return out.Append('\'');
    case TextStyle::Binaries::kBytea:
      out.Append("\\x");
      return AppendHex(bytes, HexCase::kLower, out);
  }
}

void AppendTimeText(int32_t millis, const Type& type, TextStyle::Fractions style, Buffer& out) {
  // Flink prints no time with a fraction, so one of whole seconds goes without in every style.
  const bool is_shortest = style == TextStyle::Fractions::kShortest || millis % 1000 == 0;
  FormatTime(millis, is_shortest ? kShortestFraction : type.precision(), out);
}

void AppendUtcOffset(int64_t seconds, Buffer& out) {
  const uint64_t magnitude = AppendSign(seconds, out);
  FormatTime(static_cast<int32_t>(magnitude * 1000), 0, out);
}

void AppendTimestampText(Timestamp value, const Type& type, const TextStyle& style, Buffer& out) {
  const int precision =
      style.timestamp_fractions == TextStyle::Fractions::kShortest ? kShortestFraction : type.precision();
  const bool is_instant = type.kind() == TypeKind::kTimestampLtz;
  if (!is_instant || style.instants == TextStyle::Instants::kUtc) {
    FormatTimestamp(value, precision, out, style.timestamp_separator);
    if (is_instant) out.Append('Z');
    return;
  }
  DCHECK(style.zone != nullptr, "a style with local instants has no zone");
  const Timestamp local{style.zone->ToLocal(value.seconds), value.nanos};
  FormatTimestamp(local, precision, out, style.timestamp_separator);
  if (style.instants == TextStyle::Instants::kLocalWithOffset) AppendUtcOffset(local.seconds - value.seconds, out);
}

template <typename AppendItem>
void AppendList(std::string_view brackets, size_t count, Buffer& out, AppendItem append_item) {
  out.Append(brackets[0]);
  for (size_t i = 0; i < count; ++i) {
    if (i > 0) out.Append(", ");
    append_item(i);
  }
  out.Append(brackets[1]);
}

void AppendNested(Value value, const TextStyle& style, Buffer& out) {
  if (value.type->kind() == TypeKind::kRow) {
    AppendList("()", value.column->child_count(), out, [&](size_t i) {
      if (value.type->IsStructured()) {
        out.Append(value.type->children()[i].name);
        out.Append('=');
      }
      AppendText(value.field(i), style, out);
    });
  } else if (value.type->kind() == TypeKind::kArray) {
    const Elements elements(value);
    AppendList("[]", elements.size(), out, [&](size_t i) { AppendText(elements[i], style, out); });
  } else {
    const Entries entries(value);
    AppendList("{}", entries.size(), out, [&](size_t i) {
      AppendText(entries.keys[i], style, out);
      out.Append('=');
      AppendText(entries.values[i], style, out);
    });
  }
}

}  // namespace

void AppendHex(std::string_view bytes, HexCase letters, Buffer& out) {
  const char* const digits = letters == HexCase::kLower ? "0123456789abcdef" : "0123456789ABCDEF";
  char* text = out.Extend(bytes.size() * 2);
  for (const unsigned char byte : bytes) {
    *text++ = digits[byte >> 4];
    *text++ = digits[byte & 15];
  }
}

void AppendAsBigDecimal(std::string_view number, Buffer& out) {
  const bool is_negative = number.starts_with('-');
  const size_t exponent_at = std::min(number.find_first_of("eE"), number.size());
  const std::string_view mantissa = number.substr(is_negative, exponent_at - is_negative);
  const std::optional<int32_t> exponent =
      exponent_at < number.size() ? ParseInteger<int32_t>(number.substr(exponent_at + 1)) : 0;
  if (!exponent) return out.Append(number);
  const size_t point = mantissa.find('.');
  const int64_t scale =
      static_cast<int64_t>(point == std::string_view::npos ? 0 : mantissa.size() - point - 1) - *exponent;

  thread_local std::string digits;
  digits.clear();
  for (const char c : mantissa) {
    if (c != '.' && (c != '0' || !digits.empty())) digits += c;
  }
  if (digits.empty()) return AppendBigDecimal(/*is_negative=*/false, "0", scale, out);
  AppendBigDecimal(is_negative, digits, scale, out);
}

TextStyle TextStyle::Cast(const TimeZone& zone) {
  return {.upper_case_booleans = true,
          .binaries = Binaries::kUtf8,
          .time_fractions = Fractions::kDeclared,
          .timestamp_fractions = Fractions::kDeclared,
          .intervals = Intervals::kFields,
          .instants = Instants::kLocal,
          .zone = &zone};
}

TextStyle TextStyle::Tableau(const TimeZone& zone) {
  TextStyle style = Cast(zone);
  style.binaries = Binaries::kLiteral;
  return style;
}

TextStyle TextStyle::Json() {
  return {.numbers = Numbers::kBigDecimals, .time_fractions = Fractions::kDeclared, .timestamp_separator = 'T'};
}

void AppendScalarText(const Column& column, size_t row, const Type& type, const TextStyle& style, Buffer& out) {
  using enum TypeKind;
  switch (type.kind()) {
    case kBoolean:
      if (style.upper_case_booleans) return out.Append(column.Get<uint8_t>(row) != 0 ? "TRUE" : "FALSE");
      return out.Append(column.Get<uint8_t>(row) != 0 ? "true" : "false");
    case kTinyInt:
      return AppendInteger(column.Get<int8_t>(row), out);
    case kSmallInt:
      return AppendInteger(column.Get<int16_t>(row), out);
    case kInt:
      return AppendInteger(column.Get<int32_t>(row), out);
    case kBigInt:
      return AppendInteger(column.Get<int64_t>(row), out);
    case kFloat:
      if (style.numbers == TextStyle::Numbers::kBigDecimals) return AppendRealAsBigDecimal(column.Get<float>(row), out);
      return AppendFloat(column.Get<float>(row), out);
    case kDouble:
      if (style.numbers == TextStyle::Numbers::kBigDecimals)
        return AppendRealAsBigDecimal(column.Get<double>(row), out);
      return AppendDouble(column.Get<double>(row), out);
    case kDecimal:
      return AppendDecimalText(column.Get<Int128>(row), type.scale(), style.numbers, out);
    case kChar:
    case kVarchar:
    case kVariant:
      return out.Append(column.GetBytes(row));
    case kBitmap:
      return bitmaps::AppendBitmapText(column.GetBytes(row), out);
    case kBinary:
    case kVarbinary:
      return AppendBinary(column.GetBytes(row), style.binaries, out);
    case kDate:
      return FormatDate(column.Get<int32_t>(row), out);
    case kTime:
      return AppendTimeText(column.Get<int32_t>(row), type, style.time_fractions, out);
    case kTimestamp:
    case kTimestampLtz:
      return AppendTimestampText(GetTimestamp(column, row), type, style, out);
    case kIntervalYearMonth:
      if (style.intervals == TextStyle::Intervals::kCount) return AppendInteger(column.Get<int32_t>(row), out);
      return AppendMonths(column.Get<int32_t>(row), out);
    case kIntervalDayTime:
      if (style.intervals == TextStyle::Intervals::kCount) return AppendInteger(column.Get<int64_t>(row), out);
      return AppendDuration(column.Get<int64_t>(row), out);
    default:
      throw Error(Fault::kInternal, fmt::format("{} is not a simple type", type.ToString()));
  }
}

void AppendText(Value value, const TextStyle& style, Buffer& out) {
  if (value.IsNull() || value.type->kind() == TypeKind::kNull) {
    out.Append("NULL");
  } else if (value.type->IsNested()) {
    AppendNested(value, style, out);
  } else {
    AppendScalarText(*value.column, value.row, *value.type, style, out);
  }
}

ColumnPtr ToText(const Column& values, const Type& type, const TextStyle& style) {
  Column out(Type::String());
  out.Reserve(values.size());
  for (size_t row = 0; row < values.size(); ++row) {
    if (values.IsNull(row)) {
      out.AppendNull();
    } else {
      AppendText({&values, row, &type}, style, out.mutable_data());
      out.FinishBytes();
    }
  }
  return Share(std::move(out));
}

}  // namespace millrace::functions
