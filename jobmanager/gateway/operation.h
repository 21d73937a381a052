#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "jobmanager/gateway/result_page.h"
#include "jobmanager/gateway/text_position.h"
#include "jobmanager/job_manager.h"

namespace millrace {

// Counts the queries whose results are being held, each of which may fill a buffer. Safe from any thread.
class QueryLimit {
 public:
  explicit QueryLimit(int64_t most) : most_(most) {}

  // The place is free again when the pointer is dropped, which must be before this is. Throws if none is left.
  std::shared_ptr<void> Take();

 private:
  const int64_t most_;
  std::atomic<int64_t> taken_ = 0;
};

// One statement of a session, from its arrival until its result has been fetched. Safe from any thread.
class Operation {
 public:
  enum class Status : uint8_t { kRunning, kFinished, kCanceled, kError, kTimeout };

  struct Plan {
    PlannedStatement statement;
    Settings settings;  // The settings that hold for the statement.
  };

  // `queries` may be null. With a `time_limit` above 0, Expire ends the statement, or its query, after that long.
  Operation(JobManager& manager, Submitter submitter, QueryLimit* queries, Millis time_limit);

  // Plans the statement and starts its job. `locate` says where in its text an error lies.
  void Run(const std::function<Plan()>& plan, const std::function<TextRange(SourceSpan)>& locate);
  // Also cancels its query, or an INSERT that it is waiting for.
  void Cancel();
  // Ends it if it is past its time limit, or if its query's rows have not been asked for in `fetch_timeout`.
  void Expire(Millis fetch_timeout);

  Status status() const;
  std::optional<TextRange> error_range() const;
  // Pages are numbered from 0, and a page that is not ready takes no number. The last page may be fetched again.
  // Throws what the statement or its query failed with.
  ResultPage Fetch(uint64_t number, Millis max_wait);

 private:
  void Start(Plan plan);
  void AwaitJob(const std::string& job_id);
  void Abandon(Status status, Error why);
  ResultPage NextPage(Millis max_wait);
  // Requires the fetch lock.
  void EndQuery(std::optional<Error> error);

  JobManager& manager_;
  const Submitter submitter_;
  QueryLimit* const queries_;
  const SteadyTime deadline_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  Status status_ = Status::kRunning;
  std::optional<Error> error_;
  std::optional<TextRange> error_range_;
  SteadyTime last_fetched_;
  bool holds_query_ = false;
  ResultHeader header_;  // Only Run writes it, before the status is kFinished.

  // Taken before the other lock. It guards the rest once the status is kFinished; until then only Run uses them.
  std::mutex fetch_mutex_;
  ChangeBatch fixed_rows_;
  std::shared_ptr<ResultBuffer> results_;
  std::shared_ptr<void> query_place_;
  uint64_t next_number_ = 0;
  ResultPage last_page_;
};

}  // namespace millrace
