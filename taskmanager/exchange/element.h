#pragma once

#include <cstdint>

#include "core/data/change_batch.h"
#include "core/ids.h"
#include "core/time/clock.h"

namespace millrace {

// What travels from one subtask to another, in order.
struct Element {
  enum class Kind : uint8_t {
    kBatch,
    kWatermark,
    kIdle,  // The sender's watermark should not hold others back, until its next one.
    kBarrier,
    kEnd,  // No more rows follow. Barriers do.
  };

  Kind kind = Kind::kBatch;
  Watermark watermark;
  CheckpointId checkpoint;  // Of a barrier.
  ChangeBatch batch;
  size_t cost = 0;             // The credit that the batch took.
  bool closes_output = false;  // Of a barrier, as in its trigger.
};

// The way from one subtask of a node to one subtask of a node that reads it.
struct ChannelId {
  uint16_t consumer_node = 0;
  uint16_t input = 0;  // Which of that node's inputs.
  uint16_t producer_subtask = 0;
  uint16_t consumer_subtask = 0;

  uint64_t Packed() const { return std::bit_cast<uint64_t>(*this); }
};

// Thrown through a task's stack when its attempt is stopped.
struct TaskStopped {};

}  // namespace millrace
