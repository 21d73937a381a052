#include "jobmanager/gateway/operation.h"

#include <fmt/format.h>

#include "core/log.h"
#include "core/settings/job_settings.h"
#include "core/settings/query_settings.h"
#include "core/time/time_zone.h"
#include "jobmanager/gateway/job_statements.h"
#include "jobmanager/job/result_buffer.h"
#include "proto/job_graph.pb.h"

namespace millrace {
namespace {

using Kind = PlannedStatement::Kind;

constexpr size_t kPageBytes = 1 << 20;

ChangeBatch OneString(std::string_view text) {
  Column column(Type::String());
  column.AppendBytes(text);
  return {{Share(std::move(column))}, 1};
}

}  // namespace

std::shared_ptr<void> QueryLimit::Take() {
  std::shared_ptr<void> place(this, [this](void*) { --taken_; });
  if (++taken_ <= most_) return place;
  throw Error(Fault::kEnvironment, fmt::format("the job manager holds the results of {} queries already", most_),
              "close some, or raise millrace.gateway.max-queries");
}

Operation::Operation(JobManager& manager, Submitter submitter, QueryLimit* queries, Millis time_limit)
    : manager_(manager),
      submitter_(std::move(submitter)),
      queries_(queries),
      deadline_(time_limit > 0ms ? SteadyTime::Now() + time_limit : SteadyTime::Never()) {}

void Operation::Run(const std::function<Plan()>& plan, const std::function<TextRange(SourceSpan)>& locate) {
  std::optional<Error> error;
  try {
    if (status() == Status::kRunning) Start(plan());
  } catch (...) {
    error = CurrentError();
    log::Info("a statement has failed: {}", Describe(*error));
  }
  const std::lock_guard lock(mutex_);
  if (status_ != Status::kRunning) {
    if (!header_.job_id.empty()) manager_.Cancel(header_.job_id);
  } else if (error) {
    status_ = Status::kError;
    if (error->details().where) error_range_ = locate(*error->details().where);
    error_ = std::move(error);
  } else {
    status_ = Status::kFinished;
    holds_query_ = results_ != nullptr;
    last_fetched_ = SteadyTime::Now();
  }
  if (!holds_query_) {
    results_.reset();
    query_place_.reset();
  }
  changed_.notify_all();
}

void Operation::Start(Plan plan) {
  auto& [planned, settings] = plan;
  const auto is_wanted = [this] { return status() == Status::kRunning; };
  if (settings.Get(setting::kApply) != "off" && (planned.job || planned.job_command)) {
    planned = ApplyJob(planned, settings, manager_, submitter_, is_wanted);
  }
  ChooseJobForSavepoint(planned, manager_);
  const bool is_dry_run = settings.Get(setting::kDryRun);
  if (is_dry_run && planned.job) planned = DryRun(planned, manager_);
  if (is_dry_run && planned.job_command && planned.job_command->kind == JobCommand::Kind::kStop) planned = {};
  if (planned.job_command) {
    planned = RunJobCommand(*planned.job_command, settings, manager_, is_wanted);
  }
  header_ = {.kind = planned.kind,
             .fields = std::move(planned.fields),
             .time_zone = TimeZone::Named(settings.Get(setting::kLocalTimeZone)).name(),
             .is_streaming = planned.kind == Kind::kQuery && settings.Get(setting::kRuntimeMode) == "streaming",
             .updates = planned.updates,
             .order = std::move(planned.order)};
  for (const Warning& warning : planned.warnings) {
    if (std::ranges::count(header_.warnings, warning.message) == 0) header_.warnings.push_back(warning.message);
  }
  fixed_rows_ = std::move(planned.rows);
  if (planned.job) {
    if (planned.kind == Kind::kQuery && queries_ != nullptr) query_place_ = queries_->Take();
    const std::vector<const pb::JobGraph*> plans = PlansOf(planned);
    JobManager::Submitted submitted = manager_.Submit(*planned.job, std::span(plans).subspan(1), submitter_);
    if (submitted.was_running) header_.warnings.emplace_back("this job is running already, and was not started again");
    header_.job_id = submitted.job_id;
    header_.is_bounded = planned.job->bounded();
    results_ = std::move(submitted.results);
  }
  if (planned.kind == Kind::kDone || planned.kind == Kind::kInsert) {
    header_.fields = {{planned.job ? "job id" : "result", Type::String()}};
    fixed_rows_ = OneString(planned.job ? header_.job_id : "OK");
  }
  if (planned.kind == Kind::kInsert && settings.Get(setting::kDmlSync)) AwaitJob(header_.job_id);
}

void Operation::AwaitJob(const std::string& job_id) {
  std::optional<JobInfo> job;
  do {
    job = manager_.FindJob(job_id, kCancellationCheck);
  } while (job && !HasEnded(job->status) && status() == Status::kRunning);
  if (job && job->status == JobStatus::kFailed) throw Error(job->failures.back().error);
}

void Operation::Cancel() { Abandon(Status::kCanceled, {Fault::kQuery, "the statement has been cancelled"}); }

void Operation::Expire(Millis fetch_timeout) {
  const SteadyTime now = SteadyTime::Now();
  std::unique_lock lock(mutex_);
  if (status_ != Status::kRunning && !holds_query_) return;
  const bool is_unread = holds_query_ && fetch_timeout > 0ms && now - last_fetched_ > fetch_timeout;
  lock.unlock();
  if (now > deadline_) {
    Abandon(Status::kTimeout, {Fault::kQuery, "the statement has run past its executionTimeout"});
  } else if (is_unread) {
    Abandon(Status::kCanceled,
            {Fault::kEnvironment,
             fmt::format("the query was cancelled, since its rows went unread for {} ms", fetch_timeout.count()),
             "read them sooner, or raise the job manager's millrace.gateway.fetch-timeout"});
  }
}

void Operation::Abandon(Status status, Error why) {
  {
    const std::lock_guard lock(mutex_);
    if (status_ != Status::kRunning && !holds_query_) return;
    status_ = status;
    error_ = std::move(why);
    changed_.notify_all();
    if (!std::exchange(holds_query_, false)) return;  // Run cleans up.
    manager_.Cancel(header_.job_id);
  }
  const std::lock_guard lock(fetch_mutex_);
  results_.reset();
  query_place_.reset();
  last_page_ = {};
}

Operation::Status Operation::status() const {
  const std::lock_guard lock(mutex_);
  return status_;
}

std::optional<TextRange> Operation::error_range() const {
  const std::lock_guard lock(mutex_);
  return error_range_;
}

ResultPage Operation::Fetch(uint64_t number, Millis max_wait) {
  const std::lock_guard fetch_lock(fetch_mutex_);
  {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, max_wait, [&] { return status_ != Status::kRunning; });
    if (status_ == Status::kRunning) return {};
    if (error_) throw Error(*error_);
    last_fetched_ = SteadyTime::Now();
  }
  if (number == next_number_) {
    last_page_ = NextPage(max_wait);
    ++next_number_;
  } else if (number + 1 != next_number_) {
    throw Error(Fault::kQuery, fmt::format("result page {} is not to be had: the next is {}", number, next_number_));
  }
  return last_page_;
}

