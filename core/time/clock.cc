#include "core/time/clock.h"

#include <ctime>

namespace millrace {
namespace {

int64_t Read(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
}

}  // namespace

template <>
WallTime WallTime::Now() {
  return WallTime(Read(CLOCK_REALTIME));
}

template <>
SteadyTime SteadyTime::Now() {
  return SteadyTime(Read(CLOCK_MONOTONIC));
}

}  // namespace millrace
