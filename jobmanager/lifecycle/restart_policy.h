#pragma once

#include <deque>
#include <optional>

#include "core/settings/settings.h"
#include "core/time/clock.h"

namespace millrace {

// Whether a job that has failed starts again, and how soon. A default one never restarts.
class RestartPolicy {
 public:
  RestartPolicy() = default;
  // Flink's strategies. Unless the settings choose one, no more than `max_failures_in_a_row` attempts in a row may fail
  // without completing a checkpoint.
  RestartPolicy(const Settings& settings, int64_t max_failures_in_a_row);

  // The delay before the next attempt, or nothing if there is to be none.
  std::optional<Millis> OnFailure(SteadyTime now);
  void OnCheckpoint() { failures_in_a_row_ = 0; }

 private:
  Millis first_delay_ = 0ms;
  Millis longest_delay_ = 0ms;
  int64_t max_failures_ = 0;
  int64_t max_failures_in_a_row_ = INT64_MAX;
  Millis calm_after_ = kNever;  // After this long without a failure, earlier ones are forgotten.
  Millis rate_window_ = kNever;

  Millis next_delay_ = 0ms;
  int64_t failures_ = 0;
  int64_t failures_in_a_row_ = 0;
  std::deque<SteadyTime> recent_;
};

}  // namespace millrace
