#include "core/error.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <new>
#include <vector>

#include "core/hidden_values.h"

namespace millrace {
namespace {

// Insertions, deletions, substitutions and swaps of neighbours, without regard to letter case.
size_t EditDistance(std::string_view from, std::string_view to) {
  const auto same = [&](size_t i, size_t j) { return absl::ascii_tolower(from[i]) == absl::ascii_tolower(to[j]); };
  std::vector<std::vector<size_t>> cost(from.size() + 1, std::vector<size_t>(to.size() + 1));
  for (size_t i = 0; i <= from.size(); ++i) {
    for (size_t j = 0; j <= to.size(); ++j) {
      if (i == 0 || j == 0) {
        cost[i][j] = i + j;
        continue;
      }
      cost[i][j] = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1, cost[i - 1][j - 1] + !same(i - 1, j - 1)});
      if (i > 1 && j > 1 && same(i - 1, j - 2) && same(i - 2, j - 1)) {
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
      }
    }
  }
  return cost.back().back();
}

// The length of the printable UTF-8 character that starts the text, or 0.
size_t PrintableLength(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7F ? 1 : 0;
  const size_t length = lead < 0xC2 ? 0 : lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : lead < 0xF5 ? 4 : 0;
  if (length > text.size()) return 0;
  for (size_t i = 1; i < length; ++i) {
    if ((text[i] & 0xC0) != 0x80) return 0;
  }
  const bool is_control = lead == 0xC2 && static_cast<uint8_t>(text[1]) < 0xA0;
  return is_control ? 0 : length;
}

}  // namespace

Error::Error(Fault fault, std::string message, std::string hint)
    : details_{.fault = fault,
               .message = WithoutHiddenValues(std::move(message)),
               .hint = WithoutHiddenValues(std::move(hint))} {}

Error Error::At(SourceSpan where) const {
  ErrorDetails details = details_;
  if (!details.where) details.where = where;
  return Error(std::move(details));
}

Error Error::About(ErrorCode code, std::string subject) const {
  ErrorDetails details = details_;
  details.code = code;
  details.subject = std::move(subject);
  return Error(std::move(details));
}

Error Error::Within(std::string_view context) const {
  ErrorDetails details = details_;
  details.message = WithoutHiddenValues(fmt::format("{}: {}", context, details.message));
  return Error(std::move(details));
}

Error CurrentError() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return {Fault::kTransient, "the process is out of memory", "lower millrace.memory.budget, or add memory"};
  } catch (const std::exception& error) {
    return {Fault::kInternal, fmt::format("internal error: {}", error.what())};
  } catch (...) {
    return {Fault::kInternal, "internal error: an exception of unknown type"};
  }
}

std::string Describe(const Error& error) {
  const ErrorDetails& details = error.details();
  return details.hint.empty() ? details.message : fmt::format("{}\nhint: {}", details.message, details.hint);
}

std::string SuggestName(std::string_view name, std::span<const std::string> candidates) {
  constexpr size_t kLongestName = 200;
  if (name.size() > kLongestName) return {};
  const std::string* nearest = nullptr;
  size_t bound = std::max<size_t>(1, name.size() / 3) + 1;
  for (const std::string& candidate : candidates) {
    if (candidate.size() > name.size() + bound) continue;
    if (const size_t distance = EditDistance(name, candidate); distance < bound) {
      bound = distance;
      nearest = &candidate;
    }
  }
  return nearest != nullptr ? fmt::format("did you mean '{}'?", *nearest) : std::string();
}

std::string Sample(std::string_view data, size_t max_bytes) {
  std::string sample;
  size_t at = 0;
  while (at < std::min(data.size(), max_bytes)) {
    if (const size_t length = PrintableLength(data.substr(at)); length > 0) {
      sample += data.substr(at, length);
      at += length;
    } else {
      sample += fmt::format("\\x{:02x}", static_cast<uint8_t>(data[at++]));
    }
  }
  return at < data.size() ? sample + "..." : sample;
}

}  // namespace millrace
