#pragma once

#include <optional>

#include "connectors/task_lease.h"
#include "jobmanager/job/job_status.h"
#include "jobmanager/store/job_store.h"

// What is stored and what is deleted when a job ends. A crash after any step leaves the rest to the next job manager.
namespace millrace {

JobInfo InfoOf(const pb::StoredOutcome& outcome);
pb::StoredOutcome OutcomeOf(const pb::StoredJob& job, JobStatus status, const std::optional<Error>& failure);

// Once it returns, no job manager resumes the job. Throws if storage is out of reach, or a later term has the job.
void StoreEnding(const pb::StoredJob& job, const pb::StoredOutcome& outcome, const JobStore& store, FileSystem& files);

// What the job's settings keep of its checkpoints. Only a job in a store is kept for a time, since it takes a job
// manager that lasts to delete it afterwards.
std::optional<RetainedCheckpoint> RetentionOf(const pb::StoredJob& job, const pb::StoredOutcome& outcome,
                                              bool is_stored);

// Publishes the output of the last checkpoint of a job that was stopped or cancelled. Then deletes the job's
// checkpoints, or if one is retained all that it does not name, and then the job from any store. A checkpoint whose
// output cannot be published is retained. Throws kTransient if storage is out of reach or the lease lapses, and may
// then be called again. Requires that the job's tasks have stopped.
std::optional<RetainedCheckpoint> CleanUpAfter(const pb::StoredJob& job, const pb::StoredOutcome& outcome,
                                               const JobStore* store, FileSystem& files, const TaskLease& lease = {});

// Deletes what is left of a folder of checkpoints. Throws kTransient if the folder above it is away.
void RemoveCheckpoints(const std::string& directory, FileSystem& files);

}  // namespace millrace
