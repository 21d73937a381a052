#include "functions/casts/from_text.h"

#include <algorithm>
#include <charconv>

#include "core/text/number_text.h"

namespace millrace::functions {
namespace {

bool Consume(std::string_view& text, char expected) {
  if (!text.starts_with(expected)) return false;
  text.remove_prefix(1);
  return true;
}

// -1 if there is no digit.
int32_t ConsumeNumber(std::string_view& text, size_t most_digits) {
  int32_t number = 0;
  size_t digits = 0;
  for (; digits < most_digits && digits < text.size() && IsDigit(text[digits]); ++digits) {
    number = number * 10 + (text[digits] - '0');
  }
  text.remove_prefix(digits);
  return digits == 0 ? -1 : number;
}

int32_t ConsumeNanos(std::string_view& text) {
  if (!Consume(text, '.')) return 0;
  const size_t before = text.size();
  int32_t nanos = std::max(ConsumeNumber(text, 9), 0);
  for (size_t digits = before - text.size(); digits < 9; ++digits) nanos *= 10;
  return nanos;
}

bool InRange(int32_t value, int32_t least, int32_t most) { return value >= least && value <= most; }

// H:m:s[.f], up to 24:00:00.
std::optional<Timestamp> ParseClock(std::string_view text) {
  const int32_t hour = ConsumeNumber(text, 2);
  const int32_t minute = Consume(text, ':') ? ConsumeNumber(text, 2) : -1;
  const int32_t second = Consume(text, ':') ? ConsumeNumber(text, 2) : -1;
  const Timestamp clock{hour * 3600 + minute * 60 + second, ConsumeNanos(text)};
  if (!text.empty() || hour < 0 || !InRange(minute, 0, 59) || !InRange(second, 0, 59)) return std::nullopt;
  if (clock > Timestamp{kSecondsPerDay, 0}) return std::nullopt;
  return clock;
}

}  // namespace

std::optional<bool> ParseBoolean(std::string_view text) {
  char letters[5];
  if (text.size() > sizeof letters) return std::nullopt;
  std::transform(text.begin(), text.end(), letters, [](char c) { return c >= 'A' && c <= 'Z' ? c | 0x20 : c; });
  const std::string_view word(letters, text.size());
  if (word == "true" || word == "t" || word == "yes" || word == "y" || word == "1") return true;
  if (word == "false" || word == "f" || word == "no" || word == "n" || word == "0") return false;
  return std::nullopt;
}

std::optional<uint32_t> ParseHex(std::string_view text) {
  uint32_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, 16);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

std::optional<int64_t> ParseLenientInteger(std::string_view text) {
  text = TrimBlanks(text);
  const size_t point = text.find('.');
  if (point == std::string_view::npos) return ParseInteger<int64_t>(text);
  if (!std::all_of(text.begin() + point + 1, text.end(), IsDigit)) return std::nullopt;
  const std::string_view whole = text.substr(0, point);
  return whole.empty() || whole == "-" || whole == "+" ? 0 : ParseInteger<int64_t>(whole);
}

std::optional<int32_t> ParseLenientDate(std::string_view text) {
  text = TrimBlanks(text);
  text = text.substr(0, text.find(' '));
  CivilDate date{ConsumeNumber(text, 9), 1, 1};
  if (Consume(text, '-')) date.month = ConsumeNumber(text, 9);
  if (Consume(text, '-')) date.day = ConsumeNumber(text, 9);
  if (!text.empty() || !InRange(date.year, 0, 9999) || !IsValidDate(date)) return std::nullopt;
  return DaysFromCivil(date);
}

std::optional<int32_t> ParseLenientTime(std::string_view text) {
  text = TrimBlanks(text);
  const int32_t hour = ConsumeNumber(text, 2);
  const int32_t minute = Consume(text, ':') ? ConsumeNumber(text, 2) : 0;
  const int32_t second = Consume(text, ':') ? ConsumeNumber(text, 2) : 0;
  const int32_t nanos = ConsumeNanos(text);
  const std::optional<int32_t> offset = text.empty() ? 0 : ConsumeUtcOffset(text);
  if (!offset || !text.empty() || !InRange(hour, 0, 23) || !InRange(minute, 0, 59) || !InRange(second, 0, 59)) {
    return std::nullopt;
  }
  return Timestamp{hour * 3600 + minute * 60 + second + *offset, nanos}.milli_of_day();  // Flink adds the offset.
}

std::optional<Timestamp> ParseLenientTimestamp(std::string_view text) {
  CivilDate date;
  date.year = text.size() > 4 && text[4] == '-' && IsDigit(text[3]) ? ConsumeNumber(text, 4) : -1;
  date.month = Consume(text, '-') ? ConsumeNumber(text, 2) : -1;
  date.day = Consume(text, '-') ? ConsumeNumber(text, 2) : -1;
  if (date.year < 0 || !InRange(date.month, 1, 12) || !InRange(date.day, 1, 31)) return std::nullopt;
  date.day = std::min(date.day, DaysInMonth(date.year, date.month));

  std::optional<Timestamp> result = text.empty() ? Timestamp() : Consume(text, ' ') ? ParseClock(text) : std::nullopt;
  if (result) result->seconds += DaysFromCivil(date) * kSecondsPerDay;
  return result;
}

}  // namespace millrace::functions
