#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string_view>

#include "core/data/buffer.h"
#include "core/data/column.h"

// Dates and times in the proleptic Gregorian calendar, without leap seconds.
namespace millrace {

inline constexpr int64_t kSecondsPerDay = 86'400;
inline constexpr int64_t kMillisPerDay = 86'400'000;
inline constexpr int64_t kNanosPerSecond = 1'000'000'000;

// FloorDiv and FloorMod round toward minus infinity, and require a positive divisor.
constexpr int64_t FloorDiv(int64_t value, int64_t divisor) { return value / divisor - (value % divisor < 0); }
constexpr int64_t FloorMod(int64_t value, int64_t divisor) {
  return value % divisor + (value % divisor < 0 ? divisor : 0);
}

struct CivilDate {
  int32_t year = 1970;
  int32_t month = 1;  // From 1.
  int32_t day = 1;    // From 1.
};

constexpr bool IsLeapYear(int32_t year) { return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0); }
int32_t DaysInMonth(int32_t year, int32_t month);
bool IsValidDate(CivilDate date);

// Days count from 1970-01-01.
int32_t DaysFromCivil(CivilDate date);
CivilDate CivilFromDays(int32_t days);
// 1 for Monday, to 7 for Sunday.
inline int32_t IsoWeekday(int32_t days) { return static_cast<int32_t>(FloorMod(int64_t{days} + 3, 7)) + 1; }
// A day past the end of the new month becomes its last.
int32_t AddMonths(int32_t days, int64_t months);

// A TIMESTAMP or TIMESTAMP_LTZ of any precision.
struct Timestamp {
  int64_t seconds = 0;  // Since 1970, rounded down.
  int32_t nanos = 0;    // From 0 to 999,999,999.

  static Timestamp FromMillis(int64_t millis) {
    return {FloorDiv(millis, 1000), static_cast<int32_t>(FloorMod(millis, 1000) * 1'000'000)};
  }
  static Timestamp FromMicros(int64_t micros) {
    return {FloorDiv(micros, 1'000'000), static_cast<int32_t>(FloorMod(micros, 1'000'000) * 1000)};
  }
  static Timestamp FromNanos(Int128 nanos);
  static Timestamp FromDays(int32_t days) { return {days * kSecondsPerDay, 0}; }

  // These round down. Far outside the years 0 to 9999 they wrap around.
  int64_t ToMillis() const { return static_cast<int64_t>(static_cast<uint64_t>(seconds) * 1000 + nanos / 1'000'000); }
  int64_t ToMicros() const { return static_cast<int64_t>(static_cast<uint64_t>(seconds) * 1'000'000 + nanos / 1000); }
  Int128 ToNanos() const { return Int128{seconds} * kNanosPerSecond + nanos; }
  int32_t days() const { return static_cast<int32_t>(FloorDiv(seconds, kSecondsPerDay)); }
  int32_t second_of_day() const { return static_cast<int32_t>(FloorMod(seconds, kSecondsPerDay)); }
  int32_t milli_of_day() const { return second_of_day() * 1000 + nanos / 1'000'000; }

  // Without the digits of the fraction past `precision`.
  Timestamp Truncated(int precision) const;

  auto operator<=>(const Timestamp&) const = default;
};

// For a timestamp column of either width. AppendTimestamp does not cut the value to the column's precision.
inline Timestamp GetTimestamp(const Column& column, size_t row) {
  return column.layout() == Layout::kInt64 ? Timestamp::FromMicros(column.Get<int64_t>(row))
                                           : Timestamp::FromNanos(column.Get<Int128>(row));
}
inline void AppendTimestamp(Timestamp value, Column& out) {
  if (out.layout() == Layout::kInt64) {
    out.Append<int64_t>(value.ToMicros());
  } else {
    out.Append<Int128>(value.ToNanos());
  }
}

// Each of these reads a value from the front of `text` and removes it. On failure `text` is left unspecified. They
// are strict: fields have all their digits, and the day exists.
std::optional<int32_t> ConsumeDate(std::string_view& text);         // yyyy-MM-dd, as days.
std::optional<Timestamp> ConsumeTime(std::string_view& text);       // HH:mm[:ss[.fffffffff]], as a time on 1970-01-01.
std::optional<Timestamp> ConsumeTimestamp(std::string_view& text);  // A date, a space or a 'T', and a time.
std::optional<int32_t> ConsumeUtcOffset(std::string_view& text);    // Z, +HH, +HHmm or +HH:mm, as seconds.

// Each of these parsers takes a whole text.
std::optional<int32_t> ParseDate(std::string_view text);
std::optional<int32_t> ParseTime(std::string_view text);  // As milliseconds since midnight.
std::optional<Timestamp> ParseTimestamp(std::string_view text);

// As a `precision`: the fraction without its trailing zeros, and no point if it is zero.
inline constexpr int kShortestFraction = -1;

void FormatDate(int32_t days, Buffer& out);
// `precision` is the number of digits after the point.
void FormatTime(int32_t millis, int precision, Buffer& out);
void FormatTimestamp(Timestamp value, int precision, Buffer& out, char separator = ' ');

}  // namespace millrace
