#include "client/commands/script_runner.h"

#include <fmt/format.h>

#include "client/commands/process.h"
#include "core/log.h"

namespace millrace {
namespace {

using Kind = PlannedStatement::Kind;

constexpr Millis kTimeForLastCheckpoint = 5s;
// A job outlives a restart of its job manager, and so does a wait for it.
constexpr Millis kLongestOutage = 1min;

void WarnOfDroppedRows(const JobInfo& job) {
  for (const NodeInfo& node : job.nodes) {
    const uint64_t bad = node.Total().bad_records;
    const uint64_t late = node.Total().late_rows;
    if (bad > 0)
      log::Warning("{}: {} bad {} skipped or given NULLs", node.label, bad, bad == 1 ? "record was" : "records were");
    if (late > 0) log::Warning("{}: {} late {} dropped", node.label, late, late == 1 ? "row was" : "rows were");
  }
}

JobInfo AwaitThroughOutage(Engine& engine, const std::string& id) {
  for (const SteadyTime deadline = SteadyTime::Now() + kLongestOutage;;) {
    try {
      return engine.AwaitJob(id);
    } catch (const Error& error) {
      if (error.fault() != Fault::kTransient || SteadyTime::Now() > deadline || StopSignal() != 0) throw;
    }
  }
}

}  // namespace

int ScriptRunner::Run(const std::vector<std::string>& scripts) {
  for (const std::string& script : scripts) {
    for (const ScriptStatement& statement : SplitScript(script)) {
      was_cut_short_ |= StopSignal() != 0;
      if (!was_cut_short_) RunStatement(statement);
    }
  }
  return Finish({});
}

int ScriptRunner::Finish(const std::vector<ResultHeader>& inserts) {
  background_jobs_.insert(background_jobs_.end(), inserts.begin(), inserts.end());
  if (options_.waits) Await(background_jobs_);
  // A signal is how an unbounded job ends. Anything else that it ends has been left incomplete.
  return was_cut_short_ ? 128 + StopSignal() : 0;
}

void ScriptRunner::RunStatement(const ScriptStatement& statement) {
  const std::unique_ptr<Statement> running = engine_.Execute(statement.text, statement.first_line);
  ResultPage page = running->Next();
  for (; page.state == ResultPage::State::kNotReady; page = running->Next()) {
    was_cut_short_ = StopSignal() != 0;
    if (was_cut_short_) return;
  }
  const ResultHeader header = page.header;
  for (const std::string& warning : header.warnings) log::Warning("{}", warning);
  if (header.kind == Kind::kInsert) {
    if (options_.is_cluster) WriteOutput(header.job_id + "\n");
    if (!header.is_bounded) background_jobs_.push_back(header);
    if (header.is_bounded && options_.waits) Await({header});
  } else if (header.kind != Kind::kDone) {
    PrintResult(*running, std::move(page));
  }
}

void ScriptRunner::PrintResult(Statement& statement, ResultPage page) {
  const ResultHeader header = page.header;
  const std::unique_ptr<Printer> printer = MakePrinter(options_.format, header);
  bool is_stopping = false;
  Buffer text;
  for (; page.state != ResultPage::State::kEnd; page = statement.Next()) {
    if (page.rows.rows > 0) printer->Print(page.rows, text);
    if (text.size() > 0) Progress::Hide();
    WriteOutput(text.view());
    text.Clear();
    if (header.job_id.empty()) continue;
    ShowProgress();
    if (StopSignal() != 0 && !std::exchange(is_stopping, true)) Stop(header);
    if (page.rows.rows == 0 && !is_stopping) CheckOtherJobs(header.job_id);
  }
  printer->Finish(text);
  Progress::Hide();
  WriteOutput(text.view());
  if (!header.job_id.empty() && !is_stopping) Await({header});
}

void ScriptRunner::Await(const std::vector<ResultHeader>& jobs) {
  bool is_stopping = false;
  for (const ResultHeader& job : jobs) {
    while (!HasEndedWell(job.job_id)) {
      if (StopSignal() != 0 && options_.is_cluster) {
        log::Warning("job {} goes on running on the cluster", job.job_id);
        was_cut_short_ = true;
        break;
      }
      if (StopSignal() != 0 && !std::exchange(is_stopping, true)) {
        for (const ResultHeader& each : jobs) Stop(each);
      }
      CheckOtherJobs(job.job_id);
      ShowProgress();
    }
  }
  Progress::Hide();
}

void ScriptRunner::CheckOtherJobs(const std::string& current) {
  if (!options_.waits || background_jobs_.empty()) return;
  const std::string& other = background_jobs_[++turn_ % background_jobs_.size()].job_id;
  if (other == current) return;
  const JobInfo job = AwaitThroughOutage(engine_, other);
  if (job.status == JobStatus::kFailed) throw Error(job.failures.back().error);
}

// A cluster's list of jobs holds those of others too.
void ScriptRunner::ShowProgress() {
  if (!options_.is_cluster) progress_.Update();
}

bool ScriptRunner::HasEndedWell(const std::string& id) {
  const JobInfo job = AwaitThroughOutage(engine_, id);
  if (job.status == JobStatus::kFailed) throw Error(job.failures.back().error);
  if (job.status == JobStatus::kCanceled && StopSignal() == 0) {
    throw Error(Fault::kEnvironment, fmt::format("job {} has been cancelled", id));
  }
  if (HasEnded(job.status)) WarnOfDroppedRows(job);
  return HasEnded(job.status);
}

void ScriptRunner::Stop(const ResultHeader& job) {
  was_cut_short_ |= job.is_bounded;
  // Part of a bounded result must not be published, since it would look like the whole.
  engine_.CancelJob(job.job_id, job.is_bounded ? 0ms : kTimeForLastCheckpoint);
}

}  // namespace millrace
