#include <fmt/format.h>

#include <map>
#include <set>

#include "core/ids.h"
#include "planner/physical/stages.h"
#include "proto/job_graph.pb.h"

// Format version 1 described no state. It filed a node's state under a hash of its kind and of words from its EXPLAIN,
// so a savepoint of that version can be matched to a job only by hashing the same words. tests/stored/ pins them.
namespace millrace::planner {
namespace {

using Hashes = std::set<uint64_t>;

std::string Join(const Hashes& hashes) {
  std::string text;
  for (const uint64_t hash : hashes) text += fmt::format("{:x},", hash);
  return text;
}

struct Relatives {
  Hashes sources;
  Hashes filters;
  Hashes sinks;
};

std::vector<Relatives> TraceRelatives(const std::vector<OperatorDraft>& drafts) {
  std::vector<Relatives> relatives(drafts.size());
  for (size_t id = 0; id < drafts.size(); ++id) {
    Relatives& own = relatives[id];
    if (drafts[id].inputs.empty()) own.sources.insert(HashBytes(drafts[id].version_1_name));
    if (!drafts[id].version_1_filter.empty()) own.filters.insert(HashBytes(drafts[id].version_1_filter));
    for (const Edge& edge : drafts[id].inputs) {
      own.sources.insert(relatives[edge.from].sources.begin(), relatives[edge.from].sources.end());
      own.filters.insert(relatives[edge.from].filters.begin(), relatives[edge.from].filters.end());
    }
  }
  for (size_t id = drafts.size(); id-- > 0;) {
    Hashes& sinks = relatives[id].sinks;
    if (sinks.empty()) sinks.insert(HashBytes(drafts[id].version_1_name));
    for (const Edge& edge : drafts[id].inputs) relatives[edge.from].sinks.insert(sinks.begin(), sinks.end());
  }
  return relatives;
}

// Ever more exact names. An operator takes the first that no other has.
std::vector<std::vector<std::string>> NameOperators(const std::vector<OperatorDraft>& drafts) {
  const std::vector<Relatives> relatives = TraceRelatives(drafts);
  std::vector<std::vector<std::string>> names(drafts.size());
  std::map<std::string, size_t> seen;
  for (size_t id = 0; id < drafts.size(); ++id) {
    std::vector<std::string>& own = names[id];
    own.push_back(fmt::format("{}|{}|{}", drafts[id].kind, drafts[id].version_1_name, Join(relatives[id].sources)));
    own.push_back(own.back() + "|" + Join(relatives[id].sinks));
    own.push_back(own.back() + "|" + Join(relatives[id].filters));
    own.push_back(fmt::format("{}|{}", own.back(), seen[own.back()]++));
  }
  return names;
}

}  // namespace

void AssignVersion1Ids(const std::vector<OperatorDraft>& drafts, pb::JobGraph& graph) {
  const std::vector<std::vector<std::string>> names = NameOperators(drafts);
  std::map<std::string, size_t> counts;
  for (const std::vector<std::string>& own : names) {
    for (const std::string& name : own) ++counts[name];
  }
  for (size_t id = 0; id < drafts.size(); ++id) {
    pb::Node& node = *graph.mutable_nodes(static_cast<int>(id));
    for (const std::string& name : names[id]) {
      const std::string hash = fmt::format("{:016x}", HashBytes(name));
      if (node.version_1_id().empty() && counts[name] == 1) {
        node.set_version_1_id(hash);
      } else {
        node.add_other_version_1_ids(hash);
      }
    }
  }
}

}  // namespace millrace::planner
