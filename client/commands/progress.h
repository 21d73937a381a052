#pragma once

#include <set>
#include <string>

#include "client/engine.h"

namespace millrace {

// Tells whoever waits for jobs in this process what they are doing, on standard error: how far bounded input has been
// read, if that is a terminal, and the diagnosis of a job from which nothing has come for a while.
class Progress {
 public:
  // With a job's id it tells of that job alone, which may then be on a cluster.
  explicit Progress(Engine& engine, std::string job_id = {});
  ~Progress() { Hide(); }

  // Update may be called at any rate. It polls the jobs only a few times a second.
  void Update();
  // Must precede output to the terminal.
  static void Hide();

 private:
  void Explain(const JobInfo& job);

  Engine& engine_;
  const std::string job_id_;
  const bool is_terminal_;
  SteadyTime next_update_;
  std::set<std::string> explained_;
};

}  // namespace millrace
