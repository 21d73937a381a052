#include "client/commands/apply.h"

#include <absl/cleanup/cleanup.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "client/commands/jobs.h"
#include "client/commands/process.h"
#include "connectors/support/reader_support.h"
#include "core/log.h"
#include "core/settings/job_settings.h"
#include "core/time/time_zone.h"

namespace millrace {
namespace {

// An upgrade outlives a restart of its job manager, and so does the wait for it.
constexpr Millis kLongestApplyOutage = 1min;

struct AppliedJob {
  std::string name;
  std::string action;
  std::string job_id;
  std::string detail;
};

struct ApplyStopped {};

// Runs the script in a session of its own, and adds a row for each of its jobs.
void ApplyOnce(const AppliedScript& script, Engine& engine, bool warns, std::vector<AppliedJob>& jobs) {
  engine.BeginScript();
  for (const std::string& text : script.texts) {
    for (const ScriptStatement& statement : SplitScript(text)) {
      const std::unique_ptr<Statement> running = engine.Execute(statement.text, statement.first_line);
      ResultPage page;
      do {
        if (StopSignal() != 0) throw ApplyStopped();
        page = running->Next();
      } while (page.state == ResultPage::State::kNotReady);
      for (const std::string& warning : warns ? page.header.warnings : std::vector<std::string>())
        log::Warning("{}", warning);
      if (page.header.fields.size() != 4 || page.header.fields[1].name != "action") continue;
      const auto cell = [&](size_t column) { return std::string(page.rows.columns[column]->GetBytes(0)); };
      jobs.push_back({cell(0), cell(1), cell(2), cell(3)});
    }
  }
}

class Applier {
 public:
  Applier(const Settings& settings, const ConnectWith& connect, bool awaits_cluster)
      : settings_(settings), connect_(connect), is_patient_(awaits_cluster) {}

  // Returns whether the script has been applied whole. Its rows are added either way.
  bool Apply(const AppliedScript& script, bool is_dry_run, std::vector<AppliedJob>& all) {
    Settings settings = settings_;
    settings.Set(setting::kDryRun.key, is_dry_run ? "true" : "false");
    std::vector<AppliedJob> jobs;
    const bool is_whole = ApplyThroughOutages(script, settings, jobs);
    all.insert(all.end(), jobs.begin(), jobs.end());
    return is_whole;
  }

 private:
  // To apply a script twice does no harm, so it is begun again if its session is lost.
  bool ApplyThroughOutages(const AppliedScript& script, const Settings& settings, std::vector<AppliedJob>& jobs) {
    for (SteadyTime deadline = SteadyTime::Never();; connectors::Pause(200ms)) {
      const std::unique_ptr<Engine> engine = connect_(settings);
      jobs.clear();
      try {
        ApplyOnce(script, *engine, settings.Get(setting::kDryRun), jobs);
        is_patient_ = true;
        return true;
      } catch (const Error& error) {
        const Engine::Contact contact = engine->contact();
        is_patient_ |= contact != Engine::Contact::kNone;
        if (contact != Engine::Contact::kNone || deadline == SteadyTime::Never())
          deadline = SteadyTime::Now() + kLongestApplyOutage;
        if (contact != Engine::Contact::kKept && is_patient_ && SteadyTime::Now() < deadline) continue;
        log::Write(log::Level::kError, Describe(error.Within(script.path)));
        return false;
      }
    }
  }

  const Settings& settings_;
  const ConnectWith& connect_;
  bool is_patient_;  // A job manager that has never answered may be at another address.
};

void RequireDistinctNames(const std::vector<AppliedJob>& jobs) {
  std::set<std::string_view> names;
  for (const AppliedJob& job : jobs) {
    if (names.insert(job.name).second) continue;
    throw Error(Fault::kQuery, fmt::format("two INSERTs have the pipeline.name '{}'", Sample(job.name)),
                "give each a name of its own, or put them in one statement set");
  }
}

// Stops the named jobs that are not among `applied`.
void Prune(Engine& engine, bool is_dry_run, const std::vector<AppliedJob>& applied, std::vector<AppliedJob>& stopped) {
  for (const JobInfo& job : engine.ListJobs()) {
    if (!job.named_plan || HasEnded(job.status) || std::ranges::count(applied, job.name, &AppliedJob::name) > 0)
      continue;
    const std::string detail =
        is_dry_run ? "no file names it" : "its savepoint is " + TakeSavepoint(engine, job.id, {.stops = true});
    stopped.push_back({job.name, "stop", job.id, detail});
  }
}

void PrintApplied(const std::vector<AppliedJob>& jobs, OutputFormat format) {
  if (format == OutputFormat::kTable) {
    size_t width = 0;
    for (const AppliedJob& job : jobs) width = std::max(width, Sample(job.name).size());
    for (const AppliedJob& job : jobs) {
      const std::string line =
          fmt::format("{:<{}}  {:<9}  {:<32}  {}", Sample(job.name), width, job.action, job.job_id, job.detail);
      WriteOutput(line.substr(0, line.find_last_not_of(' ') + 1) + "\n");
    }
    return;
  }
  ResultHeader header{.kind = PlannedStatement::Kind::kTable};
  for (const char* name : {"name", "action", "job id", "detail"}) header.fields.push_back({name, Type::String()});
  std::vector<Column> columns = MakeColumns(TypesOf(header.fields));
  for (const AppliedJob& job : jobs) {
    for (size_t i = 0; const std::string& text : {job.name, job.action, job.job_id, job.detail})
      columns[i++].AppendBytes(text);
  }
  PrintWhole(header, TakeBatch(columns, jobs.size()), format);
}

}  // namespace

int ApplyScripts(const std::vector<AppliedScript>& scripts, const ApplyArguments& arguments, Settings settings,
                 OutputFormat format, const ConnectWith& connect) {
  const bool is_dry_run = settings.Get(setting::kDryRun);
  settings.Set(setting::kApply.key, arguments.rebuilds ? "rebuild" : "keep-state");
  Applier applier(settings, connect, arguments.awaits_cluster);
  std::vector<AppliedJob> jobs;
  const auto apply_all = [&](bool only_plans) {
    jobs.clear();
    bool is_whole = true;
    for (const AppliedScript& script : scripts) is_whole &= applier.Apply(script, only_plans, jobs);
    return is_whole;
  };

  try {
    bool is_whole = apply_all(/*only_plans=*/true);
    RequireDistinctNames(jobs);
    if (is_whole && jobs.empty()) throw Error(Fault::kQuery, "the scripts have no INSERT");
    if (!is_whole && !is_dry_run) {
      log::Write(log::Level::kError, "nothing has been changed");
      return 1;
    }
    std::vector<AppliedJob> stopped;
    const absl::Cleanup print = [&] {
      jobs.insert(jobs.end(), stopped.begin(), stopped.end());
      PrintApplied(jobs, format);
    };
    // These go first, since a job that has been renamed must not write beside its old self.
    if (is_whole && arguments.prunes) Prune(*connect({}), is_dry_run, jobs, stopped);
    if (!is_dry_run) is_whole = apply_all(/*only_plans=*/false);
    return is_whole ? 0 : 1;
  } catch (const ApplyStopped&) {
    log::Warning("an upgrade that has begun goes on in the job manager");
    return 128 + StopSignal();
  }
}

}  // namespace millrace
