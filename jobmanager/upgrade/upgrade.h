#pragma once

#include <optional>
#include <string>

#include "jobmanager/job_manager.h"
#include "jobmanager/store/job_store.h"

namespace millrace {

// Carries a stored upgrade out, from wherever it has come to:
//   keeping state   stop the old job ─▶ start the new ─▶ wait for its first checkpoint
//   rebuilding      rehearse ─▶ stop the old job ─▶ write the differences ─▶ start the new ─▶ wait likewise
// If a step fails, the old query runs again from where it was stopped, unless differences have been written. It keeps
// no state of its own: which of the jobs exist, and how they have ended, says what is left to do. So at no time, and
// after no crash, do two of them write.
//
// Returns why it has failed, if it has. Throws UpgradeInterrupted if the job manager is suspended.
std::optional<Error> CarryOut(const pb::StoredUpgrade& upgrade, JobManager& manager, const JobStore& store);

// The graph, set to start from that savepoint or checkpoint.
pb::JobGraph StartingFrom(pb::JobGraph graph, const std::string& path);

}  // namespace millrace
