#pragma once

#include <string>

#include "connectors/task_lease.h"
#include "io/mount_guard.h"
#include "jobmanager/restore/state_fate.h"
#include "proto/checkpoint.pb.h"
#include "proto/job_store.pb.h"

// A savepoint is a folder laid out like a job's checkpoints, with one manifest, that names nothing outside it.
namespace millrace {

// A job that has not ended, and its newest manifest.
struct LiveJob {
  pb::StoredJob definition;
  pb::Manifest newest;
};

struct SavedState {
  pb::Manifest manifest;
  std::string folder;  // It holds the folder `files`.
};

// The path is a folder, which stands for its newest manifest, or else one of the manifests.
SavedState ReadSavedState(const std::string& path, FileSystem& files);

// If the snapshot is a sink's, waits until its output is published, and has it hold none. Throws if the output is not
// published by the time that `may_publish` lapses.
void SettleIfSink(const pb::StoredJob& job, pb::NodeSnapshot& snapshot, FileSystem& files,
                  const TaskLease& may_publish);

// What ImportSavepoint would do. With an empty path, all state starts empty.
std::vector<StateFate> PreviewSavepoint(const pb::StoredJob& job, const std::string& path, FileSystem& files);

// The state of a savepoint, or of a retained checkpoint, that the job's operators can take, with its files copied to
// the job's own checkpoints. Throws if it is damaged, or if state would be dropped and the job's settings forbid that.
pb::Manifest ImportSavepoint(const pb::StoredJob& job, const std::string& path, FileSystem& files);

}  // namespace millrace
