#pragma once

#include <list>
#include <string>
#include <vector>

#include "jobmanager/job/job_status.h"

namespace millrace {

// Drops the oldest of the jobs that have ended, beyond the latest 200, and returns their ids. Two kinds stay until they
// are dismissed: a failed INSERT, and the last job of each pipeline.name, from which `millrace apply` goes on.
std::vector<std::string> ForgetOldJobs(std::list<JobInfo>& ended);

// The last job of that name which has got anywhere, or null. It may be running.
const JobInfo* LastJobNamed(const std::vector<JobInfo>& jobs, const std::string& name);

// The job's earlier versions, whose state is older than its own and must not be resumed, and then the job itself.
std::vector<std::string> DismissedWith(const std::string& job_id, const std::list<JobInfo>& ended);

// Takes a job's id, its name, or the start of its id. A name stands for the job that is running, or else for the
// newest. Throws kQuery if it could mean several, or none. The jobs are in the order of their submission.
std::string FindJobId(const std::vector<JobInfo>& jobs, const std::string& given);

}  // namespace millrace
