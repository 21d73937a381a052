#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "jobmanager/job_manager.h"
#include "proto/job_graph.pb.h"

namespace millrace {

// The live jobs that have a pipeline.name, so that a script which is submitted again starts nothing twice.
//
// As in Flink, the several INSERTs of one script may share a name. So may those that are sent to a session one by one,
// as from the console, if each writes to other tables. One that writes to the same table is an edit, and is refused.
// Not safe from several threads.
class NamedJobs {
 public:
  // Gives the parallelism that a live job has, or is on its way to.
  using CurrentParallelism = std::function<uint32_t(const std::string& job_id)>;

  // `server_settings` are those that every session begins with.
  explicit NamedJobs(Settings server_settings) : server_settings_(std::move(server_settings)) {}

  static bool HasName(const pb::JobGraph& graph);

  // Of what the graph computes.
  static uint64_t DigestOf(const pb::JobGraph& graph);

  // As JobManager::CompareWithNamed.
  std::optional<NameComparison> Compare(std::span<const pb::JobGraph* const> plans,
                                        const CurrentParallelism& parallelism_of) const;

  // The job that stands for this submission, if one does. Throws if that job has other settings than the submission
  // asks for, or if the name is taken by another query. A job that runs one of `earlier_plans` runs the same query.
  std::optional<std::string> Find(const pb::JobGraph& graph, std::span<const pb::JobGraph* const> earlier_plans,
                                  const Submitter& submitter, const CurrentParallelism& parallelism_of);
  void Add(const std::string& job_id, const pb::JobGraph& graph, const Submitter& submitter);
  void Remove(const std::string& job_id) { jobs_.erase(job_id); }

 private:
  struct Entry {
    std::string name;
    pb::JobGraph plan;  // The scalable one, so that a rescaled job is still the same.
    std::vector<uint64_t> library_hashes;
    Settings settings;    // As submitted.
    std::string session;  // The last that submitted it.
    bool is_of_earlier_release = false;
  };
  Settings server_settings_;
  std::map<std::string, Entry> jobs_;
};

}  // namespace millrace
