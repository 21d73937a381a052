#pragma once

#include <condition_variable>
#include <mutex>

#include "core/time/clock.h"

namespace millrace {

// A sleep that another thread can end. A Wake that comes early ends the next.
class Wakeable {
 public:
  void Sleep(Millis at_most) {
    std::unique_lock lock(mutex_);
    woken_.wait_for(lock, at_most, [&] { return is_woken_; });
    is_woken_ = false;
  }

  void Wake() {
    const std::lock_guard lock(mutex_);
    is_woken_ = true;
    woken_.notify_one();
  }

 private:
  std::mutex mutex_;
  std::condition_variable woken_;
  bool is_woken_ = false;
};

}  // namespace millrace
