#include "jobmanager/job/job_history.h"

#include <algorithm>

namespace millrace {

pb::JobHistory HistoryOf(const JobInfo& job) {
  pb::JobHistory history;
  for (const auto& [time, error] : job.failures) {
    pb::JobHistory::Failure& failure = *history.add_failures();
    failure.set_millis(time.millis());
    failure.set_fault(static_cast<uint32_t>(error.fault()));
    failure.set_message(error.details().message);
    failure.set_hint(error.details().hint);
  }
  for (const JobInfo::SavepointInfo& each : job.savepoints) {
    if (each.path.empty()) continue;
    pb::JobHistory::Savepoint& savepoint = *history.add_savepoints();
    savepoint.set_request_id(each.request_id);
    savepoint.set_path(each.path);
  }
  for (const NodeInfo& node : job.nodes) {
    const SubtaskInfo all = node.AllAttempts();
    pb::JobHistory::Totals& totals = *history.add_totals();
    totals.set_node_id(node.id);
    totals.set_rows_in(all.rows_in);
    totals.set_rows_out(all.rows_out);
    totals.set_bad_records(all.bad_records);
    totals.set_late_rows(all.late_rows);
  }
  history.set_restarts(job.restarts);
  history.set_stopped_at(job.stopped_at);
  return history;
}

void RecallHistory(const pb::JobHistory& history, JobInfo& job) {
  std::vector<JobInfo::Failure> failures;
  for (const pb::JobHistory::Failure& each : history.failures()) {
    failures.push_back({WallTime(each.millis()), {static_cast<Fault>(each.fault()), each.message(), each.hint()}});
  }
  job.failures.insert(job.failures.begin(), failures.begin(), failures.end());
  for (const pb::JobHistory::Savepoint& each : history.savepoints())
    job.savepoints.push_back({each.request_id(), each.path()});
  for (const pb::JobHistory::Totals& totals : history.totals()) {
    const auto node = std::ranges::find(job.nodes, totals.node_id(), &NodeInfo::id);
    if (node != job.nodes.end())
      node->earlier = {totals.rows_in(), totals.rows_out(), totals.bad_records(), totals.late_rows()};
  }
  job.restarts = history.restarts();
  job.stopped_at = history.stopped_at();
}

}  // namespace millrace
