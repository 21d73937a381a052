#pragma once

#include <algorithm>

#include "core/data/change_batch.h"
#include "core/time/wall_clock.h"

namespace millrace {

// Decides when a mini-batch is over: after so many rows, or so long after its first. 0 turns a bound off.
class BundleBounds {
 public:
  BundleBounds(uint64_t max_rows, Millis max_wait, const WallClock& clock)
      : clock_(clock), max_rows_(max_rows > 0 ? max_rows : UINT64_MAX), max_wait_(max_wait) {}

  // Passes the batch to `add` in pieces, and calls `flush` wherever a bundle is full.
  template <typename Add, typename Flush>
  void Feed(const ChangeBatch& batch, Add add, Flush flush) {
    for (size_t begin = 0; begin < batch.rows;) {
      if (rows_ == 0 && max_wait_ > 0ms) deadline_ = clock_.Now() + max_wait_;
      const size_t count = std::min<uint64_t>(batch.rows - begin, max_rows_ - rows_);
      add(batch.Slice(begin, begin + count));
      begin += count;
      rows_ += count;
      if (rows_ == max_rows_) flush();
    }
  }

  // To be called by every flush.
  void Restart() {
    rows_ = 0;
    deadline_ = WallTime::Never();
  }
  uint64_t rows() const { return rows_; }
  WallTime deadline() const { return deadline_; }

 private:
  const WallClock& clock_;
  uint64_t max_rows_;
  Millis max_wait_;
  uint64_t rows_ = 0;
  WallTime deadline_ = WallTime::Never();
};

}  // namespace millrace
