#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "core/time/clock.h"

namespace millrace::connectors::kafka {

// Decides which partitions must wait, so that one which catches up quickly does not pile up state that the watermark of
// a slower one keeps open. A partition waits when the slowest has yet to reach the event time at which it stood
// `lead_bytes` ago. Only partitions with a backlog are waited for, so an idle or a lagging clock holds nothing up.
class Pacer {
 public:
  explicit Pacer(uint64_t lead_bytes) : lead_bytes_(lead_bytes) {}

  void Resize(size_t splits) { paces_.resize(splits); }
  void Count(uint32_t split, uint64_t bytes) { paces_[split].bytes += bytes; }
  bool IsHeld(uint32_t split) const { return paces_[split].is_held; }

  // Returns the splits for which IsHeld has changed.
  std::vector<uint32_t> Update(std::span<const Watermark> watermarks, const std::function<bool(uint32_t)>& has_backlog);

 private:
  struct Pace {
    Watermark mark = kNoWatermark;
    uint64_t bytes = 0;  // Since the mark.
    bool is_held = false;
  };

  const uint64_t lead_bytes_;
  std::vector<Pace> paces_;
};

}  // namespace millrace::connectors::kafka
