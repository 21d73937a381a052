#include "client/commands/jobs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "client/commands/job_report.h"
#include "client/commands/process.h"
#include "core/time/time_zone.h"
#include "io/storage.h"
#include "jobmanager/gateway/job_statements.h"

namespace millrace {

void ListJobs(Engine& engine, OutputFormat format) {
  std::vector<JobInfo> jobs = engine.ListJobs();
  for (JobInfo& job : jobs) job.name = Sample(job.name);
  const PlannedStatement table = TableOfJobs(jobs);
  PrintWhole({.kind = table.kind, .fields = table.fields, .time_zone = TimeZone::Named("default").name()}, table.rows,
             format);
}

void PrintWhole(const ResultHeader& header, const ChangeBatch& rows, OutputFormat format) {
  const std::unique_ptr<Printer> printer = MakePrinter(format, header);
  Buffer text;
  printer->Print(rows, text);
  printer->Finish(text);
  WriteOutput(text.view());
}

void ShowJob(Engine& engine, const std::string& job_id, bool shows_sql) {
  const JobInfo job = engine.AwaitJob(job_id);
  WriteOutput(shows_sql ? job.sql + "\n" : JobReport(job));
}

std::string TakeSavepoint(Engine& engine, const std::string& job_id, SavepointRequest request) {
  if (!request.directory.empty()) request.directory = StoragePath(request.directory);
  const std::string request_id = engine.StartSavepoint(job_id, request);
  std::optional<std::string> path;
  while (!path) path = engine.AwaitJob(job_id).SavepointPath(request_id);
  return *path;
}

void SaveJob(Engine& engine, const std::string& job_id, SavepointRequest request) {
  WriteOutput(TakeSavepoint(engine, job_id, std::move(request)) + "\n");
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
