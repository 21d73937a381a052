#include <set>

#include "planner/passes/passes.h"
#include "planner/plan/join/join.h"
#include "planner/plan/order/top_n.h"

namespace millrace::planner {

Plan KeepEveryVersion(const Plan& plan, const PassContext&) {
  Plan versioned;
  for (const NodePtr& node : TopologicalOrder(plan)) {
    if (IsTemporalJoin(*node)) versioned.push_back(node->input(1));
  }
  std::set<const Node*> makes_versions;
  for (const NodePtr& node : TopologicalOrder(versioned)) makes_versions.insert(node.get());
  return Transform(plan, [&](const Node& original, const NodePtr& node) {
    if (!makes_versions.contains(&original) || RankingOf(*node) == nullptr) return node;
    Ranking ranking = *RankingOf(*node);
    ranking.may_bundle = false;
    return MakeTopN(node->input(), std::move(ranking));
  });
}

}  // namespace millrace::planner
