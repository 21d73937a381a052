#pragma once

#include <algorithm>
#include <cstddef>

#include "core/time/wake_limit.h"

namespace millrace::connectors::kafka {

// Decides how long a broker may hold a fetch, and for how many bytes. Usually it answers with the first message.
//
// A steady trickle would then cost a request for every few messages, so the broker is asked to gather for the buffer
// timeout. A quiet topic gets a longer wait, which delays no row and spares most requests. That wait does delay other
// requests on the connection, such as the first fetch of another partition.
class FetchWait {
 public:
  struct Limits {
    Millis wait = kUsualWait;
    size_t least_bytes = 1;
  };

  FetchWait(Millis buffer_timeout, SteadyTime now) : wakes_(buffer_timeout), last_arrival_(now) {}

  // The least size is to be applied before the wait.
  Limits limits() const { return limits_; }

  void CountArrival(SteadyTime now, bool has_woken) {
    last_arrival_ = now;
    if (has_woken) wakes_.Count(now);
  }

  // `most_bytes` is the limit of a fetch.
  void Update(SteadyTime now, size_t most_bytes) {
    const Millis silence = now - last_arrival_;
    const bool was_gathering = is_gathering_;
    is_gathering_ = silence < kSilentIntervals * wakes_.interval() && (was_gathering || wakes_.NextAllowed() > now);
    if (!is_gathering_) {
      limits_ = {.wait = silence < kQuietAfter ? kUsualWait : kQuietWait};
      return;
    }
    limits_.wait = wakes_.interval();
    // The size follows one update later, so that no request has it together with the long wait.
    if (was_gathering) limits_.least_bytes = std::min(kGatheredBytes, most_bytes / 2);
  }

 private:
  static constexpr Millis kUsualWait = 500ms;  // The library's default, and Java's.
  static constexpr Millis kQuietWait = 1500ms;
  static constexpr Millis kQuietAfter = 20s;
  static constexpr int kSilentIntervals = 3;  // A trickle has ended after so many.
  static constexpr size_t kGatheredBytes = 128 << 10;

  WakeLimit wakes_;
  SteadyTime last_arrival_;
  bool is_gathering_ = false;
  Limits limits_;
};

}  // namespace millrace::connectors::kafka
