#pragma once

#include "io/file.h"
#include "proto/job_store.pb.h"

namespace millrace {

// For a job whose tasks have stopped, and whose last checkpoint's output has been published: tells the consumer groups
// of its sources how far that checkpoint has read. A failure is logged, and leaves a group behind.
void CommitGroupOffsets(const pb::StoredJob& job, FileSystem& files);

}  // namespace millrace
