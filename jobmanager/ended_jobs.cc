#include "jobmanager/ended_jobs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <span>

namespace millrace {
namespace {

bool CanBeFollowed(const JobInfo& job) { return job.named_plan && (job.has_own_checkpoint || !HasEnded(job.status)); }

}  // namespace

std::vector<std::string> ForgetOldJobs(std::list<JobInfo>& ended) {
  constexpr size_t kRememberedJobs = 200;
  std::map<std::string_view, const JobInfo*> last_of_name;
  for (const JobInfo& job : ended) {
    if (CanBeFollowed(job)) last_of_name[job.name] = &job;
  }
  std::vector<std::string> forgotten;
  size_t later = ended.size();
  ended.remove_if([&](const JobInfo& job) {
    const bool is_kept = (job.status == JobStatus::kFailed && !job.is_query) ||
                         (CanBeFollowed(job) && last_of_name.at(job.name) == &job);
    if (--later < kRememberedJobs || is_kept) return false;
    forgotten.push_back(job.id);
    return true;
  });
  return forgotten;
}

const JobInfo* LastJobNamed(const std::vector<JobInfo>& jobs, const std::string& name) {
  const JobInfo* last = nullptr;
  for (const JobInfo& job : jobs) {
    if (job.name == name && CanBeFollowed(job) && (last == nullptr || HasEnded(last->status))) last = &job;
  }
  // The first version has ended before its first checkpoint. It has kept the offsets at which it began.
  for (const JobInfo& job : last == nullptr ? std::span(jobs) : std::span<const JobInfo>()) {
    if (job.name == name && job.named_plan && job.retained_checkpoint) last = &job;
  }
  return last;
}

std::vector<std::string> DismissedWith(const std::string& job_id, const std::list<JobInfo>& ended) {
  const auto dismissed = std::ranges::find(ended, job_id, &JobInfo::id);
  std::vector<std::string> ids;
  for (auto job = ended.begin(); dismissed != ended.end() && dismissed->named_plan && job != dismissed; ++job) {
    const bool is_superseded = dismissed->has_own_checkpoint || !job->has_own_checkpoint;
    if (job->named_plan && job->name == dismissed->name && is_superseded) ids.push_back(job->id);
  }
  ids.push_back(job_id);
  return ids;
}

std::string FindJobId(const std::vector<JobInfo>& jobs, const std::string& given) {
  constexpr size_t kShortestPrefix = 4;
  std::vector<std::string> matches;
  std::string newest_ended;
  std::vector<std::string> names;
  for (const JobInfo& job : jobs) {
    if (job.id == given) return given;
    names.push_back(job.name);
    // A query has the pipeline.name of its session too.
    if (job.name == given && HasEnded(job.status)) {
      if (!job.is_query || newest_ended.empty()) newest_ended = job.id;
    } else if (job.name == given || (given.size() >= kShortestPrefix && job.id.starts_with(given))) {
      matches.push_back(job.id);
    }
  }
  if (matches.size() > 1) {
    throw Error(Fault::kQuery, fmt::format("'{}' could mean {} jobs", Sample(given), matches.size()),
                fmt::format("give one of their ids: {}", fmt::join(matches, ", ")));
  }
  if (!matches.empty()) return matches[0];
  if (!newest_ended.empty()) return newest_ended;
  throw Error(Fault::kQuery, fmt::format("there is no job '{}'", Sample(given)), SuggestName(given, names));
}

}  // namespace millrace
