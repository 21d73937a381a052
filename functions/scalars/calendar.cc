#include <fmt/core.h>

#include <algorithm>

#include "core/error.h"
#include "functions/binding.h"
#include "functions/patterns/date_pattern.h"
#include "functions/scalars/scalars.h"
#include "functions/scalars/wrapping.h"

namespace millrace::functions {
namespace {

enum class Part : uint8_t {
  kMillennium,
  kCentury,
  kDecade,
  kYear,
  kQuarter,
  kMonth,
  kWeek,
  kDay,
  kHour,
  kMinute,
  kSecond,
  kMillisecond,
  kMicrosecond,
  kNanosecond,
  kEpoch,
  kIsoYear,
  kDayOfYear,
  kDayOfWeek,
  kIsoDayOfWeek,
};

struct PartInfo {
  std::string_view name;
  int64_t length;  // In months up to kMonth, then in nanoseconds. 0 for a part that is no unit.
};

constexpr PartInfo kParts[] = {{"MILLENNIUM", 12'000},
                               {"CENTURY", 1200},
                               {"DECADE", 120},
                               {"YEAR", 12},
                               {"QUARTER", 3},
                               {"MONTH", 1},
                               {"WEEK", 7 * kSecondsPerDay* kNanosPerSecond},
                               {"DAY", kSecondsPerDay* kNanosPerSecond},
                               {"HOUR", 3600 * kNanosPerSecond},
                               {"MINUTE", 60 * kNanosPerSecond},
                               {"SECOND", kNanosPerSecond},
                               {"MILLISECOND", 1'000'000},
                               {"MICROSECOND", 1000},
                               {"NANOSECOND", 1},
                               {"EPOCH", 0},
                               {"ISOYEAR", 0},
                               {"DOY", 0},
                               {"DOW", 0},
                               {"ISODOW", 0}};

// A keyword such as HOUR.
struct Unit {
  explicit Unit(std::string_view name) {
    if (name.starts_with("SQL_TSI_")) name.remove_prefix(8);
    if (name == "FRAC_SECOND") name = "NANOSECOND";
    const auto found = std::find_if(std::begin(kParts), std::end(kParts), [&](auto& p) { return p.name == name; });
    if (found == std::end(kParts)) ThrowInvalid(fmt::format("{} is not a unit of time", Sample(name)));
    part = static_cast<Part>(found - kParts);
    length = found->length;
  }

  bool counts_months() const { return part <= Part::kMonth; }
  bool within_day() const { return part >= Part::kHour && part <= Part::kNanosecond; }

  Part part;
  int64_t length;
};

Timestamp OnClock(Instant time, const Call& call) { return {call.context.zone.ToLocal(time.seconds), time.nanos}; }

int64_t ExtractFromDays(Part part, int32_t days) {
  if (part == Part::kDayOfWeek) return DaysSinceSunday(days) + 1;
  if (part == Part::kIsoDayOfWeek) return IsoWeekday(days);
  if (part == Part::kDayOfYear) return DayOfYear(days);
  // An ISO week belongs to the year of its Thursday.
  if (part == Part::kWeek) return (DayOfYear(days + 4 - IsoWeekday(days)) + 6) / 7;
  if (part == Part::kIsoYear) return CivilFromDays(days + 4 - IsoWeekday(days)).year;
  const CivilDate date = CivilFromDays(days);
  if (part == Part::kDay) return date.day;
  if (part == Part::kMonth) return date.month;
  if (part == Part::kQuarter) return (date.month + 2) / 3;
  if (part == Part::kYear) return date.year;
  if (part == Part::kDecade) return date.year / 10;
  return part == Part::kCentury ? (date.year + 99) / 100 : (date.year + 999) / 1000;
}

int64_t Extract(const Unit& unit, Timestamp time) {
  switch (unit.part) {
    case Part::kHour:
      return time.second_of_day() / 3600;
    case Part::kMinute:
      return time.second_of_day() / 60 % 60;
    case Part::kSecond:
      return time.second_of_day() % 60;
    case Part::kMillisecond:
    case Part::kMicrosecond:
    case Part::kNanosecond:
      return time.nanos / unit.length;
    case Part::kEpoch:
      return time.seconds;
    default:
      return ExtractFromDays(unit.part, time.days());
  }
}

int64_t ExtractFromInstant(const Unit& unit, Instant time, const Call& call) {
  return unit.part == Part::kEpoch ? time.seconds : Extract(unit, OnClock(time, call));
}
int64_t ExtractFromDate(const Unit& unit, Date date) { return Extract(unit, Timestamp::FromDays(date.days)); }
int64_t ExtractFromTime(const Unit& unit, TimeOfDay time) { return Extract(unit, Timestamp::FromMillis(time.millis)); }

int64_t ExtractFromMonths(const Unit& unit, Months months) {
  if (unit.part == Part::kQuarter) return (months.count % 12 - 1) / 3 + 1;
  return unit.part == Part::kMonth ? months.count % 12 : months.count / unit.length;
}

int64_t ExtractFromDuration(const Unit& unit, Duration length) {
  if (unit.part == Part::kEpoch) return length.millis / 1000;
  if (!unit.within_day()) return length.millis / (unit.length / 1'000'000);
  const int64_t within_day = length.millis % kMillisPerDay;
  return (within_day < 0 ? -1 : 1) * Extract(unit, Timestamp::FromMillis(std::abs(within_day)));
}

Timestamp Advance(const Unit& unit, int64_t count, Timestamp time) {
  if (!unit.counts_months()) return Timestamp::FromNanos(time.ToNanos() + Int128{count} * unit.length);
  const int32_t days = AddMonths(time.days(), static_cast<int32_t>(WrappingMultiply(count, unit.length)));
  return {days * kSecondsPerDay + time.second_of_day(), time.nanos};
}

Timestamp Floor(Timestamp time, const Unit& unit) {
  if (unit.part == Part::kWeek) return Timestamp::FromDays(time.days() - DaysSinceSunday(time.days()));
  if (unit.counts_months()) {
    // Centuries and millennia start in a year that ends in 1.
    const CivilDate date = CivilFromDays(time.days());
    const int64_t months = (int64_t{date.year} - (unit.part <= Part::kCentury)) * 12 + date.month - 1;
    return Timestamp::FromDays(AddMonths(time.days() - date.day + 1, -FloorMod(months, unit.length)));
  }
  if (unit.length < kNanosPerSecond) return {time.seconds, static_cast<int32_t>(time.nanos - time.nanos % unit.length)};
  return {time.seconds - FloorMod(time.seconds, unit.length / kNanosPerSecond), 0};
}

template <bool kUp>
Timestamp Round(Timestamp time, const Unit& unit) {
  const Timestamp floor = Floor(time, unit);
  return kUp && floor != time ? Advance(unit, 1, floor) : floor;
}

template <bool kUp>
Instant RoundInstant(Instant time, const Unit& unit, const Call& call) {
  const Timestamp local = OnClock(time, call);
  const Timestamp rounded = Round<kUp>(local, unit);
  // Within a day the offset is kept, so that a repeated hour stays apart from its twin.
  return {
      {unit.within_day() ? rounded.seconds - (local.seconds - time.seconds) : call.context.zone.ToUtc(rounded.seconds),
       rounded.nanos}};
}
template <bool kUp>
Date RoundDate(Date date, const Unit& unit) {
  return {Round<kUp>(Timestamp::FromDays(date.days), unit).days()};
}
template <bool kUp>
TimeOfDay RoundTime(TimeOfDay time, const Unit& unit) {
  return {Round<kUp>(Timestamp::FromMillis(time.millis), unit).milli_of_day()};
}

Instant AdvanceInstant(const Unit& unit, int64_t count, Instant time) { return {Advance(unit, count, time)}; }
Date AdvanceDate(const Unit& unit, int64_t count, Date date) {
  return {Advance(unit, count, Timestamp::FromDays(date.days)).days()};
}
TimeOfDay AdvanceTime(const Unit& unit, int64_t count, TimeOfDay time) {
  return {Advance(unit, count, Timestamp::FromMillis(time.millis)).milli_of_day()};
}

// The most months that can be added to `from` without passing `to`.
int64_t MonthsBetween(Timestamp from, Timestamp to) {
  if (to < from) return -MonthsBetween(to, from);
  const CivilDate start = CivilFromDays(from.days());
  const CivilDate end = CivilFromDays(to.days());
  const int64_t months = (int64_t{end.year} - start.year) * 12 + end.month - start.month;
  const Timestamp reached{AddMonths(from.days(), months) * kSecondsPerDay + from.second_of_day(), from.nanos};
  return months - (reached > to);
}

template <typename T>
int32_t Difference(const Unit& unit, T from, T to) {
  if (unit.counts_months()) return static_cast<int32_t>(MonthsBetween(from, to) / unit.length);
  return static_cast<int32_t>((to.ToNanos() - from.ToNanos()) / unit.length);
}

Unit UnitOf(const Function& function, const Args& args, size_t index, bool needs_length) {
  const std::optional<std::string> name = index < args.size() ? ConstantString(args[index]) : std::nullopt;
  if (!name) function.Reject(args);
  const Unit unit(*name);
  if (needs_length && unit.length == 0) ThrowInvalid(fmt::format("{} cannot count in {}", function.name(), *name));
  return unit;
}

ExprPtr BindExtract(const Function& function, Args args) {
  function.RequireCount(args, 2, 2);
  const Unit unit = UnitOf(function, args, 0, false);
  const TypeKind kind = args[1]->type.kind();
  const bool fits = kind == TypeKind::kTime                ? unit.within_day() || unit.part == Part::kEpoch
                    : kind == TypeKind::kIntervalYearMonth ? unit.counts_months()
                    : kind == TypeKind::kIntervalDayTime   ? !unit.counts_months() && unit.part <= Part::kEpoch
                                                           : true;
  if (!fits) {
    ThrowInvalid(
        fmt::format("cannot EXTRACT {} from {}", *ConstantString(args[0]), args[1]->type.Nullable().ToString()));
  }
  return function.Resolve(std::move(args));
}

template <Part kPart>
ExprPtr BindPart(const Function& function, Args args) {
  if (args.size() != 1 || args[0]->type.kind() < TypeKind::kDate || args[0]->type.IsNested()) function.Reject(args);
  return MakeCall("EXTRACT", {MakeString(kParts[static_cast<size_t>(kPart)].name), args[0]});
}

ExprPtr BindRounding(const Function& function, Args args) {
  UnitOf(function, args, 1, true);
  return function.Resolve(std::move(args));
}

ExprPtr BindAdd(const Function& function, Args args) {
  function.RequireCount(args, 3, 3);
  const Unit unit = UnitOf(function, args, 0, true);
  const Type& type = args[2]->type;
  const int32_t precision = unit.part == Part::kMillisecond ? 3 : unit.part == Part::kMicrosecond ? 6 : 0;
  if (unit.within_day() && type.kind() == TypeKind::kDate) args[2] = MakeCast(args[2], Type::Timestamp(precision));
  if (const Type time = args[2]->type; time.IsTimestamp() && time.precision() < precision) {
    args[2] = MakeCast(args[2], Type(time.kind(), precision));
  }
  return function.Resolve(std::move(args));
}

ExprPtr BindDifference(const Function& function, Args args) {
  function.RequireCount(args, 3, 3);
  UnitOf(function, args, 0, true);
  const bool instants =
      args[1]->type.kind() == TypeKind::kTimestampLtz && args[2]->type.kind() == TypeKind::kTimestampLtz;
  for (const size_t i : {1, 2}) {
    const Type type = args[i]->type;
    const bool temporal = type.kind() >= TypeKind::kDate && type.kind() <= TypeKind::kTimestampLtz;
    if (temporal && !instants) args[i] = MakeCast(args[i], Type::Timestamp(type.precision()));
  }
  return function.Resolve(std::move(args));
}

// The end of a period may be given as its length, and may come before its start.
ExprPtr BindOverlaps(const Function& function, Args args) {
  const auto is_period = [](const ExprPtr& arg) { return IsCallOf(*arg, "ROW") && arg->args.size() == 2; };
  if (args.size() != 2 || !is_period(args[0]) || !is_period(args[1])) function.Reject(args);
  args = {args[0]->args[0], args[0]->args[1], args[1]->args[0], args[1]->args[1]};
  for (const size_t start : {0, 2}) {
    const TypeKind kind = args[start]->type.kind();
    if (kind < TypeKind::kDate || kind > TypeKind::kTimestampLtz) function.Reject(args);
    const ExprPtr a = args[start];
    const ExprPtr b = args[start + 1]->type.IsInterval() ? MakeCall("+", {a, args[start + 1]}) : args[start + 1];
    const ExprPtr in_order = MakeCall("<=", {a, b});
    args[start] = MakeCall("CASE", {in_order, a, b});
    args[start + 1] = MakeCall("CASE", {in_order, b, a});
  }
  return MakeCall("AND", {MakeCall(">=", {args[1], args[2]}), MakeCall(">=", {args[3], args[0]})});
}

Type LastArgumentType(const Args& args) { return args.back()->type; }

template <bool kUp>
void AddRounding(Function& function) {
  function.BindWith(BindRounding)
      .Scalar<&Round<kUp>>(FirstArgumentType)
      .template Scalar<&RoundInstant<kUp>>(FirstArgumentType)
      .template Scalar<&RoundDate<kUp>>()
      .template Scalar<&RoundTime<kUp>>(FirstArgumentType);
}

}  // namespace

void RegisterCalendar(Registry& r) {
  r.Add("EXTRACT(unit FROM time)",
        "A field of a time or an interval: MILLENNIUM to NANOSECOND, EPOCH, DOY, DOW, ISODOW or ISOYEAR.")
      .BindWith(BindExtract)
      .Scalar<&Extract>()
      .Scalar<&ExtractFromInstant>()
      .Scalar<&ExtractFromDate>()
      .Scalar<&ExtractFromTime>()
      .Scalar<&ExtractFromMonths>()
      .Scalar<&ExtractFromDuration>();
  r.Add("YEAR(time)", "The year.").BindWith(BindPart<Part::kYear>);
  r.Add("QUARTER(time)", "The quarter, from 1 to 4.").BindWith(BindPart<Part::kQuarter>);
  r.Add("MONTH(time)", "The month, from 1 to 12.").BindWith(BindPart<Part::kMonth>);
  r.Add("WEEK(time)", "The ISO week, from 1 to 53.").BindWith(BindPart<Part::kWeek>);
  r.Add("DAYOFYEAR(time)", "The day, from 1 to 366.").BindWith(BindPart<Part::kDayOfYear>);
  r.Add("DAYOFMONTH(time)", "The day, from 1 to 31.").BindWith(BindPart<Part::kDay>);
  r.Add("DAYOFWEEK(time)", "The day, from 1 for Sunday to 7.").BindWith(BindPart<Part::kDayOfWeek>);
  r.Add("HOUR(time)", "The hour, from 0 to 23.").BindWith(BindPart<Part::kHour>);
  r.Add("MINUTE(time)", "The minute, from 0 to 59.").BindWith(BindPart<Part::kMinute>);
  r.Add("SECOND(time)", "The second, from 0 to 59.").BindWith(BindPart<Part::kSecond>);
  AddRounding<false>(r.Add("FLOOR TO", "FLOOR(time TO unit)", "The start of the unit. A week starts on Sunday."));
  AddRounding<true>(r.Add("CEIL TO", "CEIL(time TO unit)", "The first start of a unit at or after the time."));
  r.Add("TIMESTAMPADD(unit, count, time)", "The time, moved by a number of units.")
      .BindWith(BindAdd)
      .Scalar<&Advance>(LastArgumentType)
      .Scalar<&AdvanceInstant>(LastArgumentType)
      .Scalar<&AdvanceDate>()
      .Scalar<&AdvanceTime>(LastArgumentType);
  r.Add("TIMESTAMPDIFF(unit, from, to)", "The number of whole units between two times.")
      .BindWith(BindDifference)
      .Scalar<&Difference<Timestamp>>()
      .Scalar<&Difference<Instant>>();
  r.Add("OVERLAPS", "(start, end) OVERLAPS (start, end)", "Whether two periods meet. An end may be an interval.")
      .BindWith(BindOverlaps);
}

}  // namespace millrace::functions
