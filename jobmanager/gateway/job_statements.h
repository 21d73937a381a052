#pragma once

#include <functional>

#include "jobmanager/job_manager.h"
#include "planner/sql_session.h"

namespace millrace {

// How long a statement waits for a job before it asks again whether it was cancelled.
inline constexpr Millis kCancellationCheck = 100ms;

// As Flink's SHOW JOBS gives it.
PlannedStatement TableOfJobs(std::span<const JobInfo> jobs);

// Carries out SHOW JOBS, DESCRIBE JOB or STOP JOB, and gives its result. It waits for a job to stop only for as long
// as `is_wanted` holds.
PlannedStatement RunJobCommand(const JobCommand& command, const Settings& settings, JobManager& manager,
                               const std::function<bool()>& is_wanted);

// Gives the statement its job with cross products, if it has one and that loses less of the savepoint's state.
void ChooseJobForSavepoint(PlannedStatement& planned, JobManager& manager);

// Gives a table of what would become of each part of the job's state, in place of running it.
PlannedStatement DryRun(const PlannedStatement& planned, JobManager& manager);

// Under millrace.apply: makes the cluster run the INSERT, and gives a table of what that takes or has taken.
PlannedStatement ApplyJob(const PlannedStatement& planned, const Settings& settings, JobManager& manager,
                          const Submitter& submitter, const std::function<bool()>& is_wanted);

// The statement's job, and then those that earlier releases made of it.
std::vector<const pb::JobGraph*> PlansOf(const PlannedStatement& planned);

}  // namespace millrace
