#include "planner/physical/explain.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "planner/diagnostics.h"
#include "planner/physical/stages.h"
#include "proto/convert.h"
#include "proto/job_graph.pb.h"

namespace millrace::planner {
namespace {

std::string DescribeChanges(const OperatorDraft& draft) {
  const Properties& properties = draft.properties;
  std::string text = fmt::format("changes: +I{}{}{}", properties.updates && draft.update_before ? " -U" : "",
                                 properties.updates ? " +U" : "", properties.deletes ? " -D" : "");
  for (const Key& key : properties.keys) {
    text += fmt::format("; {} key: ({})", key.upsert ? "upsert" : "unique", ListNames(draft.columns, key.columns));
  }
  return text;
}

std::string DescribeInput(const pb::Input& input, const OperatorDraft& producer) {
  const std::string from = fmt::format("#{}", input.node() + 1);
  switch (input.exchange()) {
    case pb::Input::LOCAL:
      return from;
    case pb::Input::FORWARD:
      return from + " forwarded";
    case pb::Input::HASH:
      return fmt::format("{} hashed by ({})", from, ListNames(producer.columns, FromProto(input.keys())));
    default:
      return from + " redistributed";
  }
}

std::string DescribeOperator(OperatorId id, const OperatorDraft& draft, const std::vector<std::string>& inputs,
                             PlanLevel level) {
  std::string text = fmt::format("  #{} {}\n", id + 1, MaskSecrets(draft.Label()));
  if (!inputs.empty()) text += fmt::format("       input: {}\n", fmt::join(inputs, ", "));
  text += fmt::format("       {}\n", DescribeChanges(draft));
  if (level == PlanLevel::kPhysical && !draft.state.empty()) text += fmt::format("       state: {}\n", draft.state);
  return text;
}

}  // namespace

std::string ExplainStages(const PhysicalPlan& plan) {
  const auto [graph, operators] = CutAtExchanges(plan);
  std::vector<std::string> stages;
  for (const pb::Stage& stage : graph->stages()) {
    stages.push_back(fmt::format("Stage {}, parallelism {}\n", stages.size() + 1, stage.parallelism()));
  }
  for (OperatorId id = 0; id < operators.size(); ++id) {
    const pb::Node& node = graph->nodes(static_cast<int>(id));
    std::vector<std::string> inputs;
    for (const pb::Input& input : node.inputs()) inputs.push_back(DescribeInput(input, operators[input.node()]));
    stages[node.stage()] += DescribeOperator(id, operators[id], inputs, PlanLevel::kPhysical);
  }
  return fmt::format("{}", fmt::join(stages, ""));
}

std::string ExplainNodes(const PhysicalPlan& plan, PlanLevel level) {
  std::string text = level == PlanLevel::kLogical ? "Logical plan\n" : "Physical plan\n";
  for (OperatorId id = 0; id < plan.operators.size(); ++id) {
    std::vector<std::string> inputs;
    for (const Edge& edge : plan[id].inputs) inputs.push_back(fmt::format("#{}", edge.from + 1));
    text += DescribeOperator(id, plan[id], inputs, level);
    if (level == PlanLevel::kPhysical) text += fmt::format("       parallelism: {}\n", plan[id].parallelism);
  }
  return text;
}

}  // namespace millrace::planner
