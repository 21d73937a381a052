#include "jobmanager/store/job_store.h"

#include <fmt/format.h>

#include "core/ids.h"
#include "core/settings/query_settings.h"
#include "planner/state/describe_graph.h"
#include "state/checkpoints/numbered_files.h"
#include "state/checkpoints/record_file.h"

namespace millrace {
namespace {

constexpr RecordFormat kJobFormat{"MILLJOBS", 2, "stored job"};
constexpr RecordFormat kOutcomeFormat{"MILLDONE", 1, "stored job outcome"};
constexpr RecordFormat kRetentionFormat{"MILLKEPT", 1, "record of a retained checkpoint"};
constexpr RecordFormat kUpgradeFormat{"MILLNEXT", 1, "stored upgrade"};
constexpr std::string_view kUpgradeSuffix = ".upgrade";
constexpr std::string_view kIrreversibleSuffix = ".irreversible";
constexpr std::string_view kOverwrittenSuffix = ".overwritten";
constexpr std::string_view kRetentionSuffix = ".retained";
constexpr std::string_view kJobSuffix = ".job";
constexpr std::string_view kOutcomeSuffix = ".outcome";

// A graph of version 1 does not describe its state. Its nodes keep their ids, under which their checkpoints are filed.
void UpgradeVersion1Graph(pb::JobGraph& graph) {
  const std::string& time_zone = graph.settings().at(setting::kLocalTimeZone.key);
  planner::DescribeState(graph, time_zone);
  if (graph.has_scalable()) planner::DescribeState(*graph.mutable_scalable(), time_zone);
}

NumberedFiles Terms(FileSystem& files, const std::string& home) { return {files, home + "jobs", "term-"}; }

}  // namespace

JobStore::JobStore(FileSystem& files, const std::string& data_directory, std::function<void(const Error&)> on_deposed)
    : unguarded_files_(&files), home_(data_directory + "/"), term_{.on_deposed = std::move(on_deposed)} {
  const NumberedFiles terms = Terms(files, home_);
  term_.epoch = terms.Newest() + 1;
  if (!terms.Replace(term_.epoch, term_content_)) term_.ThrowDeposed(home_ + "jobs");
  files_ = std::make_unique<MountGuard>(files, data_directory, terms.PathOf(term_.epoch));
}

JobStore::Content JobStore::Load() const {
  Content content;
  for (const FileInfo& file : files_->List(home_ + "jobs")) {
    try {
      if (pb::StoredOutcome outcome; file.path.ends_with(kOutcomeSuffix)) {
        ReadRecord(*files_, file.path, kOutcomeFormat, outcome);
        if (!outcome.kept_checkpoints().empty())
          outcome.set_kept_checkpoints(FromStoredPath(outcome.kept_checkpoints()));
        content.outcomes.push_back(std::move(outcome));
      } else if (pb::StoredUpgrade upgrade; file.path.ends_with(kUpgradeSuffix)) {
        ReadRecord(*files_, file.path, kUpgradeFormat, upgrade);
        content.upgrades.push_back(std::move(upgrade));
      } else if (pb::StoredJob job; file.path.ends_with(kJobSuffix)) {
        if (ReadRecord(*files_, file.path, kJobFormat, job) == 1) UpgradeVersion1Graph(*job.mutable_graph());
        job.set_checkpoint_directory(FromStoredPath(job.checkpoint_directory()));
        content.jobs.push_back(std::move(job));
      } else if (pb::StoredRetention retention; file.path.ends_with(kRetentionSuffix)) {
        ReadRecord(*files_, file.path, kRetentionFormat, retention);
        retention.set_checkpoint_directory(FromStoredPath(retention.checkpoint_directory()));
        content.retentions.push_back(std::move(retention));
      }
    } catch (const Error&) {
      // The last leader may still be cleaning up.
      if (files_->Stat(file.path)) throw;
    }
  }
  return content;
}

void JobStore::Add(pb::StoredJob job) const {
  job.set_checkpoint_directory(ToStoredPath(job.checkpoint_directory()));
  RequireTerm();
  files_->CreateIfAbsent(PathOf(job.id(), kJobSuffix), EncodeRecord(kJobFormat, job));
  RequireTerm();
}

void JobStore::End(pb::StoredOutcome outcome) const {
  outcome.set_kept_checkpoints(ToStoredPath(outcome.kept_checkpoints()));
  files_->CreateIfAbsent(PathOf(outcome.id(), kOutcomeSuffix), EncodeRecord(kOutcomeFormat, outcome));
}

void JobStore::Remove(const std::string& id) const { files_->Remove(PathOf(id, kJobSuffix)); }

void JobStore::ForgetOutcome(const std::string& id) const {
  files_->Remove(PathOf(id, kOutcomeSuffix));
  files_->Remove(PathOf(id, kOverwrittenSuffix));
}

void JobStore::AddRetention(pb::StoredRetention retention) const {
  retention.set_checkpoint_directory(ToStoredPath(retention.checkpoint_directory()));
  files_->CreateIfAbsent(PathOf(retention.job_id(), kRetentionSuffix), EncodeRecord(kRetentionFormat, retention));
}

void JobStore::RemoveRetention(const std::string& job_id) const { files_->Remove(PathOf(job_id, kRetentionSuffix)); }

void JobStore::AddUpgrade(const pb::StoredUpgrade& upgrade) const {
  RequireTerm();
  files_->CreateIfAbsent(PathOf(upgrade.new_id(), kUpgradeSuffix), EncodeRecord(kUpgradeFormat, upgrade));
  RequireTerm();
}

void JobStore::RemoveUpgrade(const pb::StoredUpgrade& upgrade) const {
  RequireTerm();
  files_->Remove(PathOf(upgrade.new_id(), kUpgradeSuffix));
  files_->Remove(PathOf(upgrade.new_id(), kIrreversibleSuffix));
}

void JobStore::MakeIrreversible(const pb::StoredUpgrade& upgrade) const {
  files_->CreateIfAbsent(PathOf(upgrade.old_id(), kOverwrittenSuffix), "");
  files_->CreateIfAbsent(PathOf(upgrade.new_id(), kIrreversibleSuffix), "");
  RequireTerm();
}

bool JobStore::IsOverwritten(const std::string& job_id) const {
  return files_->Stat(PathOf(job_id, kOverwrittenSuffix)).has_value();
}

bool JobStore::IsIrreversible(const pb::StoredUpgrade& upgrade) const {
  return files_->Stat(PathOf(upgrade.new_id(), kIrreversibleSuffix)).has_value();
}

void JobStore::RequireTerm() const {
  const NumberedFiles terms = Terms(*unguarded_files_, home_);
  if (terms.Newest() > term_.epoch) term_.ThrowDeposed(home_ + "jobs");
  // A job manager that starts while its volume is away begins term 1 in the empty mount point.
  if (files_->is_active() && files_->ReadAll(terms.PathOf(term_.epoch)) != term_content_) {
    term_.ThrowDeposed(home_ + "jobs");
  }
}

std::string JobStore::ToStoredPath(const std::string& path) const {
  return path.starts_with(home_) ? path.substr(home_.size()) : path;
}

std::string JobStore::FromStoredPath(const std::string& path) const {
  const bool is_absolute = path.starts_with('/') || path.find("://") != std::string::npos;
  return is_absolute ? path : home_ + path;
}

std::string JobStore::PathOf(const std::string& id, std::string_view suffix) const {
  return fmt::format("{}jobs/{}{}", home_, id, suffix);
}

}  // namespace millrace
