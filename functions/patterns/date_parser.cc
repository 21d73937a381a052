#include "functions/patterns/date_parser.h"

#include <absl/strings/match.h>

#include <algorithm>

#include "core/data/decimal.h"
#include "core/error.h"
#include "core/text/number_text.h"
#include "core/time/clock.h"

namespace millrace::functions {
namespace {

using Element = DatePattern::Element;

bool IsNumeric(const Element& element) {
  return absl::StrContains("yuYdDgwWFHkKhmsSAnN", element.letter) ||
         (absl::StrContains("MLQqec", element.letter) && element.count <= 2);
}

// What has been read so far.
struct Fields {
  std::string_view rest;
  int64_t year = 1970;
  int64_t month = 1;
  int64_t day = 1;
  int64_t hour = 0;
  int64_t minute = 0;
  int64_t second = 0;
  int64_t nanos = 0;
  bool has_year = false;
  bool has_day = false;
  std::optional<int64_t> day_of_year;
  std::optional<int64_t> half_day_hour;
  std::optional<size_t> half_day;  // 1 for PM.
  std::optional<size_t> weekday;   // 0 for Sunday.
  std::optional<int64_t> week_year;
  std::optional<int64_t> week;
  std::optional<int32_t> offset;
};

class Parser {
 public:
  Parser(const DatePattern& pattern, std::string_view text)
      : elements_(pattern.elements()), legacy_(pattern.dialect() == DateDialect::kSimpleDateFormat), fields_{text} {}

  std::optional<ParsedTime> Parse() {
    std::vector<Fields> before_optional;
    for (size_t i = 0; i < elements_.size(); ++i) {
      if (elements_[i].letter == '[') {
        before_optional.push_back(fields_);
      } else if (elements_[i].letter != ']' && !Read(i)) {
        if (before_optional.empty()) return std::nullopt;
        fields_ = before_optional.back();
        i = EndOfOptional(i) - 1;
      } else if (elements_[i].letter == ']' && !before_optional.empty()) {
        before_optional.pop_back();
      }
    }
    if (legacy_ ? !IsBounded() : !fields_.rest.empty() || !IsInRange() || HasWrongWeekday()) return std::nullopt;
    return Resolve();
  }

 private:
  size_t EndOfOptional(size_t i) const {
    for (int depth = 1; ++i < elements_.size();) {
      depth += (elements_[i].letter == '[') - (elements_[i].letter == ']');
      if (depth == 0) break;
    }
    return i;
  }

  bool Consume(std::string_view word, bool any_case = false) {
    const std::string_view start = fields_.rest.substr(0, word.size());
    const bool found = std::equal(start.begin(), start.end(), word.begin(), word.end(),
                                  [&](char a, char b) { return any_case ? (a | 0x20) == (b | 0x20) : a == b; });
    if (found) fields_.rest.remove_prefix(word.size());
    return found;
  }

  std::optional<size_t> ConsumeName(std::span<const std::string_view> names, int count) {
    for (size_t i = 0; i < names.size(); ++i) {
      if ((legacy_ || count == 4) && Consume(names[i], legacy_)) return i;
      if ((legacy_ || count != 4) && Consume(names[i].substr(0, count == 5 && !legacy_ ? 1 : 3), legacy_)) return i;
    }
    return std::nullopt;
  }

  bool Read(size_t index) {
    static constexpr std::string_view kHalfDays[] = {"AM", "PM"};
    const Element& element = elements_[index];
    if (element.letter == 0) return Consume(element.text);
    while (legacy_ && (Consume(" ") || Consume("\t"))) continue;
    if (IsNumeric(element)) return ReadNumber(index);
    if (absl::StrContains("zVOXxZ", element.letter)) return ReadZone(element);
    if (element.letter == 'G') return Consume("AD", legacy_);
    if (element.letter == 'a') {
      fields_.half_day = ConsumeName(kHalfDays, 1);
      return fields_.half_day.has_value();
    }
    if (absl::StrContains("Eec", element.letter)) {
      fields_.weekday = ConsumeName(kDayNames, element.count);
      return fields_.weekday.has_value();
    }
    const std::optional<size_t> month =
        absl::StrContains("ML", element.letter) ? ConsumeName(kMonthNames, element.count) : std::nullopt;
    fields_.month = static_cast<int64_t>(month.value_or(0)) + 1;
    return month.has_value();
  }

