#pragma once

#include <source_location>
#include <string_view>

// Invariants. A check that fails is a bug in Millrace, never bad input. It throws an internal Error that names the
// place, so that the job fails and its neighbours in the process go on.
//
//   CHECK(row < batch.rows, "the row is outside its batch");
//
// CHECK is always on, and its message is evaluated only if it fails. DCHECK is for what would cost time for each row.
// It is on in debug and sanitizer builds, and elsewhere its condition is compiled but never evaluated.
#define CHECK(condition, message)                                                    \
  do {                                                                               \
    if (!(condition)) [[unlikely]] {                                                 \
      ::millrace::FailCheck(#condition, (message), std::source_location::current()); \
    }                                                                                \
  } while (false)

#define DCHECK(condition, message) CHECK(!::millrace::kDebugChecks || (condition), message)

namespace millrace {

#ifdef MILLRACE_DEBUG_CHECKS
inline constexpr bool kDebugChecks = true;
#else
inline constexpr bool kDebugChecks = false;
#endif

[[noreturn]] void FailCheck(std::string_view condition, std::string_view message, const std::source_location& place);

}  // namespace millrace