ResultPage Operation::NextPage(Millis max_wait) {
  // Flink's clients need a page with rows, if only none, before the end.
  ResultPage page{next_number_ == 0 || results_ ? ResultPage::State::kRows : ResultPage::State::kEnd, header_};
  std::vector<Column> no_rows = MakeColumns(TypesOf(header_.fields));
  page.rows = fixed_rows_.rows > 0 ? std::exchange(fixed_rows_, {}) : TakeBatch(no_rows, 0);
  std::vector<ChangeBatch> batches;
  try {
    for (size_t rows = 0, bytes = 0; results_ && rows < kBatchRows && bytes < kPageBytes;) {
      const ResultBuffer::Next next = results_->Take(batches.empty() ? max_wait : 0ms);
      if (next.is_end) EndQuery(std::nullopt);
      if (!next.batch) break;
      batches.push_back(DeserializeBatch(*next.batch, TypesOf(header_.fields)));
      rows += batches.back().rows;
      bytes += next.batch->size();
    }
  } catch (const Error& error) {
    // The rows before a failure are delivered first. The buffer throws again on the next page.
    if (batches.empty()) {
      EndQuery(error);
      throw;
    }
  }
  if (!batches.empty()) page.rows = Concatenate(batches);
  return page;
}

void Operation::EndQuery(std::optional<Error> error) {
  results_.reset();
  query_place_.reset();
  const std::lock_guard lock(mutex_);
  if (!std::exchange(holds_query_, false) || !error) return;
  manager_.Cancel(header_.job_id);
  status_ = Status::kError;
  error_ = std::move(error);
}

}  // namespace millrace