  // Where numbers stand side by side, as in yyyyMMdd, the pattern's widths part them.
  size_t DigitsToRead(size_t index) const {
    const Element& element = elements_[index];
    const auto count = static_cast<size_t>(element.count);
    const size_t available = std::find_if_not(fields_.rest.begin(), fields_.rest.end(), IsDigit) - fields_.rest.begin();
    size_t reserved = 0;
    for (size_t i = index + 1; i < elements_.size() && IsNumeric(elements_[i]); ++i) reserved += elements_[i].count;
    if (legacy_) return reserved > 0 ? std::min(count, available) : available;
    if (available < count) return 0;
    const bool fixed = element.letter == 'S' || count == 2 || (count == 4 && absl::StrContains("yuY", element.letter));
    return fixed ? count : std::max(count, available - std::min(reserved, available));
  }

  bool ReadNumber(size_t index) {
    const bool negative = legacy_ && Consume("-");
    const size_t digits = DigitsToRead(index);
    const std::optional<int64_t> magnitude = ParseInteger<int64_t>(fields_.rest.substr(0, digits));
    if (!magnitude) return false;
    fields_.rest.remove_prefix(digits);
    return Store(elements_[index], negative ? -*magnitude : *magnitude, digits);
  }

  // Two digits are a year from 2000 on, or for SimpleDateFormat one from 80 years ago on.
  int64_t FullYear(int64_t year, int count, size_t digits) const {
    if (!legacy_) return count == 2 ? 2000 + year : year;
    if (count > 2 || digits != 2 || year < 0) return year;
    const int64_t earliest = CivilFromDays(Timestamp::FromMillis(WallTime::Now().millis()).days()).year - 80;
    return earliest + FloorMod(year - earliest, 100);
  }

  bool Store(const Element& element, int64_t value, size_t digits) {
    Fields& f = fields_;
    const char letter = element.letter;
    if (letter == 'y' || (letter == 'u' && !legacy_)) f.year = FullYear(value, element.count, digits);
    f.has_year |= letter == 'y' || letter == 'u';
    f.has_day |= letter == 'd' || letter == 'D';
    if (letter == 'Y') f.week_year = FullYear(value, element.count, digits);
    if (letter == 'w') f.week = value;
    if (letter == 'M' || letter == 'L') f.month = value;
    if (letter == 'd') f.day = value;
    if (letter == 'D') f.day_of_year = value;
    if (letter == 'e' || letter == 'c') f.weekday = FloorMod(value - 1, 7);
    if (letter == 'u' && legacy_) f.weekday = FloorMod(value, 7);
    if (letter == 'H' || letter == 'k') f.hour = letter == 'k' && value == 24 ? 0 : value;
    if (letter == 'h' || letter == 'K') f.half_day_hour = letter == 'h' && value == 12 ? 0 : value;
    if (letter == 'm') f.minute = value;
    if (letter == 's') f.second = value;
    if (letter == 'n') f.nanos = value;
    if (letter == 'S') f.nanos = static_cast<int64_t>(value * kPowersOfTen[legacy_ ? 6 : 9 - element.count]);
    return value >= INT32_MIN && value <= INT32_MAX;
  }

  bool ReadZone(const Element& element) {
    static constexpr std::pair<std::string_view, int> kHours[] = {
        {"EST", -5}, {"EDT", -4}, {"CST", -6}, {"CDT", -5}, {"MST", -7}, {"MDT", -6}, {"PST", -8}, {"PDT", -7},
        {"BST", 1},  {"CEST", 2}, {"CET", 1},  {"EEST", 3}, {"EET", 2},  {"JST", 9},  {"KST", 9}};
    std::string_view& rest = fields_.rest;
    const bool takes_names = absl::StrContains("zVO", element.letter) || (legacy_ && element.letter == 'Z');
    if (takes_names && (Consume("GMT") || Consume("UTC")) && !rest.starts_with('+') && !rest.starts_with('-')) {
      fields_.offset = 0;
      return true;
    }
    for (const auto& [name, hours] : kHours) {
      if (!takes_names || !Consume(name)) continue;
      fields_.offset = hours * 3600;
      return true;
    }
    // Only DateTimeFormatter takes a region, and Flink ignores the zones that it reads.
    if (const size_t end = std::min(rest.find_first_of(" ]"), rest.size());
        takes_names && !legacy_ && rest.find('/') < end) {
      rest.remove_prefix(end);
      return true;
    }
    fields_.offset = ConsumeUtcOffset(rest);
    return fields_.offset.has_value();
  }

  bool IsBounded() const { return std::abs(fields_.year) < 1'000'000 && std::abs(fields_.month) < 1'000'000; }

