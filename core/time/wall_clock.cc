#include "core/time/wall_clock.h"

namespace millrace {

const WallClock& SystemClock() {
  struct Machine final : WallClock {
    Millis Now() const override { return WallMillis(); }
  };
  static const Machine clock;
  return clock;
}

}  // namespace millrace
