#include <re2/re2.h>

#include <bit>

#include "connectors/iceberg/spec/partitioning.h"
#include "connectors/iceberg/spec/values.h"
#include "core/text/utf8.h"
#include "core/time/datetime.h"

namespace millrace::connectors::iceberg {
namespace {

using TransformKind = Transform::Kind;

constexpr int64_t kSecondsPerHour = 3600;

// The 32-bit MurmurHash3 with a seed of 0, which the specification prescribes.
uint32_t Murmur3(std::string_view bytes) {
  const auto scrambled = [](std::string_view piece) {
    uint32_t word = 0;
    CopyBytes(piece, reinterpret_cast<char*>(&word));
    return std::rotl(word * 0xCC9E2D51, 15) * 0x1B873593;
  };
  uint32_t hash = 0;
  std::string_view rest = bytes;
  for (; rest.size() >= 4; rest.remove_prefix(4))
    hash = std::rotl(hash ^ scrambled(rest.substr(0, 4)), 13) * 5 + 0xE6546B64;
  hash ^= scrambled(rest) ^ static_cast<uint32_t>(bytes.size());
  hash = (hash ^ hash >> 16) * 0x85EBCA6B;
  hash = (hash ^ hash >> 13) * 0xC2B2AE35;
  return hash ^ hash >> 16;
}

// Whatever is a count is hashed as a long, and a timestamp in microseconds.
int32_t BucketOf(const Column& source, size_t row, int32_t buckets, Buffer& scratch) {
  const size_t begin = scratch.size();
  if (source.type().IsTimestamp()) {
    scratch.AppendFixed(GetTimestamp(source, row).ToMicros());
  } else if (source.layout() == Layout::kInt32 && source.type().kind() != TypeKind::kTime) {
    scratch.AppendFixed(int64_t{source.Get<int32_t>(row)});
  } else {
    AppendValueBytes(source, row, scratch);
  }
  const uint32_t hash = Murmur3(scratch.view().substr(begin));
  scratch.Resize(begin);
  return static_cast<int32_t>(hash & INT32_MAX) % buckets;
}

void AppendTruncated(const Column& source, size_t row, int32_t width, Buffer& out) {
  if (source.type().IsString()) return out.Append(utf8::Prefix(source.GetBytes(row), width));
  if (source.type().IsBinary()) return out.Append(source.GetBytes(row).substr(0, width));
  const auto floored = [&](Int128 value) { return value - (value % width + width) % width; };
  if (source.layout() == Layout::kInt128) return AppendDecimalBytes(floored(source.Get<Int128>(row)), out);
  if (source.layout() == Layout::kInt64)
    return out.AppendFixed(static_cast<int64_t>(floored(source.Get<int64_t>(row))));
  out.AppendFixed(static_cast<int32_t>(floored(source.Get<int32_t>(row))));
}

// Each counts from 1970.
int32_t UnitsOf(Timestamp time, TransformKind unit) {
  if (unit == TransformKind::kHour) return static_cast<int32_t>(FloorDiv(time.seconds, kSecondsPerHour));
  if (unit == TransformKind::kDay) return time.days();
  const CivilDate date = CivilFromDays(time.days());
  return unit == TransformKind::kYear ? date.year - 1970 : (date.year - 1970) * 12 + date.month - 1;
}

int64_t FirstSecondOf(int64_t units, TransformKind unit) {
  if (unit == TransformKind::kHour) return units * kSecondsPerHour;
  if (unit == TransformKind::kDay) return units * kSecondsPerDay;
  return AddMonths(0, unit == TransformKind::kYear ? 12 * units : units) * kSecondsPerDay;
}

}  // namespace

Transform Transform::Parse(const std::string& text) {
  constexpr std::string_view kNames[] = {"identity", "bucket", "truncate", "year", "month", "day", "hour", "void"};
  static const RE2 kWithWidth(R"((bucket|truncate)\[([1-9]\d*)\])");
  Transform transform{.text = text};
  std::string name;
  if (!RE2::FullMatch(text, kWithWidth, &name, &transform.width))
    name = text == "bucket" || text == "truncate" ? "" : text;
  transform.kind = static_cast<Kind>(std::ranges::find(kNames, name) - std::begin(kNames));
  return transform;
}

bool Transform::Takes(const Type& source) const {
  if (source.IsNested() || source.kind() == TypeKind::kNull || kind == Kind::kUnknown) return kind == Kind::kVoid;
  if (kind == Kind::kIdentity || kind == Kind::kVoid) return true;
  if (source.IsFloating() || source.kind() == TypeKind::kBoolean) return false;
  if (kind == Kind::kBucket) return true;
  if (kind == Kind::kTruncate) return !source.IsTemporal() && source.kind() != TypeKind::kBinary;
  return source.IsTimestamp() || (source.kind() == TypeKind::kDate && kind != Kind::kHour);
}

Type Transform::ResultType(const Type& source) const {
  if (kind == Kind::kIdentity || kind == Kind::kTruncate || kind == Kind::kVoid) return source;
  return kind == Kind::kDay ? Type::Date() : Type::Int();
}

void Transform::Apply(const Column& source, size_t row, Buffer& out) const {
  if (kind == Kind::kIdentity) return AppendValueBytes(source, row, out);
  if (kind == Kind::kBucket) return out.AppendFixed(BucketOf(source, row, width, out));
  if (kind == Kind::kTruncate) return AppendTruncated(source, row, width, out);
  const bool is_date = source.type().kind() == TypeKind::kDate;
  out.AppendFixed(UnitsOf(is_date ? Timestamp::FromDays(source.Get<int32_t>(row)) : GetTimestamp(source, row), kind));
}

// Before 1970, old writers have put a time into the partition after its own.
std::optional<Column> Transform::SourceRange(std::string_view least, std::string_view greatest,
                                             const Type& source) const {
  constexpr int64_t kMostUnits = 100'000;
  Column range(source);
  if (kind == Kind::kIdentity)
    return ParseValueBytes(least, range) && ParseValueBytes(greatest, range) ? std::optional(std::move(range))
                                                                             : std::nullopt;
  const std::optional<int64_t> first = IntegerIn(least);
  const std::optional<int64_t> last = IntegerIn(greatest);
  if (kind < Kind::kYear || kind > Kind::kHour || !Takes(source) || !first || !last) return std::nullopt;
  if (*first <= 0 || *last < *first || *last > (kind == Kind::kHour ? 100 * kMostUnits : kMostUnits))
    return std::nullopt;
  for (const Timestamp time :
       {Timestamp{FirstSecondOf(*first, kind), 0}, Timestamp{FirstSecondOf(*last + 1, kind) - 1, 999'999'999}}) {
    if (source.IsTimestamp()) {
      AppendTimestamp(time, range);
    } else {
      range.Append<int32_t>(time.days());
    }
  }
  return range;
}

}  // namespace millrace::connectors::iceberg