  bool IsInRange() const {
    const Fields& f = fields_;
    const bool midnight = f.hour == 24 && f.minute == 0 && f.second == 0 && f.nanos == 0;
    const int64_t days_in_year = IsLeapYear(static_cast<int32_t>(f.year)) ? 366 : 365;
    return f.year <= 9999 && f.month >= 1 && f.month <= 12 && f.day >= 1 && f.day <= 31 && (f.hour < 24 || midnight) &&
           f.half_day_hour.value_or(0) < 12 && f.minute < 60 && f.second < 60 && f.nanos < kNanosPerSecond &&
           f.day_of_year.value_or(1) >= 1 && f.day_of_year.value_or(1) <= days_in_year;
  }

  bool HasWrongWeekday() const {
    const Fields& f = fields_;
    return f.has_year && f.has_day && f.weekday &&
           static_cast<int32_t>(*f.weekday) != DaysSinceSunday(static_cast<int32_t>(ResolveDays()));
  }

  int64_t ResolveDays() const {
    const Fields& f = fields_;
    if (f.week_year && (legacy_ || (f.week && f.weekday))) {
      const int32_t new_year = DaysFromCivil({static_cast<int32_t>(*f.week_year % 1'000'000), 1, 1});
      return new_year - DaysSinceSunday(new_year) + (f.week.value_or(1) - 1) * 7 + f.weekday.value_or(0);
    }
    const int32_t january = DaysFromCivil({static_cast<int32_t>(f.year), 1, 1});
    if (f.day_of_year) return january + *f.day_of_year - 1;
    const int32_t first = AddMonths(january, f.month - 1);
    const int64_t last = AddMonths(first, 1) - 1;
    return legacy_ ? first + f.day - 1 : std::min(first + f.day - 1, last);
  }

  ParsedTime Resolve() const {
    const Fields& f = fields_;
    int64_t hour = f.hour;
    if (f.half_day_hour && (legacy_ || f.half_day)) hour = *f.half_day_hour + 12 * f.half_day.value_or(0);
    const int64_t seconds = ResolveDays() * kSecondsPerDay + hour * 3600 + f.minute * 60 + f.second;
    return {Timestamp::FromNanos(Int128{seconds} * kNanosPerSecond + f.nanos), f.offset};
  }

  std::span<const Element> elements_;
  bool legacy_;
  Fields fields_;
};

}  // namespace

std::optional<ParsedTime> ParseWithPattern(const DatePattern& pattern, std::string_view text) {
  return Parser(pattern, text).Parse();
}

TimeZone LegacyTimeZone(std::string_view name) {
  static constexpr std::pair<std::string_view, std::string_view> kShortNames[] = {
      {"ACT", "Australia/Darwin"},
      {"AET", "Australia/Sydney"},
      {"AGT", "America/Argentina/Buenos_Aires"},
      {"ART", "Africa/Cairo"},
      {"AST", "America/Anchorage"},
      {"BET", "America/Sao_Paulo"},
      {"BST", "Asia/Dhaka"},
      {"CAT", "Africa/Harare"},
      {"CNT", "America/St_Johns"},
      {"CST", "America/Chicago"},
      {"CTT", "Asia/Shanghai"},
      {"EAT", "Africa/Addis_Ababa"},
      {"ECT", "Europe/Paris"},
      {"EST", "GMT-05:00"},
      {"HST", "GMT-10:00"},
      {"IET", "America/Indiana/Indianapolis"},
      {"IST", "Asia/Kolkata"},
      {"JST", "Asia/Tokyo"},
      {"MIT", "Pacific/Apia"},
      {"MST", "GMT-07:00"},
      {"NET", "Asia/Yerevan"},
      {"NST", "Pacific/Auckland"},
      {"PLT", "Asia/Karachi"},
      {"PNT", "America/Phoenix"},
      {"PRT", "America/Puerto_Rico"},
      {"PST", "America/Los_Angeles"},
      {"SST", "Pacific/Guadalcanal"},
      {"VST", "Asia/Ho_Chi_Minh"}};
  for (const auto& [short_name, full_name] : kShortNames) {
    if (name == short_name) name = full_name;
  }
  // An offset counts only after "GMT".
  if (name == "default" || name.starts_with("UTC") || name.starts_with('+') || name.starts_with('-')) return {};
  try {
    return TimeZone::Named(name);
  } catch (const Error&) {
    return {};
  }
}

}  // namespace millrace::functions
