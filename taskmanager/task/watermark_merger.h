#pragma once

#include <algorithm>
#include <vector>

#include "core/time/clock.h"

namespace millrace {

// The least watermark of several inputs, leaving out those that are idle.
class WatermarkMerger {
 public:
  size_t size() const { return inputs_.size(); }
  size_t AddInput() {
    inputs_.emplace_back();
    return inputs_.size() - 1;
  }

  Watermark Of(size_t input) const { return inputs_[input].watermark; }
  bool IsIdle(size_t input) const { return inputs_[input].is_idle; }
  // Also ends the input's idleness.
  void Advance(size_t input, Watermark watermark) { Reset(input, std::max(Of(input), watermark)); }
  // As Advance, but it may go back.
  void Reset(size_t input, Watermark watermark) { inputs_[input] = {watermark, false}; }
  void SetIdle(size_t input) { inputs_[input].is_idle = Of(input) != kFinalWatermark; }

  // No input is making progress, and some input may yet.
  bool IsIdle() const {
    return std::none_of(inputs_.begin(), inputs_.end(), [](const Input& input) { return input.IsActive(); }) &&
           std::any_of(inputs_.begin(), inputs_.end(), [](const Input& input) { return input.is_idle; });
  }

  // The result falls back when an idle input returns. As in Flink, once all are idle it is the greatest of them.
  Watermark Merged() const {
    Watermark least_active = kFinalWatermark;
    Watermark greatest_idle = kNoWatermark;
    for (const Input& input : inputs_) {
      if (input.IsActive()) least_active = std::min(least_active, input.watermark);
      if (input.is_idle) greatest_idle = std::max(greatest_idle, input.watermark);
    }
    return IsIdle() ? greatest_idle : least_active;
  }

 private:
  struct Input {
    bool IsActive() const { return !is_idle && watermark != kFinalWatermark; }

    Watermark watermark = kNoWatermark;
    bool is_idle = false;
  };

  std::vector<Input> inputs_;
};

}  // namespace millrace
