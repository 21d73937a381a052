#include "core/time/clock.h"

#include <algorithm>

#include "functions/binding.h"
#include "functions/scalars/scalars.h"

namespace millrace::functions {
namespace {

// One reading serves the whole batch.
ColumnPtr ConstantAt(int64_t epoch_millis, const Type& type) {
  Column out(type);
  AppendTimestamp(Timestamp::FromMillis(epoch_millis), out);
  return Share(std::move(out));
}

ColumnPtr RowTime(const Call& call) { return ConstantAt(WallTime::Now().millis(), call.type); }
ColumnPtr QueryTime(const Call& call) {
  return ConstantAt(call.context.query_start.value_or(WallTime::Now()).millis(), call.type);
}

ColumnPtr CurrentWatermark(const Call& call) {
  if (call.context.watermark == kNoWatermark) return ConstantNull(call.type);
  // The final watermark would overflow a timestamp.
  return ConstantAt(std::min(call.context.watermark.millis(), INT64_MAX / 1000), call.type);
}

ExprPtr BindInstant(const Function& function, Args args) {
  function.RequireCount(args, 0, 0);
  return function.MakeCall(Type::TimestampLtz(3), {});
}

ExprPtr BindCurrentTimestamp(const Function& function, Args args) {
  function.RequireCount(args, 0, 1);
  if (args.empty()) return BindInstant(function, {});
  const int64_t precision = ConstantInteger(args[0]).value_or(-1);
  if (precision < 0 || precision > 9) function.Reject(args, "the precision is a literal from 0 to 9");
  return MakeCast(BindInstant(function, {}), Type::TimestampLtz(static_cast<int32_t>(precision)));
}

template <TypeKind kKind>
ExprPtr BindLocalClock(const Function& function, Args args) {
  function.RequireCount(args, 0, kKind == TypeKind::kDate ? 0 : 1);
  const bool exact = kKind == TypeKind::kTimestamp || !args.empty();
  const ExprPtr now = MakeCall("CURRENT_TIMESTAMP", std::move(args));
  return MakeCast(now, Type(kKind, exact ? now->type.precision() : 0));
}

// Whether the argument is an event-time attribute is for the planner to check.
ExprPtr BindCurrentWatermark(const Function& function, Args args) {
  if (args.size() != 1 || !args[0]->type.IsTimestamp()) function.Reject(args);
  const Type type(args[0]->type.kind(), 3);
  return function.MakeCall(type, std::move(args));
}

}  // namespace

void RegisterClock(Registry& r) {
  using enum TypeKind;
  r.Section("Dates and times");
  r.Add("CURRENT_TIMESTAMP", "The time now. In batch mode, the time at which the query started.")
      .Also("NOW")
      .BindWith(BindCurrentTimestamp)
      .Vectorised(QueryTime)
      .Varies(Volatility::kClock);
  r.Add("LOCALTIMESTAMP", "CURRENT_TIMESTAMP on the session's clock.").BindWith(BindLocalClock<kTimestamp>);
  r.Add("CURRENT_DATE", "The date of LOCALTIMESTAMP.").BindWith(BindLocalClock<kDate>);
  r.Add("CURRENT_TIME", "The time of day of LOCALTIMESTAMP.").Also("LOCALTIME").BindWith(BindLocalClock<kTime>);
  r.Add("CURRENT_ROW_TIMESTAMP()", "The time now, in batch mode too.")
      .BindWith(BindInstant)
      .Vectorised(RowTime)
      .Varies(Volatility::kEachCall);
  r.Add("PROCTIME()", "The time now, as a processing-time attribute.")
      .BindWith(BindInstant)
      .Vectorised(RowTime)
      .Varies(Volatility::kEachCall);
  r.Add("CURRENT_WATERMARK(rowtime)", "The watermark of an event-time attribute, or NULL before the first.")
      .BindWith(BindCurrentWatermark)
      .Vectorised(CurrentWatermark)
      .Varies(Volatility::kEachCall)
      .AlwaysNullable();
}

}  // namespace millrace::functions
