#pragma once

#include <memory>
#include <string_view>

#include "core/settings/settings.h"
#include "planner/physical/physical_plan.h"

namespace millrace::pb {
class JobGraph;
}

// From a physical plan to the job graph.
namespace millrace::planner {

// A job graph that has only its stages and nodes, and for each node the operator that it was made of.
struct StagedPlan {
  std::shared_ptr<pb::JobGraph> graph;
  std::vector<OperatorDraft> operators;  // Without exchanges. Their edges lead to positions in this list.
};

// Chains operators into stages, and turns exchanges into the edges between those. Requires that the plan has every
// exchange that it needs.
StagedPlan CutAtExchanges(const PhysicalPlan& plan);

// The whole job graph, with its settings, the description of its state, and the ids of its nodes.
std::shared_ptr<pb::JobGraph> BuildJobGraph(const PhysicalPlan& plan, const Settings& settings,
                                            std::string_view default_name);

// Stores in `job` the graph of the same plan for kAnyParallelism, to which the job changes when it is rescaled.
void SetScalable(pb::JobGraph& job, const pb::JobGraph& scalable);

// Gives each node the ids that it had in format version 1.
void AssignVersion1Ids(const std::vector<OperatorDraft>& drafts, pb::JobGraph& graph);

}  // namespace millrace::planner
