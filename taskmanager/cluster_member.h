#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "io/security.h"
#include "taskmanager/worker.h"

namespace millrace {

struct MemberOptions {
  std::vector<std::string> jobmanagers;  // Each as HOST:PORT. They are tried in turn, and only a leader listens.
  std::string disk_id;
  uint32_t slots = 1;
  std::string bind_host = "127.0.0.1";
  std::string host;  // At which other task managers reach this one.
  int exchange_port = 0;
  Security security;
  WorkerOptions worker;  // The member fills in the worker's id and network.
};

// A task manager process: a Worker that registers with the job manager, and again whenever it has lost it. It stops
// its tasks when the job manager falls silent, because that will start them elsewhere.
class ClusterMember {
 public:
  // `on_refused` is called from another thread if the job manager will never take this worker.
  ClusterMember(MemberOptions options, std::function<void(const Error&)> on_refused);
  ~ClusterMember();

  // Has the job manager move every job away after a checkpoint. Waits for that, for `timeout` at most.
  void HandOver(Millis timeout);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace millrace
