#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>

#include "core/process/work_time.h"
#include "taskmanager/exchange/element.h"

// Credit-based flow control. A sender spends credit on each batch, and waits when it has none. The receiver gives
// credit back as it processes the batches, but only up to what it gets through in a moment (IntakeRate). So a slow task
// has short queues, and a barrier never waits long behind them. For example:
//   a channel begins with 32 KiB, and its sender spends them all
//   the receiver processes 8 KiB, and at its rate wants 100 KiB under way:  24 are still out, so it gives 76
//   a slow receiver that wants only 4 KiB under way gives nothing, until fewer than 4 are still out
namespace millrace {

// The bytes that may be on their way through one channel.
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
