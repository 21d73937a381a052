#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>

namespace millrace {

// Bounds the memory of file transfers that run side by side, since an object store's reader and writer each hold a part
// of their file. Many small files go at once, and a few large ones. Safe from any thread.
class TransferLimit {
 public:
  // Transfers throw kTransient once `is_wanted`, if there is one, returns false.
  explicit TransferLimit(size_t bytes, std::function<bool()> is_wanted = {})
      : most_bytes_(bytes), is_wanted_(std::move(is_wanted)) {}

  // Calls `transfer` once there is room for a file of that size, or no other is under way.
  void WithRoomFor(uint64_t file_bytes, const std::function<void()>& transfer);
  void RequireWanted() const;

 private:
  const size_t most_bytes_;
  const std::function<bool()> is_wanted_;
  std::mutex mutex_;
  std::condition_variable released_;
  size_t used_bytes_ = 0;
};

}  // namespace millrace
