#include "jobmanager/gateway/job_statements.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/settings/job_settings.h"
#include "core/time/datetime.h"
#include "jobmanager/job/job_setup.h"
#include "jobmanager/restore/state_fate.h"
#include "jobmanager/upgrade/upgrades.h"
#include "proto/job_graph.pb.h"

namespace millrace {
namespace {

JobInfo Require(JobManager& manager, const std::string& id, Millis max_wait = 0ms) {
  if (auto job = manager.FindJob(id, max_wait)) return *std::move(job);
  throw Error(Fault::kQuery, fmt::format("there is no job '{}'", Sample(id)), "SHOW JOBS lists the ids");
}

}  // namespace

PlannedStatement TableOfJobs(std::span<const JobInfo> jobs) {
  PlannedStatement table{.kind = PlannedStatement::Kind::kTable};
  for (const char* name : {"job id", "job name", "status"}) table.fields.push_back({name, Type::String()});
  table.fields.push_back({"start time", Type::TimestampLtz(3)});
  std::vector<Column> columns = MakeColumns(TypesOf(table.fields));
  for (const JobInfo& job : jobs) {
    columns[0].AppendBytes(job.id);
    columns[1].AppendBytes(job.name);
    columns[2].AppendBytes(NameOf(job.status));
    AppendTimestamp(Timestamp::FromMillis(job.submitted.millis()), columns[3]);
  }
  table.rows = TakeBatch(columns, jobs.size());
  return table;
}

void ChooseJobForSavepoint(PlannedStatement& planned, JobManager& manager) {
  const bool has_choice = planned.job_with_cross_products || planned.job_with_retracting_top_n;
  if (!has_choice || SavepointOf(*planned.job).empty()) return;
  const auto losses_of = [&](const pb::JobGraph& job) {
    return std::ranges::count_if(manager.Preview(job), [](const StateFate& fate) {
      return fate.kind == StateFate::Kind::kDropped || fate.needs_consent;
    });
  };
  // A plan that can stop the job is run only for a savepoint that it has written itself.
  const std::shared_ptr<const pb::JobGraph> with_top_n = planned.job_with_retracting_top_n;
  if (with_top_n && losses_of(*with_top_n) == 0 && losses_of(*planned.job) > 0) {
    planned.job = with_top_n;
    planned.updates |= planned.kind == PlannedStatement::Kind::kQuery && with_top_n->nodes().rbegin()->emits_changes();
    planned.warnings.push_back(
        {"the job keeps a Top-N that stops it at its first retraction, since the savepoint holds its rows; without the "
         "savepoint it would have none"});
  } else if (planned.job_with_cross_products && losses_of(*planned.job_with_cross_products) < losses_of(*planned.job)) {
    planned.job = planned.job_with_cross_products;
    planned.warnings.push_back(
        {"the job keeps a cross product, since the savepoint holds its rows; without the savepoint it would have "
         "none"});
  }
}

PlannedStatement DryRun(const PlannedStatement& planned, JobManager& manager) {
  PlannedStatement table{.kind = PlannedStatement::Kind::kTable, .warnings = planned.warnings};
  for (const char* name : {"fate", "operator", "state", "reason"}) table.fields.push_back({name, Type::String()});
  std::vector<Column> columns = MakeColumns(TypesOf(table.fields));
  const std::vector<StateFate> fates = manager.Preview(*planned.job);
  for (const StateFate& fate : fates) {
    columns[0].AppendBytes(NameOf(fate.kind));
    columns[1].AppendBytes(fate.owner);
    columns[2].AppendBytes(fate.part);
    columns[3].AppendBytes(fate.reason);
  }
  table.rows = TakeBatch(columns, fates.size());
  return table;
}

PlannedStatement RunJobCommand(const JobCommand& command, const Settings& settings, JobManager& manager,
                               const std::function<bool()>& is_wanted) {
  if (command.kind == JobCommand::Kind::kShow) return TableOfJobs(manager.ListJobs());
  const JobInfo job = Require(manager, command.job_id);
  if (command.kind == JobCommand::Kind::kDescribe) return TableOfJobs({&job, 1});
  if (!command.with_savepoint) {
    manager.Cancel(job.id);
    while (!HasEnded(Require(manager, job.id, kCancellationCheck).status) && is_wanted()) continue;
    return {};
  }

  const std::string directory(settings.Get(setting::kSavepointDirectory));
  const std::string request = manager.StartSavepoint(job.id, {directory, true, command.with_drain});
  std::optional<std::string> path;
  while (!path && is_wanted()) path = Require(manager, job.id, kCancellationCheck).SavepointPath(request);
  Column column(Type::String());
  column.AppendBytes(path.value_or(""));
  return {.kind = PlannedStatement::Kind::kTable,
          .fields = {{"savepoint path", Type::String()}},
          .rows = {{Share(std::move(column))}, 1}};
}

std::vector<const pb::JobGraph*> PlansOf(const PlannedStatement& planned) {
  std::vector plans{planned.job.get(), planned.job_with_cross_products.get(), planned.job_with_retracting_top_n.get()};
  std::erase(plans, nullptr);
  return plans;
}

PlannedStatement ApplyJob(const PlannedStatement& planned, const Settings& settings, JobManager& manager,
                          const Submitter& submitter, const std::function<bool()>& is_wanted) {
  if (planned.kind != PlannedStatement::Kind::kInsert || planned.job_command) {
    throw Error(Fault::kQuery, "a script that is applied says what is to run, and takes no query or job command",
                "run this statement with `millrace submit`");
  }
  const Upgrades::Applied applied =
      manager.upgrades().Apply({PlansOf(planned), submitter, settings.Get(setting::kApply) == "rebuild",
                                settings.Get(setting::kDryRun), is_wanted});
  PlannedStatement table{.kind = PlannedStatement::Kind::kTable, .warnings = planned.warnings};
  for (const char* name : {"name", "action", "job id", "detail"}) table.fields.push_back({name, Type::String()});
  std::vector<Column> columns = MakeColumns(TypesOf(table.fields));
  for (size_t i = 0; const std::string& text : {planned.job->name(), applied.action, applied.job_id, applied.detail}) {
    columns[i++].AppendBytes(text);
  }
  table.rows = TakeBatch(columns, 1);
  return table;
}

}  // namespace millrace
