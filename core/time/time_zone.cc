#include "core/time/time_zone.h"

#include <absl/time/time.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <optional>

#include "core/error.h"
#include "core/text/number_text.h"
#include "core/time/datetime.h"

namespace millrace {
namespace {

// Java's spelling of a fixed offset: "+08:00", "GMT+8", "UTC-05:30".
std::optional<int32_t> ParseFixedOffset(std::string_view name) {
  if (name.starts_with("GMT") || name.starts_with("UTC")) name.remove_prefix(3);
  if (name.empty()) return 0;
  std::string padded(name);
  if (name.size() >= 2 && IsDigit(name[1]) && (name.size() == 2 || name[2] == ':')) padded.insert(1, "0");
  name = padded;
  const std::optional<int32_t> offset = ConsumeUtcOffset(name);
  return name.empty() ? offset : std::nullopt;
}

// Abseil would take anything else for the path of a file.
bool IsRegionName(std::string_view name) {
  return !name.empty() && name[0] != '/' && std::all_of(name.begin(), name.end(), [](char c) {
    return IsDigit(c) || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '/' || c == '_' || c == '-' || c == '+';
  });
}

// The name of the machine's zone, or "" if it has none.
std::string MachineZoneName() {
  std::string name;
  if (const char* variable = std::getenv("TZ")) {
    name = variable[0] == ':' ? variable + 1 : variable;
  } else {
    char target[512];
    name.assign(target, std::max<ssize_t>(readlink("/etc/localtime", target, sizeof target), 0));
  }
  constexpr std::string_view kFolder = "zoneinfo/";
  if (const size_t folder = name.rfind(kFolder); folder != std::string::npos) name.erase(0, folder + kFolder.size());
  return name;
}

bool IsAlwaysUtc(const absl::TimeZone& zone) {
  absl::TimeZone::CivilTransition transition;
  return zone.At(absl::UnixEpoch()).offset == 0 && !zone.NextTransition(absl::InfinitePast(), &transition);
}

}  // namespace

struct TimeZone::Rules {
  Rules(std::string name, absl::TimeZone zone) : name(std::move(name)), zone(zone) {}

  int32_t OffsetAt(int64_t utc_seconds) const { return zone.At(absl::FromUnixSeconds(utc_seconds)).offset; }

  // The offset that holds from the day before to the day after, if one does. It then converts the day both ways.
  std::optional<int32_t> SteadyOffset(int64_t seconds) const {
    constexpr uint32_t kUnsteady = 0x8000'0000;
    const int64_t day = FloorDiv(seconds, kSecondsPerDay);
    if (day <= INT32_MIN || day > INT32_MAX) return std::nullopt;
    const uint64_t tag = static_cast<uint64_t>(day - INT32_MIN);  // Never zero, which an empty slot holds.
    std::atomic<uint64_t>& slot = days[tag % std::size(days)];
    uint64_t entry = slot.load(std::memory_order_relaxed);
    if (entry >> 32 != tag) [[unlikely]] {
      const int32_t offset = OffsetAt((day - 1) * kSecondsPerDay);
      bool steady = true;
      for (int64_t next = day; next <= day + 2; ++next) steady &= OffsetAt(next * kSecondsPerDay) == offset;
      entry = tag << 32 | (steady ? static_cast<uint32_t>(offset) : kUnsteady);
      slot.store(entry, std::memory_order_relaxed);
    }
    if (static_cast<uint32_t>(entry) == kUnsteady) return std::nullopt;
    return static_cast<int32_t>(entry);
  }

  std::string name;
  absl::TimeZone zone;
  // A day in the upper half of each, and its offset in the lower.
  mutable std::atomic<uint64_t> days[1024] = {};
};

TimeZone TimeZone::Named(std::string_view name) {
  absl::TimeZone zone;
  std::string portable_name(name);
  if (name == "default") {
    portable_name = MachineZoneName();
    if (!IsRegionName(portable_name) || !absl::LoadTimeZone(portable_name, &zone)) {
      portable_name = name;
      zone = absl::LocalTimeZone();
    }
  } else if (const std::optional<int32_t> offset = name.empty() ? std::nullopt : ParseFixedOffset(name)) {
    zone = absl::FixedTimeZone(*offset);
  } else if (!IsRegionName(name) || !absl::LoadTimeZone(portable_name, &zone)) {
    throw Error(Fault::kQuery, fmt::format("unknown time zone '{}'", Sample(name)),
                "use a name such as 'Europe/Berlin' or 'UTC', or an offset such as 'GMT+08:00'");
  }
  TimeZone result;
  if (!IsAlwaysUtc(zone)) result.rules_ = std::make_shared<const Rules>(std::move(portable_name), zone);
  return result;
}

std::string TimeZone::name() const { return IsUtc() ? "UTC" : rules_->name; }

std::string TimeZone::Abbreviation(int64_t utc_seconds) const {
  if (IsUtc()) return "UTC";
  return rules_->name.starts_with("GMT") ? rules_->name : rules_->zone.At(absl::FromUnixSeconds(utc_seconds)).zone_abbr;
}

int64_t TimeZone::ToLocal(int64_t utc_seconds) const {
  if (IsUtc()) return utc_seconds;
  const std::optional<int32_t> offset = rules_->SteadyOffset(utc_seconds);
  return static_cast<int64_t>(Int128{utc_seconds} + (offset ? *offset : rules_->OffsetAt(utc_seconds)));
}

int64_t TimeZone::ToUtc(int64_t local_seconds) const {
  if (IsUtc()) return local_seconds;
  if (const std::optional<int32_t> offset = rules_->SteadyOffset(local_seconds)) return local_seconds - *offset;
  // `pre` applies the offset from before the transition, which is Java's choice both in a gap and in an overlap.
  return absl::ToUnixSeconds(rules_->zone.At(absl::CivilSecond(1970) + local_seconds).pre);
}

}  // namespace millrace
