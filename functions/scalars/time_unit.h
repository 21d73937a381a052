#pragma once

#include <fmt/format.h>

#include <algorithm>

#include "core/error.h"
#include "functions/scalars/scalars.h"

namespace millrace::functions {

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

inline constexpr PartInfo kParts[] = {{"MILLENNIUM", 12'000},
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

// The unit that an argument names. With `needs_length`, it must be one in which time can be counted.
inline Unit UnitOf(const Function& function, const Args& args, size_t index, bool needs_length) {
  const std::optional<std::string> name = index < args.size() ? ConstantString(args[index]) : std::nullopt;
  if (!name) function.Reject(args);
  const Unit unit(*name);
  if (needs_length && unit.length == 0) ThrowInvalid(fmt::format("{} cannot count in {}", function.name(), *name));
  return unit;
}

inline Timestamp OnClock(Instant time, const Call& call) {
  return {call.context.zone.ToLocal(time.seconds), time.nanos};
}

}  // namespace millrace::functions
