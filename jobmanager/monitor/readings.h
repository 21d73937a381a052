#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/ids.h"
#include "core/time/clock.h"

// What a job manager has measured of a job. Counts are since the attempt began, and rates are of the last few seconds.
namespace millrace {

struct PartitionInfo {
  std::string topic;
  uint32_t index = 0;
  std::optional<int64_t> offset;
  std::optional<uint64_t> pending_records;
  std::optional<Watermark> watermark;
  bool is_idle = false;
};

struct SubtaskInfo {
  std::string worker;
  uint64_t rows_in = 0;
  uint64_t rows_out = 0;
  uint64_t bad_records = 0;
  uint64_t late_rows = 0;
  uint64_t cached_state_bytes = 0;
  uint64_t disk_state_bytes = 0;
  double rows_in_per_second = 0;
  double rows_out_per_second = 0;
  // Shares of its task's time, from 0 to 1.
  double busy = 0;
  double backpressured = 0;
  std::optional<Watermark> input_watermark;
  std::optional<Watermark> output_watermark;

  struct OfFunction {
    std::string function;
    std::string name;
    double value = 0;
  };
  std::vector<OfFunction> of_functions;  // What the stage's functions in Java and Python have registered.

  // Readings that only a source has.
  std::optional<uint64_t> pending_records;
  std::optional<Millis> silent_for;
  uint64_t input_size = 0;  // In any unit. 0 if it has no end, or cannot tell.
  uint64_t input_left = 0;
  std::vector<PartitionInfo> partitions;
  std::optional<uint64_t> retained_log_bytes;
};

struct NodeInfo {
  struct Input {
    uint32_t node = 0;
    std::string exchange;  // LOCAL, FORWARD, HASH, REBALANCE or BROADCAST.
  };

  // Combines all subtasks: the sums of amounts, the greatest shares of time and the least watermarks.
  SubtaskInfo Total() const;

  // The same, with the counts of earlier attempts. A row that was read again after a failure counts twice.
  SubtaskInfo AllAttempts() const;

  struct Counts {
    uint64_t rows_in = 0;
    uint64_t rows_out = 0;
    uint64_t bad_records = 0;
    uint64_t late_rows = 0;
  };

  std::string id;
  std::string label;
  std::vector<SubtaskInfo> subtasks;
  uint32_t stage = 0;
  std::vector<Input> inputs;  // None for a source.
  bool is_sink = false;       // Rows leave the job here.
  Counts earlier;
};

struct CheckpointAttempt {
  enum class Status : uint8_t { kInProgress, kCompleted, kFailed };

  CheckpointId id;
  Status status = Status::kInProgress;
  WallTime triggered;
  Millis duration = 0ms;  // Once it is over.
  uint64_t bytes = 0;
  uint64_t uploaded_bytes = 0;
  std::string failure;
};

// The whole job at one moment.
struct TrendPoint {
  WallTime time;
  double rows_in_per_second = 0;   // From its sources.
  double rows_out_per_second = 0;  // To its sinks.
  std::optional<uint64_t> pending_records;
};

// One reason why a job is quiet or slow, in plain words.
struct Diagnosis {
  std::string kind;  // As docs/monitoring.md lists them.
  std::string node;  // The id of the node that it is about, if any.
  std::string message;
  std::string hint;
};

}  // namespace millrace
