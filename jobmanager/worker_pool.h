#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/time/clock.h"
#include "proto/control.pb.h"

namespace millrace {

struct WorkerLink {
  // These callbacks must not wait, or call the job manager back.
  std::function<void(pb::ManagerMessage)> send;
  std::function<void()> hang_up;  // Null for a worker in this process, which needs no heartbeats.
};

// The registered task managers, and who has their slots. Not safe from several threads.
class WorkerPool {
 public:
  struct Member {
    pb::Hello hello;
    WorkerLink link;
    uint32_t used_slots = 0;
    SteadyTime last_heard;
    bool is_leaving = false;
    std::optional<std::vector<std::string>> told_to_keep;  // The jobs whose local copies it may have.

    uint32_t FreeSlots() const { return is_leaving ? 0 : hello.slots() - used_slots; }
    pb::ProcessMetrics process;
  };

  std::map<std::string, Member>& members() { return members_; }
  size_t FreeSlots() const;

  // Gives the worker of each slot, or nothing if there are too few. Each slot goes to the least loaded worker, so
  // that a job is spread over the cluster. Within that, slot i goes back to `disks[i]`, which may have its files.
  std::optional<std::vector<pb::Hello>> Acquire(size_t slots, const std::vector<std::string>& disks);
  void Release(const std::vector<pb::Hello>& slots);

  // A worker that has gone is passed over.
  void Send(const std::string& worker, pb::ManagerMessage message) const;

 private:
  std::map<std::string, Member> members_;
};

std::set<std::string> WorkersOf(const std::vector<pb::Hello>& slots);

}  // namespace millrace
