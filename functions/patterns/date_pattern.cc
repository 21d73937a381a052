#include "functions/patterns/date_pattern.h"

#include <absl/strings/match.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "core/data/decimal.h"
#include "core/error.h"
#include "core/text/number_text.h"

namespace millrace::functions {
namespace {

bool IsLetter(char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }

[[noreturn]] void RejectPattern(std::string_view pattern, std::string_view why) {
  throw Error(Fault::kData, fmt::format("invalid date pattern '{}': {}", Sample(pattern), why),
              "letters that are plain text go between single quotes");
}

// How many times DateTimeFormatter lets a letter stand in a row, or 0 for an unknown letter.
int LongestRun(char letter) {
  if (absl::StrContains("aFW", letter)) return 1;
  if (absl::StrContains("dhHkKmswV", letter)) return 2;
  if (letter == 'D') return 3;
  if (absl::StrContains("zvO", letter)) return 4;
  if (absl::StrContains("GMLQqEecXxZB", letter)) return 5;
  if (letter == 'S') return 9;
  return absl::StrContains("yuYAnNgp", letter) ? 19 : 0;
}

class FieldWriter {
 public:
  FieldWriter(Timestamp instant, Timestamp local, const TimeZone& zone, DateDialect dialect, Buffer& out)
      : instant_(instant),
        local_(local),
        date_(CivilFromDays(local.days())),
        zone_(zone),
        legacy_(dialect == DateDialect::kSimpleDateFormat),
        out_(out) {}

  void Write(char letter, int count) {
    if (absl::StrContains("GyuYMLQq", letter)) return WriteYearOrMonth(letter, count);
    if (absl::StrContains("dDgEecwWF", letter)) return WriteDay(letter, count);
    if (absl::StrContains("zVOXxZ", letter)) return WriteZone(letter, count);
    if (letter == 'a') return out_.Append(local_.second_of_day() < 12 * 3600 ? "AM" : "PM");
    if (IsLetter(letter)) Number(ClockField(letter, count), count);
  }

 private:
  void Number(int64_t value, int width) {
    if (value < 0) out_.Append('-');
    AppendPadded(std::abs(value), width, out_);
  }
  void Year(int32_t year, int count) { Number(count == 2 ? std::abs(year) % 100 : year, count); }
  void Name(std::string_view name, int count) {
    out_.Append(count < 4 ? name.substr(0, 3) : count == 5 && !legacy_ ? name.substr(0, 1) : name);
  }
  // A week belongs to the year in which it ends.
  int32_t Saturday() const { return local_.days() + 6 - DaysSinceSunday(local_.days()); }

  void WriteYearOrMonth(char letter, int count) {
    static constexpr std::string_view kQuarters[] = {"1st quarter", "2nd quarter", "3rd quarter", "4th quarter"};
    const int quarter = (date_.month - 1) / 3;
    switch (letter) {
      case 'G':
        if (count == 4 && !legacy_) return out_.Append(date_.year > 0 ? "Anno Domini" : "Before Christ");
        return Name(date_.year > 0 ? "AD" : "BC", count);
      case 'y':
        return Year(date_.year > 0 ? date_.year : 1 - date_.year, count);
      case 'u':
        return legacy_ ? Number(IsoWeekday(local_.days()), count) : Year(date_.year, count);
      case 'Y':
        return Year(CivilFromDays(Saturday()).year, count);
      case 'M':
      case 'L':
        return count <= 2 ? Number(date_.month, count) : Name(kMonthNames[date_.month - 1], count);
      default:
        if (count == 3) out_.Append('Q');
        return count == 4 ? out_.Append(kQuarters[quarter]) : Number(quarter + 1, count == 2 ? 2 : 1);
    }
  }

  void WriteDay(char letter, int count) {
    constexpr int32_t kModifiedJulianEpoch = 40'587;
    const int32_t days = local_.days();
    switch (letter) {
      case 'd':
        return Number(date_.day, count);
      case 'D':
        return Number(DayOfYear(days), count);
      case 'g':
        return Number(int64_t{days} + kModifiedJulianEpoch, count);
      case 'w':
        return Number((DayOfYear(Saturday()) + 6) / 7, count);
      case 'W':
        return Number((date_.day + DaysSinceSunday(days - date_.day + 1) + 6) / 7, count);
      case 'F':
        return Number((legacy_ ? (date_.day - 1) / 7 : (date_.day - 1) % 7) + 1, count);
      default:
        if (letter != 'E' && count <= 2) return Number(DaysSinceSunday(days) + 1, count);
        return Name(kDayNames[DaysSinceSunday(days)], count);
    }
  }

