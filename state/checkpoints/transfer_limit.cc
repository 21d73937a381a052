#include "state/checkpoints/transfer_limit.h"

#include <absl/cleanup/cleanup.h>

#include <algorithm>

#include "core/error.h"

namespace millrace {

void TransferLimit::WithRoomFor(uint64_t file_bytes, const std::function<void()>& transfer) {
  constexpr size_t kBytesOfConnection = 128 << 10;
  constexpr size_t kBytesOfParts = 8 << 20;
  const size_t bytes = kBytesOfConnection + std::min<uint64_t>(file_bytes, kBytesOfParts);
  {
    std::unique_lock lock(mutex_);
    released_.wait(lock, [&] { return used_bytes_ == 0 || used_bytes_ + bytes <= most_bytes_; });
    used_bytes_ += bytes;
  }
  const absl::Cleanup release = [&] {
    const std::lock_guard lock(mutex_);
    used_bytes_ -= bytes;
    released_.notify_all();
  };
  RequireWanted();
  transfer();
}

void TransferLimit::RequireWanted() const {
  if (is_wanted_ && !is_wanted_()) throw Error(Fault::kTransient, "the transfer of a file was called off");
}

}  // namespace millrace
