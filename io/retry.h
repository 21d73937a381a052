#pragma once

#include <cstdint>
#include <functional>

#include "core/error.h"
#include "core/time/clock.h"

namespace millrace {

// When Retry gives up. By default it never does.
struct RetryPolicy {
  Millis limit = kNever;  // Counted from the first failure.
  SteadyTime deadline = SteadyTime::Never();
  int64_t most_retries = INT64_MAX;
  Millis longest_pause = 2s;
  std::function<bool()> goes_on;               // Also asked during a pause, which it can end. May be null.
  std::function<void(const Error&)> on_retry;  // Precedes each try but the first. May be null.
};

// Calls `work` again for as long as it throws a transient Error and the policy allows, and then throws the last error.
// The pauses double from 50 ms. Their length is random, so that the tasks that an outage has stopped do not all come
// back at once.
void Retry(const RetryPolicy& policy, const std::function<void()>& work);

}  // namespace millrace
