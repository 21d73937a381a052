#pragma once

#include <string>
#include <vector>

#include "core/settings/settings.h"
#include "proto/job_graph.pb.h"

namespace millrace::savepoints {

struct FlinkTakeover {
  const pb::JobGraph& graph;            // Our plan of the script.
  std::vector<std::string> statements;  // The script, of which the last is the job's.
  Settings settings;                    // Those that it was started with.
  std::string flink_savepoint;
  std::vector<std::string> flink_folders;  // An installation of Flink, or folders of its jars.
  std::string target;                      // Empty for a dry run.
};

// Writes a savepoint with the state of a canonical savepoint of Flink. Returns which of Flink's operators has become
// which of ours, in words. Throws, with the name of each, if any cannot be matched for certain.
std::vector<std::string> TakeOver(const FlinkTakeover& takeover);

}  // namespace millrace::savepoints
