#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/error.h"
#include "core/ids.h"
#include "core/process/work_queue.h"
#include "io/file.h"
#include "proto/control.pb.h"
#include "proto/job_store.pb.h"

namespace millrace {

// Runs the coordinators of a job's sources, attempt after attempt. It is used under the job manager's lock, and the
// coordinators run on a thread of their own, because they wait for outside systems.
class SourceCoordinators {
 public:
  struct Host {
    FileSystem& files;
    // Runs a function under the job manager's lock.
    std::function<void(const std::function<void()>&)> locked;
    // Both are called under that lock, and only between Start and Stop of the attempt that they concern.
    std::function<void(pb::ManagerMessage::ToReader)> send;
    std::function<void(const Error&)> fail;
  };
  using Snapshots = std::vector<pb::NodeSnapshot>;

  explicit SourceCoordinators(Host host) : host_(std::move(host)) {}
  // Waits for the thread, and so must not run under the lock.
  ~SourceCoordinators();

  void Start(const pb::StoredJob& job, uint32_t attempt, const pb::Manifest& restored);
  void Stop();

  void Receive(uint32_t stage, uint32_t subtask, std::string message);
  // Calls `then` under the lock, before any coordinator can send another message, unless the attempt stops first.
  void Snapshot(CheckpointId id, std::function<void(Snapshots)> then);
  // Lets the coordinators do what is due. Returns when that is next.
  SteadyTime Advance(SteadyTime now);

 private:
  struct Attempt;

  // Runs `work` on the thread, and then each coordinator's Tick.
  void Post(std::function<void(Attempt&)> work);
  void IfCurrent(const Attempt& attempt, const std::function<void()>& work) const;

  const Host host_;
  std::shared_ptr<Attempt> attempt_;  // Null unless one is running, and has a source with a coordinator.
  SteadyTime next_tick_ = SteadyTime::Never();
  std::optional<WorkQueue> thread_;
};

}  // namespace millrace
