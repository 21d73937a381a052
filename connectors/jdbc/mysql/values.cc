#include "connectors/jdbc/mysql/values.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include "connectors/formats/scalar_text.h"
#include "core/text/number_text.h"
#include "core/text/utf8.h"
#include "core/time/datetime.h"
#include "functions/casts/to_text.h"

namespace millrace::connectors::jdbc::mysql {
namespace {

bool IsText(Storage storage) { return storage >= Storage::kText && storage <= Storage::kJson; }
bool HasDate(Storage storage) {
  return storage == Storage::kDate || storage == Storage::kDateTime || storage == Storage::kInstant;
}

bool ParseBits(std::string_view text, int bits, Column& out) {
  uint64_t value = 0;
  if (!absl::SimpleAtoi(text, &value)) return false;
  for (int byte = (bits + 7) / 8; byte-- > 0;) out.mutable_data().Append(static_cast<char>(value >> (8 * byte)));
  out.FinishBytes();
  return true;
}

bool ParseDateOrTime(std::string_view text, Storage storage, const TimeZone& zone, Column& out) {
  // Outside strict mode MySQL stores zeros for a date that it does not know.
  if (text.size() >= 10 && (text.substr(5, 2) == "00" || text.substr(8, 2) == "00")) {
    out.AppendNull();
    return true;
  }
  if (out.type().kind() == TypeKind::kDate) return AppendParsed(text, out);
  std::optional<Timestamp> time = ParseTimestamp(text);
  if (!time) return false;
  const bool wants_instant = out.type().kind() == TypeKind::kTimestampLtz;
  if (storage == Storage::kInstant && !wants_instant) time->seconds = zone.ToLocal(time->seconds);
  if (storage != Storage::kInstant && wants_instant) time->seconds = zone.ToUtc(time->seconds);
  AppendTimestamp(time->Truncated(out.type().precision()), out);
  return true;
}

bool Parse(std::string_view text, StoredType stored, const TimeZone& zone, Column& out) {
  const Type& type = out.type();
  if (type.IsString()) {
    utf8::AppendRepaired(text, out.mutable_data());
    out.FinishBytes();
  } else if (type.IsBinary()) {
    if (stored.storage == Storage::kBits) return ParseBits(text, stored.bits, out);
    out.AppendBytes(text);
  } else if (type.kind() == TypeKind::kBoolean) {
    out.Append<uint8_t>(text != "0");
  } else if (type.kind() == TypeKind::kArray) {
    for (const std::string_view label : absl::StrSplit(text, ',', absl::SkipEmpty()))
      out.mutable_child(0).AppendBytes(label);
    out.FinishList();
  } else if (HasDate(stored.storage)) {
    return ParseDateOrTime(text, stored.storage, zone, out);
  } else {
    return AppendParsed(text, out) && !out.IsNull(out.size() - 1);
  }
  return true;
}

}  // namespace

bool Fits(const Type& type, Storage storage, Role role) {
  const bool is_read = role == Role::kSource;
  if (type.IsString()) return true;
  if (type.kind() == TypeKind::kArray) return is_read && storage == Storage::kSet && type.child(0).IsString();
  if (type.IsBinary()) return storage == Storage::kBinary || storage == Storage::kBits || (is_read && IsText(storage));
  if (!is_read && IsText(storage)) return true;
  const bool is_whole = storage == Storage::kInteger || storage == Storage::kBits;
  if (type.kind() == TypeKind::kBoolean) return is_whole;
  if (type.IsNumeric()) {
    if (storage > Storage::kFloating) return false;
    if (is_read) return !type.IsInteger() || storage != Storage::kFloating;
    return !is_whole || type.IsInteger() || (type.kind() == TypeKind::kDecimal && type.scale() == 0);
  }
  if (type.kind() == TypeKind::kTime) return storage == Storage::kTime;
  if (type.IsTimestamp()) return storage == Storage::kDateTime || storage == Storage::kInstant;
  return type.kind() == TypeKind::kDate && (storage == Storage::kDate || (!is_read && storage == Storage::kDateTime));
}

void AppendValue(std::string_view text, StoredType stored, std::string_view name, const TimeZone& zone, Column& out) {
  if (!Parse(text, stored, zone, out)) throw Error(Fault::kData, NotAValue(text, out.type(), name).what());
}

std::string TextOf(const Column& column, size_t row, const Field& field, Storage storage, const TimeZone& zone) {
  const Type& type = field.type;
  if (type.HasLength()) return std::string(column.GetBytes(row));
  if (type.kind() == TypeKind::kBoolean) return column.Get<uint8_t>(row) != 0 ? "1" : "0";
  Buffer text;
  if (type.IsTimestamp()) {
    Timestamp time = GetTimestamp(column, row);
    const bool is_instant = type.kind() == TypeKind::kTimestampLtz;
    if (storage == Storage::kInstant && !is_instant) time.seconds = zone.ToUtc(time.seconds);
    if (storage != Storage::kInstant && is_instant) time.seconds = zone.ToLocal(time.seconds);
    FormatTimestamp(time.Truncated(6), kShortestFraction, text);
  } else {
    functions::AppendScalarText(column, row, type, {}, text);
  }
  if (type.IsFloating() && !functions::IsBareInJson(column, row, type)) {
    throw Error(Fault::kData, fmt::format("column {}: MySQL cannot hold {}", QuoteIdentifier(field.name), text.view()));
  }
  return std::string(text.view());
}

}  // namespace millrace::connectors::jdbc::mysql
