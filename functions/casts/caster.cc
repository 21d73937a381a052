#include "functions/casts/caster.h"

#include <algorithm>

#include "core/data/decimal.h"
#include "core/text/number_text.h"
#include "core/text/utf8.h"
#include "functions/casts/from_text.h"
#include "functions/casts/number_casts.h"
#include "functions/casts/to_text.h"
#include "functions/kernel/column_access.h"

namespace millrace::functions {
namespace {

using enum TypeKind;

bool IsNumberOrBoolean(const Type& type) { return type.IsNumeric() || type.kind() == kBoolean; }

// `append(row, out)` is called for each row that is not NULL.
template <typename Append>
ColumnPtr MapRows(const Column& values, const Type& to, Append append) {
  Column out(to);
  out.Reserve(values.size());
  for (size_t row = 0; row < values.size(); ++row) {
    if (values.IsNull(row)) {
      out.AppendNull();
    } else {
      append(row, out);
    }
  }
  return Share(std::move(out));
}

// Cuts strings or binaries to the type's length, and pads them if it is fixed.
ColumnPtr FitLength(const ColumnPtr& values, const Type& to) {
  const auto length = static_cast<size_t>(to.length());
  if (length == Type::kMaxLength) return values;
  return MapRows(*values, to, [&](size_t row, Column& out) {
    const std::string_view whole = values->GetBytes(row);
    const std::string_view kept = to.IsString() ? utf8::Prefix(whole, length) : whole.substr(0, length);
    out.mutable_data().Append(kept);
    if (to.kind() == kChar || to.kind() == kBinary) {
      const size_t padding = length - (to.IsString() ? utf8::CountCodePoints(kept) : kept.size());
      std::fill_n(out.mutable_data().Extend(padding), padding, to.IsString() ? ' ' : '\0');
    }
    out.FinishBytes();
  });
}

ColumnPtr CastToBytes(const ColumnPtr& values, const Type& from, const Type& to, const TimeZone& zone) {
  if (from.IsString() ? to.IsString() : from.IsBinary() && to.IsBinary()) {
    const bool varying = to.kind() == kVarchar || to.kind() == kVarbinary;
    return varying && to.length() >= from.length() ? values : FitLength(values, to);
  }
  return FitLength(to.IsString() ? ToText(*values, from, TextStyle::Cast(zone)) : values, to);
}

// Appends a reading of the session's clock to a column of any temporal type.
void AppendLocalTime(Timestamp local, const Type& to, const TimeZone& zone, Column& out) {
  local = local.Truncated(to.precision());
  if (to.kind() == kDate) return out.Append<int32_t>(local.days());
  if (to.kind() == kTime) return out.Append<int32_t>(local.milli_of_day());
  if (to.kind() == kTimestampLtz) local.seconds = zone.ToUtc(local.seconds);
  AppendTimestamp(local, out);
}

ColumnPtr CastTemporal(const ColumnPtr& values, const Type& from, const Type& to, const TimeZone& session_zone) {
  const bool same_clock = from.kind() == to.kind() || (from.IsTimestamp() && to.IsTimestamp() && session_zone.IsUtc());
  if (same_clock && from.layout() == to.layout() && from.precision() <= to.precision()) return values;
  const TimeZone zone = same_clock ? TimeZone() : session_zone;
  return MapRows(*values, to, [&](size_t row, Column& out) {
    Timestamp local = from.kind() == kDate   ? Timestamp::FromDays(values->Get<int32_t>(row))
                      : from.kind() == kTime ? Timestamp::FromMillis(values->Get<int32_t>(row))
                                             : GetTimestamp(*values, row);
    if (from.kind() == kTimestampLtz) local.seconds = zone.ToLocal(local.seconds);
    AppendLocalTime(local, to, zone, out);
  });
}

template <typename T>
bool AppendIfPresent(const std::optional<T>& value, Column& out) {
  if (value) AppendResult(*value, out);
  return value.has_value();
}

bool AppendParsedInteger(std::string_view text, Column& out) {
  const std::optional<int64_t> value = ParseLenientInteger(text);
  return value && VisitFixedWidth(out.layout(), [&]<typename T>(T) {
           const auto narrow = static_cast<T>(*value);
           return AppendIfPresent(narrow == *value ? std::optional(narrow) : std::nullopt, out);
         });
}

// Appends nothing if the text cannot be read.
bool AppendParsed(std::string_view text, const Type& to, const TimeZone& zone, Column& out) {
  std::optional<Timestamp> local;
  switch (to.kind()) {
    case kBoolean:
      return AppendIfPresent(ParseBoolean(text), out);
    case kFloat:
      return AppendIfPresent(ParseFloat(TrimBlanks(text)), out);
    case kDouble:
      return AppendIfPresent(ParseDouble(TrimBlanks(text)), out);
    case kDecimal: {
      const ParsedDecimal parsed = ParseDecimal(TrimBlanks(text), to.precision(), to.scale());
      return AppendIfPresent(parsed.ok() ? std::optional(parsed.value) : std::nullopt, out);
    }
    case kDate:
      return AppendIfPresent(ParseLenientDate(text), out);
    case kTime:
      if (const std::optional<int32_t> millis = ParseLenientTime(text)) local = Timestamp::FromMillis(*millis);
      break;
    case kTimestamp:
    case kTimestampLtz:
      local = ParseLenientTimestamp(text);
      break;
    default:
      return AppendParsedInteger(text, out);
  }
  if (local) AppendLocalTime(*local, to, zone, out);
  return local.has_value();
}

CastResult CastFromText(const Column& values, const Type& to, const TimeZone& zone) {
  CastResult result;
  result.values = MapRows(values, to, [&](size_t row, Column& out) {
    if (AppendParsed(values.GetBytes(row), to, zone, out)) return;
    out.AppendNull();
    result.failures.push_back({static_cast<uint32_t>(row), values.GetBytes(row), &to});
  });
  return result;
}

CastResult CastNested(const ColumnPtr& values, const Type& from, const Type& to, const TimeZone& zone) {
  const bool is_list = values->layout() == Layout::kList;
  const uint32_t* const offsets = values->offsets();
  CastResult result{values};
  std::vector<ColumnPtr> children;
  std::vector<bool> failed(values->size());
  bool changed = false;
  for (size_t i = 0; i < values->child_count(); ++i) {
    CastResult child = CastColumn(values->SharedChild(i), from.child(i), to.child(i), zone);
    for (CastFailure failure : child.failures) {
      if (is_list) failure.row = std::upper_bound(offsets, offsets + values->size(), failure.row) - offsets - 1;
      failed[failure.row] = true;
      result.failures.push_back(failure);
    }
    changed |= child.values != values->SharedChild(i);
    children.push_back(std::move(child.values));
  }
  if (!changed) return result;

  result.values = MapRows(*values, to, [&](size_t row, Column& out) {
    if (failed[row]) return out.AppendNull();
    for (size_t i = 0; i < children.size(); ++i) {
      out.mutable_child(i).AppendRange(*children[i], is_list ? offsets[row] : row,
                                       is_list ? offsets[row + 1] : row + 1);
    }
    if (is_list) {
      out.FinishList();
    } else {
      out.FinishRow();
    }
  });
  return result;
}

}  // namespace

bool CanCast(const Type& from, const Type& to) {
  if (from.kind() == kNull || to.IsString()) return true;
  if (from.IsNested()) {
    return from.kind() == to.kind() &&
           std::equal(from.children().begin(), from.children().end(), to.children().begin(), to.children().end(),
                      [](const Field& a, const Field& b) { return CanCast(a.type, b.type); });
  }
  if (from.kind() == to.kind()) return true;
  if (from.IsString()) return IsNumberOrBoolean(to) || to.IsTemporal() || to.IsBinary();
  if (from.IsBinary()) return to.IsBinary();
  if (IsNumberOrBoolean(from)) return IsNumberOrBoolean(to) || (from.IsInteger() && to.IsInterval());
  return from.IsTemporal() && to.IsTemporal() && (from.IsTimestamp() || to.IsTimestamp());
}

CastResult CastColumn(const ColumnPtr& values, const Type& from, const Type& to, const TimeZone& zone) {
  if (from.Nullable() == to.Nullable()) return {values};
  if (from.kind() == kNull) {
    Column nulls(to);
    nulls.AppendNulls(values->size());
    return {Share(std::move(nulls))};
  }
  if (to.HasLength()) return {CastToBytes(values, from, to, zone)};
  if (from.IsString()) return CastFromText(*values, to, zone);
  if (from.IsNested()) return CastNested(values, from, to, zone);
  return {from.IsTemporal() ? CastTemporal(values, from, to, zone) : CastNumber(values, from, to)};
}

}  // namespace millrace::functions
