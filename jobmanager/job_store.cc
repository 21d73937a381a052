#include "jobmanager/job_store.h"

#include <fmt/core.h>

#include "state/record_file.h"

namespace millrace {
namespace {

constexpr RecordFormat kJobFormat{"MILLJOBS", 1, "stored job"};
constexpr RecordFormat kOutcomeFormat{"MILLDONE", 1, "stored job outcome"};
constexpr std::string_view kJobSuffix = ".job";
constexpr std::string_view kOutcomeSuffix = ".outcome";

std::string PathOf(const std::string& directory, const std::string& id, std::string_view suffix) {
  return fmt::format("{}/{}{}", directory, id, suffix);
}

}  // namespace

JobStore::Content JobStore::Load() const {
  Content content;
  for (const FileInfo& file : files_->List(directory_)) {
    if (file.path.ends_with(kOutcomeSuffix)) {
      ReadRecord(*files_, file.path, kOutcomeFormat, content.outcomes.emplace_back());
    } else if (file.path.ends_with(kJobSuffix)) {
      const std::string stem = file.path.substr(0, file.path.size() - kJobSuffix.size());
      if (files_->Stat(stem + std::string(kOutcomeSuffix))) {
        files_->Remove(file.path);
      } else {
        ReadRecord(*files_, file.path, kJobFormat, content.jobs.emplace_back());
      }
    }
  }
  return content;
}

void JobStore::Add(const pb::StoredJob& job) const {
  files_->CreateIfAbsent(PathOf(directory_, job.id(), kJobSuffix), EncodeRecord(kJobFormat, job));
}

void JobStore::End(const pb::StoredOutcome& outcome) const {
  const std::string job = PathOf(directory_, outcome.id(), kJobSuffix);
  try {
    files_->CreateIfAbsent(PathOf(directory_, outcome.id(), kOutcomeSuffix), EncodeRecord(kOutcomeFormat, outcome));
  } catch (...) {
    // On a full disk the outcome is lost, but the job must still not run again.
    files_->Remove(job);
    throw;
  }
  files_->Remove(job);
}

void JobStore::Forget(const std::string& id) const { files_->Remove(PathOf(directory_, id, kOutcomeSuffix)); }

}  // namespace millrace
