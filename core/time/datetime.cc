#include "core/time/datetime.h"

#include <algorithm>
#include <cstdlib>

#include "core/data/decimal.h"
#include "core/text/number_text.h"

namespace millrace {
namespace {

// The calendar repeats every 400 years. Counting years from March puts the leap day last.
constexpr int64_t kDaysPerEra = 146'097;
constexpr int64_t kDaysFromMarchOfYearZero = 719'468;

// The nanoseconds in one unit of the last digit.
constexpr int32_t kNanosPerUnit[] = {1'000'000'000, 100'000'000, 10'000'000, 1'000'000, 100'000,
                                     10'000,        1000,        100,        10,        1};

// Negative unless both are digits.
int32_t TwoDigits(const char* text) {
  return IsDigit(text[0]) && IsDigit(text[1]) ? (text[0] - '0') * 10 + (text[1] - '0') : -100'000;
}

void WriteTwoDigits(uint32_t value, char* out) {
  out[0] = static_cast<char>('0' + value / 10);
  out[1] = static_cast<char>('0' + value % 10);
}

int32_t ConsumeFraction(std::string_view& text) {
  int32_t fraction = 0;
  size_t digits = 0;
  for (; digits < 9 && digits < text.size() && IsDigit(text[digits]); ++digits) {
    fraction = fraction * 10 + (text[digits] - '0');
  }
  text.remove_prefix(digits);
  return fraction * kNanosPerUnit[digits];
}

void FormatClock(uint32_t second_of_day, uint32_t nanos, int precision, Buffer& out) {
  constexpr size_t kLongest = sizeof "HH:mm:ss.fffffffff" - 1;
  char* const text = out.Extend(kLongest);
  WriteTwoDigits(second_of_day / 3600, text);
  WriteTwoDigits(second_of_day / 60 % 60, text + 3);
  WriteTwoDigits(second_of_day % 60, text + 6);
  text[2] = ':';
  text[5] = ':';
  text[8] = '.';
  char* const fraction = text + 9;
  fraction[0] = static_cast<char>('0' + nanos / 100'000'000);
  WriteTwoDigits(nanos / 1'000'000 % 100, fraction + 1);
  WriteTwoDigits(nanos / 10'000 % 100, fraction + 3);
  WriteTwoDigits(nanos / 100 % 100, fraction + 5);
  WriteTwoDigits(nanos % 100, fraction + 7);
  if (precision == kShortestFraction) {
    for (precision = 9; precision > 0 && fraction[precision - 1] == '0';) --precision;
  }
  out.Resize((precision == 0 ? fraction - 1 : fraction + precision) - out.data());
}

}  // namespace

int32_t DaysInMonth(int32_t year, int32_t month) {
  static constexpr uint8_t kDays[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
  return month == 2 && IsLeapYear(year) ? 29 : kDays[month - 1];
}

bool IsValidDate(CivilDate date) {
  return date.month >= 1 && date.month <= 12 && date.day >= 1 && date.day <= DaysInMonth(date.year, date.month);
}

int32_t DaysFromCivil(CivilDate date) {
  const int64_t year = int64_t{date.year} - (date.month <= 2);
  const auto year_of_era = static_cast<uint32_t>(FloorMod(year, 400));
  const uint32_t months_since_march = date.month <= 2 ? date.month + 9 : date.month - 3;
  const uint32_t day_of_era =
      year_of_era * 365 + year_of_era / 4 - year_of_era / 100 + (153 * months_since_march + 2) / 5;
  return static_cast<int32_t>(FloorDiv(year, 400) * kDaysPerEra + day_of_era + date.day - 1 - kDaysFromMarchOfYearZero);
}

CivilDate CivilFromDays(int32_t days) {
  const int64_t shifted = days + kDaysFromMarchOfYearZero;
  // In quarter days, a century and a year each have a whole length.
  const auto quarters = static_cast<uint32_t>(FloorMod(shifted, kDaysPerEra)) * 4 + 3;
  const uint32_t century = quarters / kDaysPerEra;
  const uint32_t quarters_of_century = quarters % kDaysPerEra | 3;
  const uint32_t day_of_year = quarters_of_century % 1461 / 4;
  const uint32_t months_since_march = (5 * day_of_year + 2) / 153;
  const bool next_year = months_since_march >= 10;
  return {static_cast<int32_t>(FloorDiv(shifted, kDaysPerEra) * 400 + century * 100 + quarters_of_century / 1461 +
                               next_year),
          static_cast<int32_t>(next_year ? months_since_march - 9 : months_since_march + 3),
          static_cast<int32_t>(day_of_year - (153 * months_since_march + 2) / 5 + 1)};
}

int32_t AddMonths(int32_t days, int64_t months) {
  const CivilDate date = CivilFromDays(days);
  const int64_t total = int64_t{date.year} * 12 + (date.month - 1) + months;
  const auto year = static_cast<int32_t>(FloorDiv(total, 12));
  const auto month = static_cast<int32_t>(FloorMod(total, 12)) + 1;
  return DaysFromCivil({year, month, std::min(date.day, DaysInMonth(year, month))});
}

Timestamp Timestamp::FromNanos(Int128 nanos) {
  if (FitsInt64(nanos)) {
    const auto small = static_cast<int64_t>(nanos);
    return {FloorDiv(small, kNanosPerSecond), static_cast<int32_t>(FloorMod(small, kNanosPerSecond))};
  }
  const auto rest = static_cast<int64_t>(nanos % kNanosPerSecond);
  return {static_cast<int64_t>(nanos / kNanosPerSecond - (rest < 0)),
          static_cast<int32_t>(FloorMod(rest, kNanosPerSecond))};
}

Timestamp Timestamp::Truncated(int precision) const { return {seconds, nanos - nanos % kNanosPerUnit[precision]}; }

std::optional<int32_t> ConsumeDate(std::string_view& text) {
  if (text.size() < 10 || text[4] != '-' || text[7] != '-') return std::nullopt;
  const CivilDate date{TwoDigits(&text[0]) * 100 + TwoDigits(&text[2]), TwoDigits(&text[5]), TwoDigits(&text[8])};
  if (date.year < 0 || !IsValidDate(date)) return std::nullopt;
  text.remove_prefix(10);
  return DaysFromCivil(date);
}

std::optional<Timestamp> ConsumeTime(std::string_view& text) {
  if (text.size() < 5 || text[2] != ':') return std::nullopt;
  const int32_t hour = TwoDigits(&text[0]);
  const int32_t minute = TwoDigits(&text[3]);
  if (hour < 0 || hour > 23 || minute < 0 || minute > 59) return std::nullopt;
  Timestamp time{hour * 3600 + minute * 60, 0};
  text.remove_prefix(5);
  if (text.size() < 3 || text[0] != ':') return time;

  const int32_t second = TwoDigits(&text[1]);
  if (second < 0 || second > 59) return std::nullopt;
  time.seconds += second;
  text.remove_prefix(3);
  if (text.starts_with('.')) {
    text.remove_prefix(1);
    time.nanos = ConsumeFraction(text);
  }
  return time;
}

std::optional<Timestamp> ConsumeTimestamp(std::string_view& text) {
  const std::optional<int32_t> days = ConsumeDate(text);
  if (!days || text.empty() || (text[0] != ' ' && text[0] != 'T')) return std::nullopt;
  text.remove_prefix(1);
  std::optional<Timestamp> result = ConsumeTime(text);
  if (result) result->seconds += *days * kSecondsPerDay;
  return result;
}

std::optional<int32_t> ConsumeUtcOffset(std::string_view& text) {
  if (text.starts_with('Z')) {
    text.remove_prefix(1);
    return 0;
  }
  if (text.size() < 3 || (text[0] != '+' && text[0] != '-')) return std::nullopt;
  const int32_t sign = text[0] == '-' ? -1 : 1;
  const int32_t hours = TwoDigits(&text[1]);
  int32_t minutes = 0;
  text.remove_prefix(3);
  if (const size_t colon = text.starts_with(':'); text.size() >= colon + 2 && IsDigit(text[colon])) {
    minutes = TwoDigits(&text[colon]);
    text.remove_prefix(colon + 2);
  }
  if (hours < 0 || minutes < 0 || minutes > 59 || hours * 60 + minutes > 18 * 60) return std::nullopt;
  return sign * (hours * 3600 + minutes * 60);
}

std::optional<int32_t> ParseDate(std::string_view text) {
  const std::optional<int32_t> days = ConsumeDate(text);
  return text.empty() ? days : std::nullopt;
}

std::optional<int32_t> ParseTime(std::string_view text) {
  const std::optional<Timestamp> time = ConsumeTime(text);
  if (!time || !text.empty()) return std::nullopt;
  return time->milli_of_day();
}

std::optional<Timestamp> ParseTimestamp(std::string_view text) {
  const std::optional<Timestamp> timestamp = ConsumeTimestamp(text);
  return text.empty() ? timestamp : std::nullopt;
}

void FormatDate(int32_t days, Buffer& out) {
  const CivilDate date = CivilFromDays(days);
  const auto year = static_cast<uint32_t>(std::abs(date.year));
  if (date.year < 0) out.Append('-');
  if (year > 9999) AppendInteger(year / 10'000, out);
  char* const text = out.Extend(10);
  WriteTwoDigits(year / 100 % 100, text);
  WriteTwoDigits(year % 100, text + 2);
  WriteTwoDigits(date.month, text + 5);
  WriteTwoDigits(date.day, text + 8);
  text[4] = '-';
  text[7] = '-';
}

void FormatTime(int32_t millis, int precision, Buffer& out) {
  const Timestamp time = Timestamp::FromMillis(millis);
  FormatClock(time.second_of_day(), time.nanos, precision, out);
}

void FormatTimestamp(Timestamp value, int precision, Buffer& out, char separator) {
  FormatDate(value.days(), out);
  out.Append(separator);
  FormatClock(value.second_of_day(), value.nanos, precision, out);
}

}  // namespace millrace
