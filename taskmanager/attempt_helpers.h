#pragma once

#include "functions/hosted/job_helpers.h"
#include "taskmanager/task/attempt_context.h"

namespace millrace {

// Reserves the memory of an attempt's helper process, and fetches the files that this process lacks. `is_wanted` is
// asked between the pieces of a file.
functions::JobHelpers::Prepared PrepareHelperOf(const AttemptContext& attempt, functions::Language language,
                                                const std::function<bool()>& is_wanted);

}  // namespace millrace
