#pragma once

#include <string>

#include "connectors/connector.h"
#include "io/file.h"
#include "jobmanager/lifecycle/job_lifecycle.h"
#include "proto/checkpoint.pb.h"
#include "proto/job_store.pb.h"

// What follows from a job's graph and settings before it runs.
namespace millrace {

bool IsQuery(const pb::JobGraph& graph);
// Whether any of the job's statements is an INSERT OVERWRITE.
bool Overwrites(const pb::JobGraph& graph);
// The path that the job starts from, or an empty one.
std::string SavepointOf(const pb::JobGraph& graph);
uint32_t SlotsNeeded(const pb::JobGraph& graph);
size_t CountTasks(const pb::JobGraph& graph);
// How many of the job's newest checkpoints are kept.
size_t RetainedCheckpoints(const pb::JobGraph& graph);

// The parallelism of the stages that have none of their own.
uint32_t ParallelismOf(const pb::JobGraph& graph);
// The one that the job had when it wrote the manifest.
uint32_t ParallelismAt(const pb::Manifest& manifest, const pb::JobGraph& graph);
// Changes to the graph's scalable plan, unless it has that parallelism already.
void SetParallelism(pb::JobGraph& graph, uint32_t parallelism);

// Where the job's checkpoints go, or "" if it stores none. A cluster stores those of every INSERT. Otherwise they are
// stored if an interval is set, or if a sink would never publish without them.
std::string ChooseCheckpointDirectory(const pb::StoredJob& job, bool is_cluster, const std::string& data_directory);

// For the job manager's calls on a node's connector.
ConnectorContext ContextOf(const pb::StoredJob& job, const pb::Node& node, FileSystem& files);

// The snapshots that a manifest has of a source or a sink, but for those that are empty.
std::vector<std::string> ConnectorStateOf(const pb::Manifest& manifest, const std::string& node_id);

// How many key groups a job has that starts without a savepoint.
uint32_t ChooseKeyGroups(const pb::JobGraph& graph);

// The keys of S3 are the process's own, and are never stored.
void RemoveStorageSettings(pb::JobGraph& graph);

// Takes the state of any savepoint, and asks the other connectors where the job starts. That reaches outside systems,
// and may take seconds.
// A source that has one of `positions`, which are by node, starts there.
pb::Manifest PrepareFirstManifest(const pb::StoredJob& job, FileSystem& files,
                                  const std::map<std::string, std::string>& positions = {});

JobLifecycle::Options LifecycleOptions(const pb::StoredJob& job, uint32_t last_attempt, bool is_cluster,
                                       SteadyTime now);

}  // namespace millrace
