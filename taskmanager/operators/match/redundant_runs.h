#pragma once

#include <vector>

#include "taskmanager/operators/match/formula.h"

namespace millrace {

// Drops the runs that can never be a match, because an earlier run will take the same rows and be preferred.
//
// With PATTERN (A+ B), each row that suits A starts a run. If the conditions read only the current row, then after
// A A A the runs from the three rows have one future: all complete at the same B, or all fail. The first is then the
// match, and AFTER MATCH SKIP PAST LAST ROW discards the others. So they need not be tried with each further row.
//
// The runs are those of one partition, by their start.
void DropRedundantRuns(const pb::MatchSpec& spec, std::vector<MatchRun>& runs);

}  // namespace millrace
