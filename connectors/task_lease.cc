#include "connectors/task_lease.h"

#include "core/error.h"

namespace millrace {

void TaskLease::Require() const {
  if (!IsHeld()) throw Error(Fault::kTransient, "the task was stopped, or has lost touch with the job manager");
}

}  // namespace millrace
