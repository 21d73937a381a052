#include <algorithm>

#include "functions/patterns/date_pattern.h"
#include "functions/scalars/time_unit.h"
#include "functions/scalars/wrapping.h"

namespace millrace::functions {
namespace {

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

Months MonthsSince(Timestamp to, Timestamp from, Months /*type*/) {
  return {static_cast<int32_t>(MonthsBetween(from, to))};
}
Duration DurationSince(Timestamp to, Timestamp from, Duration /*type*/) {
  return {WrappingSubtract(to.ToMillis(), from.ToMillis())};
}
Duration DurationSinceInstant(Instant to, Instant from, Duration type) { return DurationSince(to, from, type); }

ExprPtr BindTimeRounding(const Function& function, Args args) {
  UnitOf(function, args, 1, true);
  return function.Resolve(std::move(args));
}

ExprPtr BindAdd(const Function& function, Args args) {
  function.RequireCount(args, 3, 3);
  const Unit unit = UnitOf(function, args, 0, true);
  const Type& type = args[2]->type;
  const int32_t precision = unit.part == Part::kMillisecond ? 3 : unit.part == Part::kMicrosecond ? 6 : 0;
  if (unit.within_day() && type.kind() == TypeKind::kDate) args[2] = MakeCast(args[2], Type::Timestamp(6));
  if (const Type time = args[2]->type; time.IsTimestamp() && time.precision() < precision) {
    args[2] = MakeCast(args[2], Type(time.kind(), precision));
  }
  return function.Resolve(std::move(args));
}

// Two instants stay as they are, if they may. Any other pair of times becomes TIMESTAMPs.
void MakeSubtractable(std::span<ExprPtr> pair, bool keeps_instants) {
  const auto is_instant = [](const ExprPtr& arg) { return arg->type.kind() == TypeKind::kTimestampLtz; };
  if (keeps_instants && std::all_of(pair.begin(), pair.end(), is_instant)) return;
  for (ExprPtr& arg : pair) {
    if (arg->type.IsTemporal()) arg = MakeCast(arg, Type::Timestamp(arg->type.precision()));
  }
}

ExprPtr BindDifference(const Function& function, Args args) {
  function.RequireCount(args, 3, 3);
  UnitOf(function, args, 0, true);
  MakeSubtractable(std::span(args).subspan(1), true);
  return function.Resolve(std::move(args));
}

ExprPtr BindIntervalBetween(const Function& function, Args args) {
  function.RequireCount(args, 3, 3);
  MakeSubtractable(std::span(args).first(2), args[2]->type.kind() == TypeKind::kIntervalDayTime);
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
  function.BindWith(BindTimeRounding)
      .Scalar<&Round<kUp>>(FirstArgumentType)
      .template Scalar<&RoundInstant<kUp>>(FirstArgumentType)
      .template Scalar<&RoundDate<kUp>>()
      .template Scalar<&RoundTime<kUp>>(FirstArgumentType);
}

}  // namespace

void RegisterCalendar(Registry& r) {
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
  r.Add("TIME DIFFERENCE", "(to - from) unit [TO unit]",
        "The interval between two times, in months or in milliseconds.")
      .BindWith(BindIntervalBetween)
      .Scalar<&MonthsSince>()
      .Scalar<&DurationSince>()
      .Scalar<&DurationSinceInstant>();
  r.Add("OVERLAPS", "(start, end) OVERLAPS (start, end)", "Whether two periods meet. An end may be an interval.")
      .BindWith(BindOverlaps);
}

}  // namespace millrace::functions
