#include "connectors/task_lease.h"

#include <algorithm>

#include "connectors/support/reader_support.h"
#include "core/error.h"

namespace millrace {

void TaskLease::Require() const {
  if (!IsHeld()) throw Error(Fault::kTransient, "the task was stopped, or has lost touch with the job manager");
}

bool Backoff::Wait() {
  constexpr Millis kLongestPause = 2000;
  constexpr Millis kBetweenLooks = 25;
  const Millis until = SteadyMillis() + pause_;
  pause_ = std::min(2 * pause_, kLongestPause);
  if (until > deadline_) return false;
  while (SteadyMillis() < until && lease_.IsHeld()) connectors::Pause(kBetweenLooks);
  return lease_.IsHeld();
}

}  // namespace millrace
