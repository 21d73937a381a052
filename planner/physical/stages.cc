#include "planner/physical/stages.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/check.h"
#include "core/settings/query_settings.h"
#include "core/time/time_zone.h"
#include "planner/diagnostics.h"
#include "planner/state/describe_graph.h"
#include "proto/convert.h"
#include "proto/job_graph.pb.h"

namespace millrace::planner {
namespace {

constexpr size_t kMaxLabelBytes = 200;
// Each stage takes a thread for each subtask.
constexpr int kMaxStages = 2000;

// An input that comes by no exchange is FORWARD, until its consumer turns out to be in the producer's stage.
pb::Input InputOf(const Edge& edge, const OperatorDraft& producer, uint32_t producing_node) {
  pb::Input input;
  input.set_node(producing_node);
  input.set_port(edge.port);
  if (!producer.IsExchange()) {
    input.set_exchange(pb::Input::FORWARD);
  } else if (producer.hashed_by) {
    input.set_exchange(pb::Input::HASH);
    input.mutable_keys()->Assign(producer.hashed_by->begin(), producer.hashed_by->end());
  } else {
    input.set_exchange(pb::Input::REBALANCE);
  }
  return input;
}

// A node joins the stage of its inputs if they are all in one, and come by no exchange. Otherwise it begins a stage.
void AssignStage(pb::Node& node, uint32_t parallelism, pb::JobGraph& graph) {
  const auto stage_of = [&](const pb::Input& input) { return graph.nodes(static_cast<int>(input.node())).stage(); };
  const bool is_chained = !node.inputs().empty() && std::ranges::all_of(node.inputs(), [&](const pb::Input& input) {
    return input.exchange() == pb::Input::FORWARD && stage_of(input) == stage_of(node.inputs(0));
  });
  if (is_chained) {
    node.set_stage(stage_of(node.inputs(0)));
    for (pb::Input& input : *node.mutable_inputs()) input.set_exchange(pb::Input::LOCAL);
    return;
  }
  if (graph.stages_size() == kMaxStages) {
    throw Error(Fault::kQuery, fmt::format("the job has more than {} stages", kMaxStages),
                "split it into several jobs");
  }
  node.set_stage(graph.stages_size());
  graph.add_stages()->set_parallelism(parallelism);
}

}  // namespace

StagedPlan CutAtExchanges(const PhysicalPlan& plan) {
  StagedPlan staged{.graph = std::make_shared<pb::JobGraph>()};
  std::vector<uint32_t> node_of;  // For each operator. That of an exchange is the node whose rows it moves.
  for (OperatorDraft draft : plan.operators) {
    if (draft.IsExchange()) {
      node_of.push_back(node_of[draft.inputs[0].from]);
      continue;
    }
    node_of.push_back(staged.graph->nodes_size());
    pb::Node& node = *staged.graph->add_nodes();
    node.set_label(Sample(MaskSecrets(draft.Label()), kMaxLabelBytes));
    node.set_emits_changes(!draft.properties.AppendOnly());
    *node.mutable_output() = ToProto(FieldsOf(draft.columns));
    if (!node.mutable_spec()->PackFrom(*draft.spec))
      throw Error(Fault::kQuery, "the plan of an operator is over 2 GiB");
    for (Edge& edge : draft.inputs) {
      CHECK(plan.IsInPlace(edge, draft.parallelism), "an exchange is missing before " + node.label());
      *node.add_inputs() = InputOf(edge, plan[edge.from], node_of[edge.from]);
      edge.from = node_of[edge.from];
    }
    AssignStage(node, draft.parallelism, *staged.graph);
    staged.operators.push_back(std::move(draft));
  }
  return staged;
}

std::shared_ptr<pb::JobGraph> BuildJobGraph(const PhysicalPlan& plan, const Settings& settings,
                                            std::string_view default_name) {
  const auto [graph, operators] = CutAtExchanges(plan);
  const std::string_view name = settings.Get(setting::kPipelineName);
  graph->set_name(std::string(name.empty() ? default_name : name));
  graph->set_bounded(plan.bounded);
  graph->set_publishes_at_checkpoints(plan.publishes_at_checkpoints);
  auto& stored_settings = *graph->mutable_settings();
  for (const auto& [key, value] : settings.entries()) stored_settings[key] = value;
  const std::string time_zone(TimeZone::Named(settings.Get(setting::kLocalTimeZone)).name());
  stored_settings[std::string(setting::kLocalTimeZone.key)] = time_zone;
  DescribeState(*graph, time_zone);
  AssignOperatorIds(*graph);
  AssignVersion1Ids(operators, *graph);
  return graph;
}

void SetScalable(pb::JobGraph& job, const pb::JobGraph& scalable) {
  pb::JobGraph& kept = *job.mutable_scalable();
  *kept.mutable_nodes() = scalable.nodes();
  for (const pb::Stage& stage : scalable.stages()) {
    kept.add_stages()->set_parallelism(stage.parallelism() == kAnyParallelism ? 0 : stage.parallelism());
  }
}

}  // namespace millrace::planner
