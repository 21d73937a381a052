#include <fmt/core.h>

#include <map>
#include <set>

#include "core/ids.h"
#include "planner/plan/graph_builder.h"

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

// Extends each name that is not unique.
void BreakTies(std::vector<std::string>& names, const std::function<std::string(size_t id)>& suffix) {
  std::map<std::string, size_t> counts;
  for (const std::string& name : names) ++counts[name];
  for (size_t id = 0; id < names.size(); ++id) {
    if (counts[names[id]] > 1) names[id] += "|" + suffix(id);
  }
}

}  // namespace

std::vector<std::string> DeriveOperatorIds(const std::vector<OperatorDraft>& drafts) {
  const std::vector<Lineage> lineage = TraceLineage(drafts);
  std::vector<std::string> names;
  for (size_t id = 0; id < drafts.size(); ++id) {
    names.push_back(fmt::format("{}|{}|{}", drafts[id].kind, drafts[id].identity, Join(lineage[id].sources)));
  }
  BreakTies(names, [&](size_t id) { return Join(lineage[id].sinks); });
  BreakTies(names, [&](size_t id) { return Join(lineage[id].filters); });
  std::map<std::string, size_t> seen;
  BreakTies(names, [&](size_t id) { return std::to_string(seen[names[id]]++); });
  for (std::string& name : names) name = fmt::format("{:016x}", HashBytes(name));
  return names;
}

}  // namespace millrace::planner
