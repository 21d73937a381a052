#include "io/retry.h"

#include <algorithm>
#include <optional>
#include <thread>

#include "core/ids.h"

namespace millrace {
namespace {

constexpr Millis kFirstPause = 50ms;
constexpr Millis kBetweenLooks = 25ms;

// Returns whether the policy still goes on.
bool Pause(Millis longest, const RetryPolicy& policy) {
  const auto jitter = Millis(HashBytes(RandomId()) % (longest.count() / 2 + 1));
  const SteadyTime until = SteadyTime::Now() + (longest - jitter);
  while (!policy.goes_on || policy.goes_on()) {
    const Millis left = until - SteadyTime::Now();
    if (left <= 0ms) return true;
    std::this_thread::sleep_for(std::min(left, kBetweenLooks));
  }
  return false;
}

}  // namespace

void Retry(const RetryPolicy& policy, const std::function<void()>& work) {
  std::optional<SteadyTime> first_failure;
  Millis pause = std::min(kFirstPause, policy.longest_pause);
  for (int64_t retries = 0;; ++retries) {
    try {
      work();
      return;
    } catch (const Error& error) {
      if (error.fault() != Fault::kTransient || retries >= policy.most_retries) throw;
      const SteadyTime now = SteadyTime::Now();
      if (!first_failure) first_failure = now;
      const bool is_too_late = now + pause > policy.deadline || now + pause - *first_failure > policy.limit;
      if (is_too_late || !Pause(pause, policy)) throw;
      if (policy.on_retry) policy.on_retry(error);
    }
    pause = std::min(2 * pause, policy.longest_pause);
  }
}

}  // namespace millrace
