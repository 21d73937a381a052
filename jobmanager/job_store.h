#pragma once

#include <string>
#include <vector>

#include "io/file.h"
#include "proto/job_store.pb.h"

namespace millrace {

// The jobs of a cluster on disk: a file for each job that is to run, which its outcome then replaces. A job's file
// holds its tables' options, passwords included, so only its owner can read it. Safe from any thread.
class JobStore {
 public:
  JobStore(FileSystem& files, std::string directory) : files_(&files), directory_(std::move(directory)) {}

  struct Content {
    std::vector<pb::StoredJob> jobs;
    std::vector<pb::StoredOutcome> outcomes;
  };
  // Throws, with the file's name, if one is damaged: to start without a job would be to lose it silently.
  Content Load() const;

  void Add(const pb::StoredJob& job) const;
  // Once it returns, the job is not resumed.
  void End(const pb::StoredOutcome& outcome) const;
  void Forget(const std::string& id) const;

 private:
  FileSystem* files_;
  std::string directory_;
};

}  // namespace millrace