  int64_t ClockField(char letter, int count) const {
    const int32_t second = local_.second_of_day();
    switch (letter) {
      case 'H':
        return second / 3600;
      case 'k':
        return (second / 3600 + 23) % 24 + 1;
      case 'K':
        return second / 3600 % 12;
      case 'h':
        return (second / 3600 + 11) % 12 + 1;
      case 'm':
        return second / 60 % 60;
      case 's':
        return second % 60;
      case 'S':
        return local_.nanos / static_cast<int32_t>(kPowersOfTen[legacy_ ? 6 : 9 - count]);
      case 'A':
        return local_.milli_of_day();
      case 'n':
        return local_.nanos;
      default:
        return second * kNanosPerSecond + local_.nanos;
    }
  }

  void WriteZone(char letter, int count) {
    if (letter == 'z') return out_.Append(zone_.Abbreviation(instant_.seconds));
    if (letter == 'V') return out_.Append(zone_.name());
    const int64_t minutes = (local_.seconds - instant_.seconds) / 60;
    const bool after_gmt = letter == 'O' || (letter == 'Z' && count == 4 && !legacy_);
    const bool iso = letter == 'X' || (letter == 'Z' && count == 5 && !legacy_);
    if (after_gmt) out_.Append("GMT");
    if (minutes == 0 && (after_gmt || iso)) return out_.Append(iso ? "Z" : "");
    out_.Append(minutes < 0 ? '-' : '+');
    Number(std::abs(minutes) / 60, letter == 'O' && count == 1 ? 1 : 2);
    if (count == 1 && letter != 'Z' && (legacy_ || minutes % 60 == 0)) return;
    if (after_gmt || (letter == 'Z' ? iso : count == 3 || count == 5)) out_.Append(':');
    Number(std::abs(minutes) % 60, 2);
  }

  Timestamp instant_;
  Timestamp local_;
  CivilDate date_;
  const TimeZone& zone_;
  bool legacy_;
  Buffer& out_;
};

}  // namespace

DatePattern::DatePattern(std::string_view pattern, DateDialect dialect) : dialect_(dialect) {
  const bool modern = dialect == DateDialect::kDateTimeFormatter;
  bool quoted = false;
  for (size_t i = 0; i < pattern.size(); ++i) {
    const char c = pattern[i];
    if (c == '\'') {
      if (pattern.substr(i).starts_with("''")) {
        AddText(pattern[++i]);
      } else {
        quoted = !quoted;
      }
    } else if (!quoted && IsLetter(c)) {
      const size_t end = std::min(pattern.find_first_not_of(c, i), pattern.size());
      AddLetters(pattern, c, static_cast<int>(end - i));
      i = end - 1;
    } else if (!quoted && modern && absl::StrContains("{}#", c)) {
      RejectPattern(pattern, fmt::format("{} is reserved", c));
    } else if (!quoted && modern && absl::StrContains("[]", c)) {
      elements_.push_back({c, 1});
    } else {
      AddText(c);
    }
  }
  if (quoted) RejectPattern(pattern, "a quote is not closed");
}

void DatePattern::AddText(char c) {
  if (elements_.empty() || elements_.back().letter != 0) elements_.emplace_back();
  elements_.back().text += c;
}

void DatePattern::AddLetters(std::string_view pattern, char letter, int count) {
  const bool modern = dialect_ == DateDialect::kDateTimeFormatter;
  const int longest = modern          ? LongestRun(letter)
                      : letter == 'X' ? 3
                                      : absl::StrContains("GyYMLwWDdFEuaHkKhmsSzZ", letter) * 100;
  if (longest == 0) RejectPattern(pattern, fmt::format("unknown letter {}", letter));
  if (count > longest) RejectPattern(pattern, fmt::format("too many of the letter {}", letter));
  if (absl::StrContains("Bpv", letter) || (letter == 'z' && count >= 4)) {
    throw Error(Fault::kUnsupported, fmt::format("{} in a date pattern is not supported", std::string(count, letter)));
  }
  elements_.push_back({letter, count});
  const int64_t seconds = absl::StrContains("SAnNzVOXxZ", letter) ? 0
                          : letter == 's'                         ? 1
                          : absl::StrContains("aHkKhm", letter)   ? 60
                                                                  : resolution_;
  resolution_ = std::min(resolution_, seconds);
}

void DatePattern::Format(Timestamp instant, const TimeZone& zone, Buffer& out) const {
  const Timestamp local{zone.IsUtc() ? instant.seconds : zone.ToLocal(instant.seconds), instant.nanos};
  if (!last_start_ || local.seconds < *last_start_ || local.seconds - *last_start_ >= resolution_) {
    last_text_.Clear();
    FieldWriter writer(instant, local, zone, dialect_, last_text_);
    for (const Element& element : elements_) {
      if (element.letter == 0) {
        last_text_.Append(element.text);
      } else {
        writer.Write(element.letter, element.count);
      }
    }
    if (resolution_ > 0) last_start_ = local.seconds - FloorMod(local.seconds, resolution_);
  }
  out.Append(last_text_.view());
}

}  // namespace millrace::functions
