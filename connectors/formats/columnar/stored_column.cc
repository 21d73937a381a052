#include "connectors/formats/columnar/stored_column.h"

#include <absl/strings/match.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/data/decimal.h"
#include "core/error.h"
#include "core/text/utf8.h"

namespace millrace::connectors::columnar {
namespace {

// The years 0 to 9999, with a day to spare for a time zone.
constexpr int64_t kFirstDay = -719'529;
constexpr int64_t kLastDay = 2'932'897;

bool IsExact(const Type& type) { return type.IsInteger() || type.kind() == TypeKind::kDecimal; }

// Says nothing of the children. Whether a number fits is decided for each value.
bool CanRead(const Type& stored, const Type& wanted) {
  using enum TypeKind;
  if (wanted.IsInteger()) return stored.IsFloating() || (IsExact(stored) && stored.scale() == 0);
  if (wanted.HasLength()) return stored.HasLength();
  if (wanted.IsTimestamp()) return stored.IsTimestamp();
  switch (wanted.kind()) {
    case kDecimal:
      return IsExact(stored);
    case kFloat:
    case kDouble:
      return stored.IsNumeric();
    case kDate:
    case kTime:
      return stored.kind() == wanted.kind() || stored.kind() == kInt;
    case kMultiset:
      return stored.kind() == kMap;
    default:
      return stored.kind() == wanted.kind();
  }
}

const StoredColumn* FindStored(const StoredColumn& row, const std::string& name, std::span<const Field> fields) {
  const auto exact = std::ranges::find(row.children, name, &StoredColumn::name);
  if (exact != row.children.end()) return &*exact;
  const auto similar = std::ranges::find_if(row.children, [&](const StoredColumn& child) {
    return absl::EqualsIgnoreCase(child.name, name) && std::ranges::count(fields, child.name, &Field::name) == 0;
  });
  return similar != row.children.end() ? &*similar : nullptr;
}

ColumnMatch Match(const StoredColumn* stored, const Type& wanted, const std::string& name) {
  ColumnMatch match{.name = name, .type = wanted, .stored = stored};
  if (stored == nullptr || (stored->type && stored->type->kind() == TypeKind::kNull)) return match;
  if (!stored->type || !CanRead(*stored->type, wanted)) {
    throw Error(
        Fault::kData,
        fmt::format("column {} is {} in the table, but {} in the file", QuoteIdentifier(name),
                    wanted.Nullable().ToString(), stored->type ? stored->type->ToString() : "of a type that SQL lacks"),
        "`millrace infer` prints a table that fits the file");
  }
  const std::span<const Field> parts = wanted.children();
  if (wanted.kind() == TypeKind::kRow) {
    for (const Field& field : parts) {
      match.children.push_back(Match(FindStored(*stored, field.name, parts), field.type, name + "." + field.name));
    }
    return match;
  }
  for (size_t i = 0; i < parts.size(); ++i) match.children.push_back(Match(&stored->children[i], parts[i].type, name));
  return match;
}

[[noreturn]] void ThrowOutOfRange(const ColumnMatch& column, std::string_view value) {
  throw Error(Fault::kData, fmt::format("column {} of type {} cannot hold the stored value {}",
                                        QuoteIdentifier(column.name), column.type.Nullable().ToString(), value));
}

[[noreturn]] void ThrowOutOfRange(const ColumnMatch& column, Int128 value, int scale) {
  Buffer text;
  AppendDecimal(value, scale, text);
  ThrowOutOfRange(column, text.view());
}

}  // namespace

void CheckNesting(size_t depth) {
  if (depth <= kDeepestNesting) return;
  throw Error(Fault::kData, fmt::format("the file's columns are nested more than {} levels deep", kDeepestNesting));
}

StoredColumn StoredColumn::Nested(std::string name, uint32_t id, TypeKind kind, std::vector<StoredColumn> children) {
  std::vector<Field> fields;
  for (const StoredColumn& child : children) {
    if (child.type) fields.push_back({child.name, *child.type});
  }
  StoredColumn column{.name = std::move(name), .id = id, .children = std::move(children)};
  if (kind == TypeKind::kRow && !fields.empty()) column.type = Type::Row(fields);
  if (kind == TypeKind::kArray && fields.size() == 1) column.type = Type::Array(fields[0].type);
  if (kind == TypeKind::kMap && fields.size() == 2) column.type = Type::Map(fields[0].type, fields[1].type);
  return column;
}

std::vector<ColumnMatch> MatchFields(const StoredColumn& row, std::span<const Field> fields) {
  std::vector<ColumnMatch> matches;
  for (const Field& field : fields)
    matches.push_back(Match(FindStored(row, field.name, fields), field.type, field.name));
  return matches;
}

void ColumnMatch::AppendNumber(Int128 value, Column& out) const {
  const int scale = IsExact(*stored->type) ? stored->type->scale() : 0;
  const auto require = [&](bool fits) {
    if (!fits) ThrowOutOfRange(*this, value, scale);
  };
  switch (type.kind()) {
    case TypeKind::kBoolean:
      return out.Append<uint8_t>(value != 0);
    case TypeKind::kFloat:
    case TypeKind::kDouble:
      return AppendFloating(DecimalToDouble(value, scale), out);
    case TypeKind::kDecimal: {
      const std::optional<Int128> rescaled = RescaleDecimal(value, scale, type.precision(), type.scale());
      require(rescaled.has_value());
      return out.Append<Int128>(*rescaled);
    }
    case TypeKind::kDate:
      require(value > kFirstDay && value < kLastDay);
      break;
    case TypeKind::kTime:
      require(value >= 0 && value < kMillisPerDay);
      break;
    default:
      break;
  }
  VisitFixedWidth(out.layout(), [&]<typename T>(T) {
    if constexpr (std::is_integral_v<T>) {
      require(static_cast<T>(value) == value);
      out.Append<T>(static_cast<T>(value));
    }
  });
}

void ColumnMatch::AppendBytes(std::string_view value, Column& out) const {
  if (!type.IsString()) return out.AppendBytes(value);
  utf8::AppendRepaired(value, out.mutable_data());
  out.FinishBytes();
}

void ColumnMatch::AppendFloating(double value, Column& out) const {
  if (type.kind() == TypeKind::kDouble) return out.Append<double>(value);
  const bool is_float = type.kind() == TypeKind::kFloat;
  // pandas stores integers as doubles once one of them is NULL.
  const bool fits = is_float ? std::isinf(static_cast<float>(value)) == std::isinf(value)
                             : value == std::trunc(value) && std::abs(value) <= 0x1p63;
  if (!fits) ThrowOutOfRange(*this, fmt::to_string(value));
  if (is_float) return out.Append<float>(static_cast<float>(value));
  AppendNumber(static_cast<Int128>(value), out);
}

void ColumnMatch::AppendTime(Timestamp value, Column& out) const {
  const int64_t day = FloorDiv(value.seconds, kSecondsPerDay);
  if (day < kFirstDay || day > kLastDay || value.nanos < 0 || value.nanos >= kNanosPerSecond) {
    ThrowOutOfRange(*this, value.ToNanos(), 9);
  }
  AppendTimestamp(value.Truncated(type.precision()), out);
}

}  // namespace millrace::connectors::columnar
