#pragma once

#include <string>

#include "jobmanager/job/job_status.h"

namespace millrace {

// In the local time zone.
std::string TimeText(WallTime time);

// What `jobs show` prints.
std::string JobReport(const JobInfo& job);

// Where it is kept, and for how long.
std::string RetentionText(const RetainedCheckpoint& retained);

}  // namespace millrace
