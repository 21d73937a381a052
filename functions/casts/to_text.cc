#include "functions/casts/to_text.h"

#include "core/data/decimal.h"
#include "core/text/number_text.h"
#include "core/text/utf8.h"
#include "functions/bitmaps/roaring.h"

namespace millrace::functions {
namespace {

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

void AppendBinary(std::string_view bytes, BinaryStyle style, Buffer& out) {
  if (style == BinaryStyle::kText) return utf8::AppendRepaired(bytes, out);
  out.Append("x'");
  AppendHex(bytes, HexCase::kLower, out);
  out.Append('\'');
}

void AppendTimestampText(Value value, const TimeZone& zone, Buffer& out) {
  Timestamp timestamp = GetTimestamp(*value.column, value.row);
  if (value.type->kind() == TypeKind::kTimestampLtz) timestamp.seconds = zone.ToLocal(timestamp.seconds);
  FormatTimestamp(timestamp, value.type->precision(), out);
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

void AppendText(Value value, const TextStyle& style, Buffer& out) {
  using enum TypeKind;
  switch (value.IsNull() ? kNull : value.type->kind()) {
    case kNull:
      return out.Append("NULL");
    case kBoolean:
      return out.Append(value.As<uint8_t>() != 0 ? "TRUE" : "FALSE");
    case kTinyInt:
      return AppendInteger(value.As<int8_t>(), out);
    case kSmallInt:
      return AppendInteger(value.As<int16_t>(), out);
    case kInt:
      return AppendInteger(value.As<int32_t>(), out);
    case kBigInt:
      return AppendInteger(value.As<int64_t>(), out);
    case kFloat:
      return AppendFloat(value.As<float>(), out);
    case kDouble:
      return AppendDouble(value.As<double>(), out);
    case kDecimal:
      return AppendDecimal(value.As<Int128>(), value.type->scale(), out);
    case kChar:
    case kVarchar:
    case kVariant:
      return out.Append(value.As<std::string_view>());
    case kBitmap:
      return bitmaps::AppendBitmapText(value.As<std::string_view>(), out);
    case kBinary:
    case kVarbinary:
      return AppendBinary(value.As<std::string_view>(), style.binary, out);
    case kDate:
      return FormatDate(value.As<int32_t>(), out);
    case kTime:
      // Flink prints no time with a fraction, so one of whole seconds goes without.
      return FormatTime(value.As<int32_t>(), value.As<int32_t>() % 1000 == 0 ? 0 : value.type->precision(), out);
    case kTimestamp:
    case kTimestampLtz:
      return AppendTimestampText(value, style.zone, out);
    case kIntervalYearMonth:
      return AppendMonths(value.As<int32_t>(), out);
    case kIntervalDayTime:
      return AppendDuration(value.As<int64_t>(), out);
    default:
      return AppendNested(value, style, out);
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
