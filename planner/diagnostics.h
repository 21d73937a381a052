#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "core/error.h"

namespace millrace::planner {

// What stands in for a secret value.
inline constexpr std::string_view kMasked = "******";

// For SQL that Flink would reject too.
[[noreturn]] void Reject(SourceSpan where, std::string message, std::string hint = {});
// The same for an object that is not defined. The error has the code kUnknownObject, and `name` as its subject.
[[noreturn]] void RejectUnknown(SourceSpan where, std::string name, std::string message, std::string hint = {});
// For valid Flink SQL that Millrace lacks. The message is "`feature` is not supported".
[[noreturn]] void RefuseUnsupported(SourceSpan where, std::string_view feature, std::string hint = {});

// Runs `action`, and gives a place to an error that has none.
template <typename Action>
auto Locating(SourceSpan where, Action&& action) {
  try {
    return action();
  } catch (const Error& error) {
    throw error.At(where);
  }
}

// Runs `action` on syntax from an earlier statement, and moves any error to `where`, with `context` before it.
void Relocating(SourceSpan where, std::string_view context, const std::function<void()>& action);

// A copy whose message ends with the offending line of `sql` and a caret. Secret values are masked.
Error WithExcerpt(const Error& error, std::string_view sql, uint32_t first_line);

// The text with the values of secret options masked.
std::string MaskSecrets(std::string_view sql);

}  // namespace millrace::planner
