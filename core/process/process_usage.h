#pragma once

#include <cstdint>

#include "core/time/clock.h"

namespace millrace {

struct ProcessUsage {
  uint64_t resident_bytes = 0;
  Millis cpu_time = 0ms;
  uint32_t threads = 0;
};

// Reads this process's memory and CPU use. A figure that the system does not give stays 0.
ProcessUsage ReadProcessUsage();

}  // namespace millrace
