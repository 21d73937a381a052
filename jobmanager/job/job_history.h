#pragma once

#include "jobmanager/job/job_status.h"
#include "proto/checkpoint.pb.h"

// What a job has been through, as its manifests and its outcome keep it.
namespace millrace {

pb::JobHistory HistoryOf(const JobInfo& job);

// For the info of a job that this job manager has inherited.
void RecallHistory(const pb::JobHistory& history, JobInfo& job);

}  // namespace millrace
