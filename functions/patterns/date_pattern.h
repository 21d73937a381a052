#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/time/datetime.h"
#include "core/time/time_zone.h"

namespace millrace::functions {

// Java has two languages of date patterns, and Flink uses both. They differ in a few letters, and in how they read.
enum class DateDialect : uint8_t { kDateTimeFormatter, kSimpleDateFormat };

// A pattern such as "yyyy-MM-dd", with the names and weeks of the United States. Used by one thread.
class DatePattern {
 public:
  // A run of one letter, a bracket of an optional part, or text.
  struct Element {
    char letter = 0;  // 0 for text.
    int count = 0;
    std::string text;
  };

  // Throws Error if the pattern is invalid.
  DatePattern(std::string_view pattern, DateDialect dialect);

  DateDialect dialect() const { return dialect_; }
  std::span<const Element> elements() const { return elements_; }

  // Writes what the zone's clocks show at an instant. For a time without a zone, pass UTC.
  void Format(Timestamp instant, const TimeZone& zone, Buffer& out) const;

 private:
  void AddText(char c);
  void AddLetters(std::string_view pattern, char letter, int count);

  DateDialect dialect_;
  std::vector<Element> elements_;

  // Rows close in time mostly give the same text, so the last is kept. It holds for this many local seconds, or 0.
  int64_t resolution_ = kSecondsPerDay;
  mutable std::optional<int64_t> last_start_;
  mutable Buffer last_text_;
};

template <DateDialect kDialect>
struct DatePatternOf : DatePattern {
  explicit DatePatternOf(std::string_view pattern) : DatePattern(pattern, kDialect) {}
};
using ModernDatePattern = DatePatternOf<DateDialect::kDateTimeFormatter>;
using LegacyDatePattern = DatePatternOf<DateDialect::kSimpleDateFormat>;

inline constexpr std::string_view kMonthNames[] = {"January",   "February", "March",    "April",
                                                   "May",       "June",     "July",     "August",
                                                   "September", "October",  "November", "December"};
inline constexpr std::string_view kDayNames[] = {"Sunday",   "Monday", "Tuesday", "Wednesday",
                                                 "Thursday", "Friday", "Saturday"};

// 0 for Sunday.
inline int32_t DaysSinceSunday(int32_t days) { return IsoWeekday(days) % 7; }
inline int32_t DayOfYear(int32_t days) { return days - DaysFromCivil({CivilFromDays(days).year, 1, 1}) + 1; }

}  // namespace millrace::functions
