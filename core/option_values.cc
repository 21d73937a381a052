#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "core/error.h"
#include "core/settings.h"

namespace millrace {
namespace {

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
    // The bound leaves room to add a quantity to a clock reading.
    if (count > INT64_MAX / 4 / unit.multiplier) return std::nullopt;
    return count * unit.multiplier / unit.divisor;
  }
  return std::nullopt;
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

int64_t ParseMillisOption(std::string_view key, std::string_view text) {
  if (const auto millis = ParseQuantity(text, kTimeUnits)) return *millis;
  ThrowInvalid(key, text, "use a duration such as '500 ms', '10 s', '5 min', '2 h' or '1 d'");
}

int64_t ParseBytesOption(std::string_view key, std::string_view text) {
  if (const auto bytes = ParseQuantity(text, kSizeUnits)) return *bytes;
  ThrowInvalid(key, text, "use a size such as '64 kb', '128 mb' or '2 gb'");
}

bool IsSecretKey(std::string_view key) {
  constexpr std::string_view kMarks[] = {"password",     "secret",      "token",       "jaas.config",
                                         "user-info",    "user.info",   "apikey",      "api-key",
                                         "access-key",   "access.key",  "auth-params", "key.pem",
                                         "keystore.key", "account.key", "service-key", "http-headers"};
  const std::string lower = Normalized(key);
  if (lower.ends_with("token.endpoint.url")) return false;
  return std::any_of(std::begin(kMarks), std::end(kMarks),
                     [&](std::string_view mark) { return lower.find(mark) != std::string::npos; });
}

}  // namespace millrace
