#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/ids.h"
#include "io/mount_guard.h"
#include "jobmanager/store/recovery_point.h"
#include "proto/job_store.pb.h"

namespace millrace {

// The jobs of a cluster in storage: a file for each job that is to run or to be cleaned up after, one for each
// outcome, each upgrade, and each checkpoint that is retained for a time. A job's file holds its tables' options,
// passwords included, so on a disk only its owner can read it. Safe from any thread.
class JobStore {
 public:
  // Begins a new term, which ends all earlier ones.
  JobStore(FileSystem& files, const std::string& data_directory, std::function<void(const Error&)> on_deposed);

  struct Content {
    std::vector<pb::StoredJob> jobs;
    std::vector<pb::StoredOutcome> outcomes;
    std::vector<pb::StoredRetention> retentions;
    std::vector<pb::StoredUpgrade> upgrades;
  };
  // Throws, with the file's name, if one is damaged: to start without a job would be to lose it silently.
  Content Load() const;

  // Once it returns, every later term finds the job. After an error that is unknown.
  void Add(pb::StoredJob job) const;
  // Once either returns, the job is not resumed.
  void End(pb::StoredOutcome outcome) const;
  void Remove(const std::string& id) const;
  void ForgetOutcome(const std::string& id) const;

  void AddRetention(pb::StoredRetention retention) const;
  void RemoveRetention(const std::string& job_id) const;

  void AddUpgrade(const pb::StoredUpgrade& upgrade) const;
  void RemoveUpgrade(const pb::StoredUpgrade& upgrade) const;

  // From then on the old job must not run again, since the sinks may hold rows of the new one.
  void MakeIrreversible(const pb::StoredUpgrade& upgrade) const;
  bool IsIrreversible(const pb::StoredUpgrade& upgrade) const;
  // Whether it is the old job of such an upgrade, even of one that has failed since.
  bool IsOverwritten(const std::string& job_id) const;

  // For all that lies in the data directory. It fails while the directory's volume is away.
  FileSystem& files() const { return *files_; }
  const Term& term() const { return term_; }
  // Throws if a later term has begun, or if the data directory is not the one in which this term began.
  void RequireTerm() const;

 private:
  std::string PathOf(const std::string& id, std::string_view suffix) const;
  // A path within the data directory is stored relative to it, so that the directory can be moved.
  std::string ToStoredPath(const std::string& path) const;
  std::string FromStoredPath(const std::string& path) const;

  FileSystem* unguarded_files_;
  std::unique_ptr<MountGuard> files_;
  std::string home_;
  Term term_;
  const std::string term_content_ = RandomId();  // Tells this term's file from another's of the same number.
};

}  // namespace millrace
