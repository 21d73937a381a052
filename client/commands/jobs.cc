#include "client/commands/jobs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "client/commands/job_report.h"
#include "client/commands/process.h"
#include "core/time/time_zone.h"
#include "io/storage.h"
#include "jobmanager/gateway/job_statements.h"

namespace millrace {

std::string FindJobId(Engine& engine, const std::string& given) {
  constexpr size_t kShortestPrefix = 4;
  std::vector<std::string> matches;
  std::string newest_ended;
  std::vector<std::string> names;
  for (const JobInfo& job : engine.ListJobs()) {
    if (job.id == given) return given;
    names.push_back(job.name);
    if (job.name == given && HasEnded(job.status)) {
      newest_ended = job.id;
    } else if (job.name == given || (given.size() >= kShortestPrefix && job.id.starts_with(given))) {
      matches.push_back(job.id);
    }
  }
  if (matches.size() > 1) {
    throw Error(Fault::kQuery, fmt::format("'{}' could mean {} jobs", Sample(given), matches.size()),
                fmt::format("give one of their ids: {}", fmt::join(matches, ", ")));
  }
  if (!matches.empty()) return matches[0];
  if (!newest_ended.empty()) return newest_ended;
  throw Error(Fault::kQuery, fmt::format("there is no job '{}'", Sample(given)), SuggestName(given, names));
}

void ListJobs(Engine& engine, OutputFormat format) {
  std::vector<JobInfo> jobs = engine.ListJobs();
  for (JobInfo& job : jobs) job.name = Sample(job.name);
  const PlannedStatement table = TableOfJobs(jobs);
  const std::unique_ptr<Printer> printer =
      MakePrinter(format, {.kind = table.kind, .fields = table.fields, .time_zone = TimeZone::Named("default").name()});
  Buffer text;
  printer->Print(table.rows, text);
  printer->Finish(text);
  WriteOutput(text.view());
}

void ShowJob(Engine& engine, const std::string& job_id) { WriteOutput(JobReport(engine.AwaitJob(job_id))); }

void SaveJob(Engine& engine, const std::string& job_id, SavepointRequest request) {
  if (!request.directory.empty()) request.directory = StoragePath(request.directory);
  const std::string request_id = engine.StartSavepoint(job_id, request);
  std::optional<std::string> path;
  while (!path) path = engine.AwaitJob(job_id).SavepointPath(request_id);
  WriteOutput(*path + "\n");
}

void RescaleJob(Engine& engine, const std::string& job_id, uint32_t parallelism) {
  engine.RescaleJob(job_id, parallelism);
  WriteOutput(fmt::format("job {} runs at parallelism {}\n", job_id, parallelism));
}

void CancelJob(Engine& engine, const std::string& job_id) {
  engine.CancelJob(job_id, 0ms);
  JobInfo job;
  do {
    job = engine.AwaitJob(job_id);
  } while (!HasEnded(job.status));
  WriteOutput(fmt::format("job {} is {}\n", job.id, NameOf(job.status)));
  if (const std::optional<RetainedCheckpoint>& retained = job.retained_checkpoint) {
    // Standard output stays the one line that scripts read.
    fmt::print(stderr, "its last checkpoint is kept {}\nto resume from it: millrace submit FILE --from-savepoint {}\n",
               RetentionText(*retained), retained->directory);
  }
}

}  // namespace millrace
