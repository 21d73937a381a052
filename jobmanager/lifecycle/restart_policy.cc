#include "jobmanager/lifecycle/restart_policy.h"

#include <algorithm>

#include "core/settings/job_settings.h"

namespace millrace {

RestartPolicy::RestartPolicy(const Settings& settings, int64_t max_failures_in_a_row) {
  const std::string_view type = settings.Get(setting::kRestartStrategy);
  if (type.starts_with("exponential")) {
    first_delay_ = settings.Get(setting::kInitialBackoff);
    longest_delay_ = settings.Get(setting::kMaxBackoff);
    calm_after_ = settings.Get(setting::kResetBackoffThreshold);
    max_failures_ = settings.Get(setting::kAttemptsBeforeResetBackoff);
  } else if (type.starts_with("fixed")) {
    longest_delay_ = settings.Get(setting::kFixedDelay);
    first_delay_ = longest_delay_;
    max_failures_ = settings.Get(setting::kFixedDelayAttempts);
  } else if (type.starts_with("failure")) {
    longest_delay_ = settings.Get(setting::kFailureRateDelay);
    first_delay_ = longest_delay_;
    rate_window_ = settings.Get(setting::kFailureRateInterval);
    max_failures_ = settings.Get(setting::kMaxFailuresPerInterval);
  }
  if (!settings.IsSet(setting::kRestartStrategy)) max_failures_in_a_row_ = max_failures_in_a_row;
}

std::optional<Millis> RestartPolicy::OnFailure(SteadyTime now) {
  if (recent_.empty() || now - recent_.back() >= calm_after_) {
    failures_ = 0;
    next_delay_ = first_delay_;
  }
  recent_.push_back(now);
  ++failures_;
  if (rate_window_ == kNever) recent_.erase(recent_.begin(), recent_.end() - 1);
  for (; now - recent_.front() > rate_window_; --failures_) recent_.pop_front();
  if (failures_ > max_failures_ || ++failures_in_a_row_ > max_failures_in_a_row_) return std::nullopt;
  const Millis delay = std::min(next_delay_, longest_delay_);
  next_delay_ = delay + delay / 2;
  return delay;
}

}  // namespace millrace
