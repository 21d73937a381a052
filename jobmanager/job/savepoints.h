#pragma once

#include <string>

#include "connectors/task_lease.h"
#include "io/mount_guard.h"
#include "jobmanager/restore/state_fate.h"
#include "proto/checkpoint.pb.h"
#include "proto/job_store.pb.h"

// A savepoint is a folder laid out like a job's checkpoints, with one manifest, that names nothing outside it.
namespace millrace {

// Copies a completed checkpoint of a running job to a new folder in `directory`, and returns that. It first waits for
// the job to publish the checkpoint's output, but only while it `is_running`.
std::string ExportSavepoint(const pb::StoredJob& job, pb::Manifest checkpoint, const std::string& directory,
                            FileSystem& files, const TaskLease& is_running);

// What ImportSavepoint would do. With an empty path, all state starts empty.
std::vector<StateFate> PreviewSavepoint(const pb::StoredJob& job, const std::string& path, FileSystem& files);

// The state of a savepoint, or of a retained checkpoint, that the job's operators can take, with its files copied to
// the job's own checkpoints. Throws if it is damaged, or if state would be dropped and the job's settings forbid that.
pb::Manifest ImportSavepoint(const pb::StoredJob& job, const std::string& path, FileSystem& files);

}  // namespace millrace
