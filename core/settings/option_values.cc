#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>
#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "core/error.h"
#include "core/settings/settings.h"

namespace millrace {
namespace {

// The bound leaves room to add a quantity to a clock reading.
constexpr int64_t kMaxQuantity = INT64_MAX / 4;

struct Unit {
  std::string_view names;  // Each stands between spaces.
  int64_t multiplier = 1;
  int64_t divisor = 1;
};

constexpr Unit kTimeUnits[] = {
    {"  ms milli millis millisecond milliseconds ", 1},
    {" s sec secs second seconds ", 1000},
    {" m min minute minutes ", 60'000},
    {" h hour hours ", 3'600'000},
    {" d day days ", 86'400'000},
    {" µs micro micros microsecond microseconds ", 1, 1000},
    {" ns nano nanos nanosecond nanoseconds ", 1, 1'000'000},
};

constexpr Unit kSizeUnits[] = {
    {"  b bytes ", 1},
    {" k kb kib kibibytes ", int64_t{1} << 10},
    {" m mb mib mebibytes ", int64_t{1} << 20},
    {" g gb gib gibibytes ", int64_t{1} << 30},
    {" t tb tib tebibytes ", int64_t{1} << 40},
};

std::string Normalized(std::string_view text) {
  std::string lower = absl::AsciiStrToLower(std::string(text));
  absl::StripAsciiWhitespace(&lower);
  return lower;
}

[[noreturn]] void ThrowInvalid(std::string_view key, std::string_view text, std::string hint) {
  throw Error(Fault::kQuery, fmt::format("'{}' is not a valid value for '{}'", Sample(text), key), std::move(hint));
}

std::optional<int64_t> ParseQuantity(std::string_view text, std::span<const Unit> units) {
  const std::string lower = Normalized(text);
  const size_t digits = std::min(lower.find_first_not_of("0123456789"), lower.size());
  const std::string name = Normalized(lower.substr(digits));
  int64_t count = 0;
  if (name.find(' ') != std::string::npos || !absl::SimpleAtoi(lower.substr(0, digits), &count)) return std::nullopt;
  for (const Unit& unit : units) {
    if (unit.names.find(' ' + name + ' ') == std::string_view::npos) continue;
    if (count > kMaxQuantity / unit.multiplier) return std::nullopt;
    return count * unit.multiplier / unit.divisor;
  }
  return std::nullopt;
}

// Takes a number and then `unit` from the front of `text`, if they are there.
std::optional<std::string_view> TakeIsoPart(std::string_view& text, char unit) {
  const size_t end = text.find_first_not_of("0123456789.,");
  if (end == 0 || end == std::string_view::npos || text[end] != unit) return std::nullopt;
  const std::string_view number = text.substr(0, end);
  text.remove_prefix(end + 1);
  return number;
}

// The milliseconds in the digits after a decimal point.
std::optional<int64_t> ParseFraction(std::string_view digits) {
  if (digits.size() > 9 || !std::ranges::all_of(digits, absl::ascii_isdigit)) return std::nullopt;
  return ParseQuantity((std::string(digits) + "000").substr(0, 3), kTimeUnits);
}

// A duration of ISO 8601 as Java reads it: days, hours, minutes and seconds, such as P1DT2H or PT0.5S.
std::optional<int64_t> ParseIsoDuration(std::string_view text) {
  const std::string lower = Normalized(text);
  if (!lower.starts_with('p') || lower == "p" || lower.ends_with('t')) return std::nullopt;
  std::string_view rest = std::string_view(lower).substr(1);
  int64_t total = 0;
  for (const char unit : {'d', 'h', 'm', 's'}) {
    if (unit == 'h' && !rest.empty() && !absl::ConsumePrefix(&rest, "t")) return std::nullopt;
    const std::optional<std::string_view> number = TakeIsoPart(rest, unit);
    if (!number) continue;
    const size_t point = unit == 's' ? number->find_first_of(".,") : std::string_view::npos;
    const auto whole = ParseQuantity(std::string(number->substr(0, point)) + unit, kTimeUnits);
    const auto fraction = ParseFraction(point == std::string_view::npos ? "" : number->substr(point + 1));
    if (!whole || !fraction) return std::nullopt;
    total += *whole + *fraction;
    if (total > kMaxQuantity) return std::nullopt;
  }
  return rest.empty() ? std::optional(total) : std::nullopt;
}

}  // namespace

bool ParseBoolOption(std::string_view key, std::string_view text) {
  const std::string lower = Normalized(text);
  if (lower != "true" && lower != "false") ThrowInvalid(key, text, "use 'true' or 'false'");
  return lower == "true";
}

int64_t ParseIntOption(std::string_view key, std::string_view text, int64_t min, int64_t max) {
  int64_t value = 0;
  if (absl::SimpleAtoi(std::string(text), &value) && value >= min && value <= max) return value;
  if (min == INT64_MIN) ThrowInvalid(key, text, "use a whole number");
  if (max == INT64_MAX) ThrowInvalid(key, text, fmt::format("use a whole number of at least {}", min));
  ThrowInvalid(key, text, fmt::format("use a whole number from {} to {}", min, max));
}

Millis ParseDurationOption(std::string_view key, std::string_view text) {
  if (const auto millis = ParseQuantity(text, kTimeUnits)) return Millis(*millis);
  if (const auto millis = ParseIsoDuration(text)) return Millis(*millis);
  ThrowInvalid(key, text, "use a duration such as '500 ms', '10 s', '5 min', '2 h' or '1 d'");
}

int64_t ParseBytesOption(std::string_view key, std::string_view text) {
  if (const auto bytes = ParseQuantity(text, kSizeUnits)) return *bytes;
  ThrowInvalid(key, text, "use a size such as '64 kb', '128 mb' or '2 gb'");
}

bool IsSecretKey(std::string_view key) {
  constexpr std::string_view kMarks[] = {"password",     "secret",        "token",        "jaas.config", "user-info",
                                         "user.info",    "apikey",        "api-key",      "access-key",  "access.key",
                                         "auth-params",  "key.pem",       "keystore.key", "account.key", "service-key",
                                         "http-headers", "job-parameters"};
  const std::string lower = Normalized(key);
  if (lower.ends_with("token.endpoint.url")) return false;
  if (lower == "credential" || lower == "header.authorization") return true;  // Of an Iceberg catalog.
  return std::any_of(std::begin(kMarks), std::end(kMarks),
                     [&](std::string_view mark) { return lower.find(mark) != std::string::npos; });
}

}  // namespace millrace
