#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>

#include "core/process/work_time.h"
#include "taskmanager/exchange/element.h"

namespace millrace {

// What may be on its way through one channel.
inline constexpr int64_t kLeastCreditBytes = 1 << 10;
inline constexpr int64_t kFirstCreditBytes = 32 << 10;
inline constexpr int64_t kMostCreditBytes = 512 << 10;

// How many more bytes a sender may send before its receiver has taken some. Safe from any thread.
class Credits {
 public:
  explicit Credits(int64_t bytes) : available_(bytes) {}

  // Waits until any credit is left, so that no batch is too large to send. Throws TaskStopped after Close.
  void Take(size_t bytes) {
    std::unique_lock lock(mutex_);
    if (available_ <= 0) {
      const Working waiting = Working::UnderBackpressure();
      changed_.wait(lock, [&] { return available_ > 0 || is_closed_; });
    }
    if (is_closed_) throw TaskStopped();
    available_ -= static_cast<int64_t>(bytes);
  }

  void Give(size_t bytes) {
    const std::lock_guard lock(mutex_);
    available_ += static_cast<int64_t>(bytes);
    changed_.notify_one();
  }

  void Close() {
    const std::lock_guard lock(mutex_);
    is_closed_ = true;
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  int64_t available_;
  bool is_closed_ = false;
};

}  // namespace millrace
