#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "core/ids.h"
#include "functions/hosted/helper_channel.h"

// How the tasks of a job reach its helper processes.
namespace millrace::functions {

// The helpers of one attempt in one process. Each starts when a task first opens a function of its language. Safe from
// any thread.
class JobHelpers {
 public:
  struct Prepared {
    HelperSetup setup;
    std::shared_ptr<void> reservation;  // Of its memory. It is held until the process has ended.
  };
  struct Helper {
    std::shared_ptr<void> reservation;
    HelperProcess process;
    std::atomic<size_t> held_bytes = 0;  // Of the accumulators that it keeps between calls, as they are saved.
  };

  // `prepare` may take long, as when it fetches the jars.
  explicit JobHelpers(std::function<Prepared(Language)> prepare) : prepare_(std::move(prepare)) {}

  Helper& Get(Language language);

 private:
  std::function<Prepared(Language)> prepare_;
  std::mutex mutex_;
  std::map<Language, std::unique_ptr<Helper>> helpers_;
};

// One task's channels to the helpers of its job. Operators make their evaluators and aggregates at many depths, so they
// find it through their thread.
class TaskHelpers {
 public:
  struct Link {
    JobHelpers::Helper& helper;
    HelperChannel channel;
    std::map<std::string, uint32_t> open_calls;  // Their numbers on the channel, by their names and keys.
    uint32_t last_instance = 0;
    uint64_t last_accumulator = 0;
  };

  // Makes the helpers those of this thread. Its end closes their functions, and so must follow that of the operators.
  class Scope {
   public:
    explicit Scope(TaskHelpers& helpers);
    Scope(const Scope&) = delete;
    ~Scope();
  };

  // `while_waiting` is as for a HelperChannel.
  TaskHelpers(JobHelpers& job, Subtask subtask, std::function<void()> while_waiting)
      : job_(job), subtask_(subtask), while_waiting_(std::move(while_waiting)) {}

  static TaskHelpers& OfThisThread();

  Subtask subtask() const { return subtask_; }
  Link& LinkTo(Language language);
  // Safe from any thread.
  std::vector<FunctionMetric> Metrics() const;

 private:
  JobHelpers& job_;
  const Subtask subtask_;
  const std::function<void()> while_waiting_;
  mutable std::mutex mutex_;  // For Metrics.
  std::map<Language, std::unique_ptr<Link>> links_;
};

}  // namespace millrace::functions
