#pragma once

#include <map>
#include <string>
#include <vector>

#include "proto/control.pb.h"
#include "proto/job_store.pb.h"

namespace millrace {

// What each task manager is sent to start an attempt, by the task manager's id. Every subtask needs every snapshot's
// watermark and connector state, but files only for its own key groups. Files make up most of a manifest, so each
// deployment names only those of its own subtasks.
std::map<std::string, pb::Deployment> MakeDeployments(const pb::StoredJob& job, const std::vector<pb::Hello>& slots,
                                                      const pb::Manifest& restore);

}  // namespace millrace
