#pragma once

#include <cstdint>

#include "core/ids.h"

namespace millrace {

using KeyGroup = uint16_t;

struct KeyGroupRange {
  uint32_t begin = 0;
  uint32_t end = 0;

  bool operator==(const KeyGroupRange&) const = default;
};

// The fixed number of buckets into which a job's keys fall. A subtask owns a range of them, so state moves between
// subtasks a group at a time. OfHash is part of the stored format.
class KeyGroups {
 public:
  explicit KeyGroups(uint32_t count) : count_(count) {}

  uint32_t count() const { return count_; }

  // Takes HashBytes of an encoded key.
  KeyGroup OfHash(uint64_t hash) const { return static_cast<KeyGroup>((hash >> 32) * count_ >> 32); }
  uint32_t Owner(KeyGroup group, uint32_t subtasks) const { return group * subtasks / count_; }
  KeyGroupRange RangeOf(Subtask subtask) const {
    const auto first = [&](uint32_t index) { return (index * count_ + subtask.count - 1) / subtask.count; };
    return {first(subtask.index), first(subtask.index + 1)};
  }

 private:
  uint32_t count_;
};

}  // namespace millrace
