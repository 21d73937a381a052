#include <fmt/format.h>

#include "core/data/decimal.h"
#include "core/error.h"
#include "functions/binding.h"
#include "functions/casts/from_text.h"
#include "functions/patterns/date_parser.h"
#include "functions/scalars/scalars.h"

namespace millrace::functions {
namespace {

constexpr std::string_view kDefaultPattern = "yyyy-MM-dd HH:mm:ss";

struct NamedZone {
  explicit NamedZone(std::string_view name) {
    try {
      zone = TimeZone::Named(name);
    } catch (const Error&) {
      zone = std::nullopt;
    }
  }
  std::optional<TimeZone> zone;  // None for a name that is unknown.
};

struct LegacyZone {
  explicit LegacyZone(std::string_view name) : zone(LegacyTimeZone(name)) {}
  TimeZone zone;
};

// Unlike TimeZone::ToUtc, SimpleDateFormat takes a repeated local time for the later instant.
int64_t LegacyToUtc(const ParsedTime& time, const TimeZone& zone) {
  const int64_t local = time.local.seconds;
  if (time.offset) return local - *time.offset;
  const int64_t day_after = local + kSecondsPerDay;
  const int64_t later = local - (zone.ToLocal(day_after) - day_after);
  return zone.ToLocal(later) == local ? later : zone.ToUtc(local);
}

const DatePattern& DefaultPattern(const Call& call) {
  struct Default : LegacyDatePattern {
    Default() : LegacyDatePattern(kDefaultPattern) {}
  };
  return call.State<Default>();
}

void FormatLocal(Timestamp time, const ModernDatePattern& pattern, Buffer& out) { pattern.Format(time, {}, out); }

void FormatInstant(Instant time, const ModernDatePattern& pattern, const Call& call, Buffer& out) {
  pattern.Format(time, call.context.zone, out);
}

bool Reformat(std::string_view text, const LegacyDatePattern& pattern, const Call& call, Buffer& out) {
  const std::optional<ParsedTime> time = ParseWithPattern(DefaultPattern(call), text);
  if (time) pattern.Format(time->local, {}, out);
  return time.has_value();
}

void FromUnixTime(int64_t seconds, const LegacyDatePattern& pattern, const Call& call, Buffer& out) {
  // Flink counts milliseconds, which wrap around.
  pattern.Format(Timestamp::FromMillis(Timestamp{seconds, 0}.ToMillis()), call.context.zone, out);
}

int64_t UnixTimestamp(std::string_view text, const LegacyDatePattern& pattern, const Call& call) {
  const std::optional<ParsedTime> time = ParseWithPattern(pattern, text);
  return time ? Timestamp{LegacyToUtc(*time, call.context.zone), time->local.nanos}.ToMillis() / 1000 : INT64_MIN;
}

bool ConvertZone(std::string_view text, const LegacyZone& from, const LegacyZone& to, const Call& call, Buffer& out) {
  const std::optional<ParsedTime> time = ParseWithPattern(DefaultPattern(call), text);
  if (time) DefaultPattern(call).Format({LegacyToUtc(*time, from.zone), 0}, to.zone, out);
  return time.has_value();
}

std::optional<Date> ToDate(std::string_view text) {
  const std::optional<int32_t> days = ParseLenientDate(text);
  return days ? std::optional(Date{*days}) : std::nullopt;
}

std::optional<Date> ToDateWith(std::string_view text, const LegacyDatePattern& pattern) {
  const std::optional<ParsedTime> time = ParseWithPattern(pattern, text);
  return time ? std::optional(Date{Timestamp{LegacyToUtc(*time, {}), 0}.days()}) : std::nullopt;
}

std::optional<Timestamp> ToTimestamp(std::string_view text) {
  const std::optional<Timestamp> time = ParseLenientTimestamp(text);
  return time ? std::optional(time->Truncated(3)) : std::nullopt;
}

// A text that does not fit the pattern gets a second try in the default form.
std::optional<Timestamp> ToTimestampWith(std::string_view text, const ModernDatePattern& pattern) {
  const std::optional<ParsedTime> time = ParseWithPattern(pattern, text);
  return time ? time->local.Truncated(3) : ToTimestamp(text);
}

Instant TextToInstant(std::string_view text) {
  const std::optional<Timestamp> time = ToTimestamp(text);
  if (!time) ThrowBadValue(fmt::format("TO_TIMESTAMP_LTZ cannot read '{}'", Sample(text)), "pass a pattern as well");
  return {*time};
}

std::optional<Instant> TextToInstantIn(std::string_view text, const ModernDatePattern& pattern, const NamedZone& in) {
  const std::optional<Timestamp> time = ToTimestampWith(text, pattern);
  return time && in.zone ? std::optional(Instant{{in.zone->ToUtc(time->seconds), time->nanos}}) : std::nullopt;
}

// NULL outside the years 0 to 9999.
template <typename T>
std::optional<Instant> EpochToInstant(T count, int32_t precision) {
  constexpr int64_t kFirst = -62'167'219'200'000;
  constexpr int64_t kLast = 253'402'300'799'999;
  if (precision != 0 && precision != 3) {
    ThrowBadValue(fmt::format("TO_TIMESTAMP_LTZ cannot take the precision {}", precision),
                  "use 0 for seconds or 3 for milliseconds");
  }
  const int64_t unit = precision == 0 ? 1000 : 1;
  const int64_t first = kFirst / unit;
  const int64_t end = (kLast + 1) / unit;
  if (!(count >= first && count < end)) return std::nullopt;
  return Instant{Timestamp::FromMillis(static_cast<int64_t>(count * unit))};
}

std::optional<Instant> DecimalEpochToInstant(Decimal count, int32_t precision) {
  const Int128 whole = count.unscaled / kPowersOfTen[count.scale];  // Flink drops the fraction of a decimal.
  return EpochToInstant(FitsInt64(whole) ? static_cast<int64_t>(whole) : INT64_MAX, precision);
}

ExprPtr BindToInstant(const Function& function, Args args) {
  function.RequireCount(args, 1, 3);
  if (args[0]->type.kind() == TypeKind::kNull && args.size() > 1 && args[1]->type.IsString())
    args[0] = MakeNull(Type::String());
  if (args[0]->type.IsNumeric() && args.size() == 1) args.push_back(MakeInt(3));
  if (args[0]->type.IsString() && args.size() == 2) args.push_back(MakeString("UTC"));
  return BindWithPattern<ModernDatePattern, 1>(function, std::move(args));
}

ExprPtr BindWithDefaultPattern(const Function& function, Args args) {
  if (args.size() == 1) args.push_back(MakeString(kDefaultPattern));
  return BindWithPattern<LegacyDatePattern, 1>(function, std::move(args));
}

ExprPtr BindFormat(const Function& function, Args args) {
  const bool of_text = !args.empty() && args[0]->type.IsString();
  return (of_text ? BindWithPattern<LegacyDatePattern, 1> : BindWithPattern<ModernDatePattern, 1>)(function,
                                                                                                   std::move(args));
}

ExprPtr BindUnixTimestamp(const Function& function, Args args) {
  if (!args.empty()) return BindWithDefaultPattern(function, std::move(args));
  return MakeCall("EXTRACT", {MakeString("EPOCH"), MakeCall("CURRENT_ROW_TIMESTAMP", {})});
}

}  // namespace

void RegisterTimeText(Registry& r) {
  r.Add("DATE_FORMAT(timestamp, pattern)", "The time as text, by a pattern of Java's DateTimeFormatter.")
      .BindWith(BindFormat)
      .Scalar<&FormatLocal>()
      .Scalar<&FormatInstant>()
      .Scalar<&Reformat>()
      .AlwaysNullable();
  r.Add("TO_DATE(text[, pattern])", "A date, or NULL. The pattern is one of Java's SimpleDateFormat.")
      .BindWith(BindWithPattern<LegacyDatePattern, 1>)
      .Scalar<&ToDate>()
      .Scalar<&ToDateWith>();
  r.Add("TO_TIMESTAMP(text[, pattern])", "A TIMESTAMP(3), or NULL. A zone in the text is ignored.")
      .BindWith(BindWithPattern<ModernDatePattern, 1>)
      .Scalar<&ToTimestamp>()
      .Scalar<&ToTimestampWith>();
  r.Add("TO_TIMESTAMP_LTZ(number[, precision]), TO_TIMESTAMP_LTZ(text[, pattern[, zone]])",
        "An instant, from seconds (precision 0) or milliseconds (3) since 1970, or from a time in UTC or the zone.")
      .BindWith(BindToInstant)
      .Scalar<&EpochToInstant<int64_t>>()
      .Scalar<&EpochToInstant<double>>()
      .Scalar<&DecimalEpochToInstant>()
      .Scalar<&TextToInstant>()
      .Scalar<&TextToInstantIn>()
      .AlwaysNullable();
  r.Add("FROM_UNIXTIME(seconds[, pattern])", "Seconds since 1970 as text, in the session's zone.")
      .BindWith(BindWithDefaultPattern)
      .Scalar<&FromUnixTime>()
      .AlwaysNullable();
  r.Add("UNIX_TIMESTAMP([text[, pattern]])", "Seconds since 1970: now, or of a time in the session's zone.")
      .BindWith(BindUnixTimestamp)
      .Scalar<&UnixTimestamp>();
  r.Add("CONVERT_TZ(text, from_zone, to_zone)", "The same instant on the clocks of another zone.")
      .Scalar<&ConvertZone>();
}

}  // namespace millrace::functions
