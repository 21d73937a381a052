#pragma once

#include <atomic>
#include <future>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "core/error.h"
#include "functions/hosted/helper_setup.h"
#include "io/child_process.h"
#include "io/directories.h"

namespace millrace::functions {

// A value that a function has registered in `open`.
struct FunctionMetric {
  std::string function;
  std::string name;  // With its groups, between dots.
  double value = 0;
};

// A process that runs users' Java or Python. A thread watches it: it logs what the functions print, takes the reports
// that the helper writes each second, and kills it if it passes its memory, is stuck in a call, or falls silent. Safe
// from any thread.
class HelperProcess {
 public:
  // Does not wait for the helper to be ready.
  explicit HelperProcess(HelperSetup setup);
  // Gives a job's functions a moment to close, and ends the process with all that it has started.
  ~HelperProcess();

  const HelperSetup& setup() const { return setup_; }

  // A pair of named pipes, which the helper serves on a thread of its own until they are closed.
  struct Pipes {
    uint32_t number = 0;
    OwnedDescriptor requests;
    OwnedDescriptor replies;
  };
  Pipes OpenPipes();

  // Why the process has ended, if it has.
  std::optional<Error> FindEnding() const;
  std::vector<FunctionMetric> MetricsOf(uint32_t pipes) const;

 private:
  class Watcher;

  const HelperSetup setup_;
  const ScratchDirectory folder_;
  std::atomic<SteadyTime> kill_at_ = SteadyTime::Never();
  mutable std::mutex mutex_;
  OwnedDescriptor input_;
  uint32_t last_pipes_ = 0;
  std::optional<Error> ending_;
  std::map<uint32_t, std::map<std::pair<std::string, std::string>, double>> metrics_;
  std::thread watcher_;
};

}  // namespace millrace::functions
