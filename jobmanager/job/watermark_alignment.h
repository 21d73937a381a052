#pragma once

#include <map>
#include <optional>
#include <vector>

#include "core/time/clock.h"
#include "proto/control.pb.h"

namespace millrace {

// Tells the source subtasks of one attempt when the slowest of their group has come as far as they await. The subtasks'
// side of this is SourceAlignment. No threads, files or clock reads.
//
// Only subtasks that are behind count as slow, and so do those that have yet to report. No subtask is made to wait for
// more than its own position. So the slowest is always answered, and a group cannot deadlock.
class WatermarkAlignment {
 public:
  // Takes an event with `alignment`, and returns the answers that have become due.
  [[nodiscard]] std::vector<pb::ManagerMessage::ToReader> Handle(const pb::WorkerMessage::TaskEvent& event);

 private:
  struct Member {
    Watermark position;
    bool is_behind = false;
    std::optional<Watermark> awaited;
  };
  using Group = std::map<std::pair<uint32_t, uint32_t>, Member>;  // By stage and subtask.

  std::map<uint32_t, Group> groups_;
};

}  // namespace millrace
