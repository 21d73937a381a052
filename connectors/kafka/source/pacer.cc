#include "connectors/kafka/source/pacer.h"

#include <algorithm>

namespace millrace::connectors::kafka {

std::vector<uint32_t> Pacer::Update(std::span<const Watermark> watermarks,
                                    const std::function<bool(uint32_t)>& has_backlog) {
  std::vector<uint32_t> changed;
  if (std::none_of(paces_.begin(), paces_.end(), [&](const Pace& pace) { return pace.bytes >= lead_bytes_; }))
    return changed;
  Watermark slowest = kFinalWatermark;
  for (uint32_t split = 0; split < watermarks.size(); ++split) {
    if (watermarks[split] < slowest && has_backlog(split)) slowest = watermarks[split];
  }
  for (uint32_t split = 0; split < watermarks.size(); ++split) {
    Pace& pace = paces_[split];
    if (pace.bytes < lead_bytes_) continue;
    const bool must_wait = pace.mark > slowest;
    if (must_wait != pace.is_held) changed.push_back(split);
    pace = must_wait ? Pace{pace.mark, pace.bytes, true} : Pace{watermarks[split]};
  }
  return changed;
}

}  // namespace millrace::connectors::kafka
