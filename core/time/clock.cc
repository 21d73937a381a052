#include "core/time/clock.h"

#include <ctime>

namespace millrace {
namespace {

Millis Read(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return Millis{now.tv_sec} * 1000 + now.tv_nsec / 1'000'000;
}

}  // namespace

Millis WallMillis() { return Read(CLOCK_REALTIME); }

Millis SteadyMillis() { return Read(CLOCK_MONOTONIC); }

}  // namespace millrace
