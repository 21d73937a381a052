#pragma once

#include <atomic>
#include <cstdint>

#include "core/process/work_time.h"
#include "core/time/clock.h"

namespace millrace {

// A number that one thread writes and any may read. With a single writer, adding needs no locked instruction.
template <typename Number>
class Published {
 public:
  explicit Published(Number value = {}) : value_(value) {}

  Number get() const { return value_.load(std::memory_order_relaxed); }
  void Set(Number value) { value_.store(value, std::memory_order_relaxed); }
  void operator+=(Number amount) { Set(get() + amount); }
  void operator++() { *this += 1; }

 private:
  std::atomic<Number> value_;
};

// The counters of one subtask of one node, written by its task's thread. proto/metrics.proto explains them.
struct NodeCounters {
  void CountJoinPairs(uint64_t candidates, uint64_t matches) {
    join_candidates += candidates;
    join_matches += matches;
  }

  WorkTime time;
  Published<uint64_t> rows_out;
  Published<uint64_t> bad_records;
  Published<uint64_t> late_rows;
  Published<uint64_t> cached_state_bytes;
  Published<uint64_t> disk_state_bytes;
  Published<uint64_t> join_probes;
  Published<uint64_t> join_candidates;
  Published<uint64_t> join_matches;
  Published<Watermark> input_watermark{kNoWatermark};
  Published<Watermark> output_watermark{kNoWatermark};
  Published<bool> has_ended;
};

}  // namespace millrace
