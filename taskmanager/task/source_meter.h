#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "connectors/connector.h"
#include "proto/metrics.pb.h"
#include "taskmanager/task/source_watermarks.h"

namespace millrace {

// Follows each split of a source: how far it has been read, and since when it has been silent.
class SourceMeter {
 public:
  void Count(const SourceBatch& batch);
  // Makes what the reader says now visible to AddTo. `watermarks` is null if the source has none.
  void Publish(const SourceReader& reader, const SourceWatermarks* watermarks, bool is_held_back);
  void NoteBadRecord(std::string description);

  // Safe from any thread.
  void AddTo(pb::NodeMetrics& metrics) const;

 private:
  struct Split {
    uint64_t rows = 0;
    uint64_t published_rows = 0;
    SteadyTime last_heard = SteadyTime::Now();
  };

  std::vector<Split> splits_;
  mutable std::mutex mutex_;
  pb::NodeMetrics published_;
};

}  // namespace millrace
