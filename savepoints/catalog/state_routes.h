#pragma once

#include "jobmanager/rest/router.h"

namespace millrace::savepoints {

// GET /jobs/ID/state lists the tables of a job's state, for the console. The job manager must outlive the router.
void AddStateRoutes(Router& router, JobManager& manager);

}  // namespace millrace::savepoints
