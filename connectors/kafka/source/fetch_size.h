#pragma once

#include <algorithm>
#include <cstddef>

namespace millrace::connectors::kafka {

// Decides how many bytes to ask the brokers for at a time. A fetch is bounded in compressed bytes and is decompressed
// whole, so 100 KB of a topic that compresses 5,000 to 1 would take 500 MB. The size therefore begins at the least, at
// which a broker still sends one batch of messages. It grows with what has been read, and stays as small as the ratio
// of the last few fetches demands.
class FetchSize {
 public:
  explicit FetchSize(size_t most_bytes) : most_bytes_(most_bytes) {}

  size_t bytes() const { return bytes_; }

  // Takes the bytes of responses and the memory of their messages since the last call. Responses are counted as they
  // arrive and messages as they leave the queue, so the two agree only over several fetches.
  void Count(size_t response_bytes, size_t message_bytes) {
    response_bytes_ += static_cast<double>(response_bytes);
    message_bytes_ += static_cast<double>(message_bytes);
    read_bytes_ += message_bytes;
    const auto most_decompressed = static_cast<double>(kTolerableRatio * most_bytes_);
    const auto fitting = static_cast<size_t>(most_decompressed * response_bytes_ / (message_bytes_ + 1));
    bytes_ = std::clamp(std::min(fitting, 2 * read_bytes_), kLeastBytes, most_bytes_);
    if (message_bytes_ < kRememberedFetches * most_decompressed) return;
    response_bytes_ /= 2;
    message_bytes_ /= 2;
  }

 private:
  static constexpr size_t kLeastBytes = 1000;
  // Up to this ratio, which ordinary data has, fetches are as large as they may be.
  static constexpr size_t kTolerableRatio = 4;
  static constexpr double kRememberedFetches = 8;

  const size_t most_bytes_;
  size_t bytes_ = kLeastBytes;
  size_t read_bytes_ = 0;
  double response_bytes_ = 0;
  double message_bytes_ = 0;
};

}  // namespace millrace::connectors::kafka
