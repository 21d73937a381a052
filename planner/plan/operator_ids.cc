#include <fmt/format.h>

#include <map>
#include <set>

#include "core/ids.h"
#include "planner/plan/graph_builder.h"
#include "proto/job_graph.pb.h"

namespace millrace::planner {
namespace {

using Hashes = std::set<uint64_t>;

std::string Join(const Hashes& hashes) {
  std::string text;
  for (const uint64_t hash : hashes) text += fmt::format("{:x},", hash);
  return text;
}

struct Lineage {
  Hashes sources;
  Hashes filters;
  Hashes sinks;
};

std::vector<Lineage> TraceLineage(const std::vector<OperatorDraft>& drafts) {
  std::vector<Lineage> lineage(drafts.size());
  for (size_t id = 0; id < drafts.size(); ++id) {
    Lineage& own = lineage[id];
    if (drafts[id].inputs.empty()) own.sources.insert(HashBytes(drafts[id].identity));
    if (!drafts[id].filter.empty()) own.filters.insert(HashBytes(drafts[id].filter));
    for (const Edge& edge : drafts[id].inputs) {
      own.sources.insert(lineage[edge.from].sources.begin(), lineage[edge.from].sources.end());
      own.filters.insert(lineage[edge.from].filters.begin(), lineage[edge.from].filters.end());
    }
  }
  for (size_t id = drafts.size(); id-- > 0;) {
    Hashes& sinks = lineage[id].sinks;
    if (sinks.empty()) sinks.insert(HashBytes(drafts[id].identity));
    for (const Edge& edge : drafts[id].inputs) lineage[edge.from].sinks.insert(sinks.begin(), sinks.end());
  }
  return lineage;
}

// Ever more exact names. An operator takes the first that no other has.
std::vector<std::vector<std::string>> NameOperators(const std::vector<OperatorDraft>& drafts) {
  const std::vector<Lineage> lineage = TraceLineage(drafts);
  std::vector<std::vector<std::string>> names(drafts.size());
  std::map<std::string, size_t> seen;
  for (size_t id = 0; id < drafts.size(); ++id) {
    std::vector<std::string>& own = names[id];
    own.push_back(fmt::format("{}|{}|{}", drafts[id].kind, drafts[id].identity, Join(lineage[id].sources)));
    own.push_back(own.back() + "|" + Join(lineage[id].sinks));
    own.push_back(own.back() + "|" + Join(lineage[id].filters));
    own.push_back(fmt::format("{}|{}", own.back(), seen[own.back()]++));
  }
  return names;
}

}  // namespace

void AssignOperatorIds(const std::vector<OperatorDraft>& drafts, pb::JobGraph& graph) {
  const std::vector<std::vector<std::string>> names = NameOperators(drafts);
  std::map<std::string, size_t> counts;
  for (const std::vector<std::string>& own : names) {
    for (const std::string& name : own) ++counts[name];
  }
  for (size_t id = 0; id < drafts.size(); ++id) {
    pb::Node& node = *graph.mutable_nodes(static_cast<int>(id));
    for (const std::string& name : names[id]) {
      const std::string hash = fmt::format("{:016x}", HashBytes(name));
      node.id().empty() && counts[name] == 1 ? node.set_id(hash) : node.add_other_ids(hash);
    }
  }
}

}  // namespace millrace::planner
