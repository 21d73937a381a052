#pragma once

#include "planner/plan/node.h"

namespace millrace::planner {

// For a window of processing time over input that retracts. Adds an event-time column that holds when each row came,
// also in its retraction. A retraction that comes after all of its row's windows have closed is dropped.
NodePtr MakeArrivalTimes(NodePtr input, const Window& window, Origin origin);

}  // namespace millrace::planner
