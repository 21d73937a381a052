#pragma once

#include <optional>

#include "connectors/lease.h"
#include "jobmanager/job_status.h"
#include "jobmanager/job_store.h"

// What is stored and what is deleted when a job ends. A crash after any step leaves the rest to the next job manager.
namespace millrace {

JobInfo InfoOf(const pb::StoredOutcome& outcome);
pb::StoredOutcome OutcomeOf(const pb::StoredJob& job, JobStatus status, const std::optional<Error>& failure);

// Once it returns, no job manager resumes the job. Throws if storage is out of reach, or a later term has the job.
void StoreEnding(const pb::StoredJob& job, const pb::StoredOutcome& outcome, const JobStore& store, FileSystem& files);

// Deletes the job's checkpoints, or if one is retained all that it does not name, and then the job from any store.
// For a cancelled job it first publishes the output of the last checkpoint, which it retains if that fails. Once the
// lease lapses it leaves all this to the next job manager. Requires that the job's tasks have stopped.
void CleanUpAfter(const pb::StoredJob& job, JobStatus outcome, const JobStore* store, FileSystem& files,
                  const Lease& lease = {});

}  // namespace millrace
