#include "planner/plan/graph_builder.h"

#include <fmt/format.h>

#include <algorithm>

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

}  // namespace

OperatorDraft DraftOf(const Node& node, std::string kind, std::string detail, bool update_before) {
  return {.kind = std::move(kind),
          .detail = std::move(detail),
          .columns = node.columns(),
          .properties = node.properties(),
          .update_before = update_before};
}

std::string DescribeTtl(int64_t ttl_millis) {
  return ttl_millis == 0 ? ", kept for ever" : fmt::format(", kept for {} s", ttl_millis / 1000.0);
}

GraphBuilder::GraphBuilder(const Settings& settings) : GraphBuilder(settings, settings.Int("parallelism.default")) {}

GraphBuilder::GraphBuilder(const Settings& settings, uint32_t default_parallelism)
    : settings_(settings), default_parallelism_(default_parallelism), graph_(std::make_shared<pb::JobGraph>()) {
  graph_->set_bounded(true);
}

GraphBuilder::~GraphBuilder() = default;

void GraphBuilder::NoteUnboundedSource() { graph_->set_bounded(false); }
void GraphBuilder::NotePublishingAtCheckpoints() { graph_->set_publishes_at_checkpoints(true); }

bool GraphBuilder::IsInPlace(const Edge& edge, uint32_t parallelism) const {
  const OperatorDraft& producer = drafts_[edge.from];
  return producer.parallelism == parallelism && (parallelism == 1 || !edge.keys || edge.keys == producer.hashed_by);
}

// A row's retraction must follow the row, so changes are never dealt in turn.
ColumnList GraphBuilder::KeysToKeepOrder(OperatorId producer) const {
  const ColumnList all = FirstColumns(drafts_[producer].columns.size());
  const Key* key = drafts_[producer].properties.UpsertKeyWithin(all);
  return key != nullptr ? key->columns : all;
}

OperatorId GraphBuilder::Add(OperatorDraft draft, const google::protobuf::Message& spec) {
  const auto stage_of = [&](const Edge& edge) { return graph_->nodes(edge.from).stage(); };
  const bool chained = !draft.inputs.empty() && std::all_of(draft.inputs.begin(), draft.inputs.end(), [&](auto& edge) {
    return IsInPlace(edge, draft.parallelism) && stage_of(edge) == stage_of(draft.inputs[0]);
  });
  if (!chained) graph_->add_stages()->set_parallelism(draft.parallelism);
  if (graph_->stages_size() > kMaxStages) {
    throw Error(Fault::kQuery, fmt::format("the job has more than {} stages", kMaxStages),
                "split it into several jobs");
  }

  pb::Node& node = *graph_->add_nodes();
  node.set_stage(chained ? stage_of(draft.inputs[0]) : graph_->stages_size() - 1);
  node.set_label(Sample(MaskSecrets(draft.Label()), kMaxLabelBytes));
  node.set_emits_changes(!draft.properties.AppendOnly());
  *node.mutable_output() = ToProto(FieldsOf(draft.columns));
  if (!node.mutable_spec()->PackFrom(spec)) throw Error(Fault::kQuery, "the plan of an operator is over 2 GiB");
  for (const Edge& edge : draft.inputs) {
    pb::Input& input = *node.add_inputs();
    input.set_node(edge.from);
    input.set_port(edge.port);
    if (IsInPlace(edge, draft.parallelism)) {
      input.set_exchange(chained ? pb::Input::LOCAL : pb::Input::FORWARD);
    } else if (draft.parallelism == 1 || (!edge.keys && drafts_[edge.from].properties.AppendOnly())) {
      input.set_exchange(pb::Input::REBALANCE);
    } else {
      input.set_exchange(pb::Input::HASH);
      for (const uint32_t key : edge.keys ? *edge.keys : KeysToKeepOrder(edge.from)) input.add_keys(key);
    }
  }
  drafts_.push_back(std::move(draft));
  return drafts_.size() - 1;
}

std::shared_ptr<const pb::JobGraph> GraphBuilder::Finish(std::string_view default_name) {
  const std::string_view name = settings_.Text("pipeline.name");
  graph_->set_name(std::string(name.empty() ? default_name : name));
  auto& settings = *graph_->mutable_settings();
  for (const auto& [key, value] : settings_.entries()) settings[key] = value;
  const std::string time_zone(TimeZone::Named(settings_.Text("table.local-time-zone")).name());
  settings["table.local-time-zone"] = time_zone;
  DescribeState(*graph_, time_zone);
  AssignOperatorIds(*graph_);
  AssignVersion1Ids(drafts_, *graph_);
  return graph_;
}

void GraphBuilder::SetScalable(GraphBuilder& scalable) {
  const std::shared_ptr<const pb::JobGraph> other = scalable.Finish({});
  pb::JobGraph& kept = *graph_->mutable_scalable();
  *kept.mutable_nodes() = other->nodes();
  for (const pb::Stage& stage : other->stages()) {
    kept.add_stages()->set_parallelism(stage.parallelism() == kAnyParallelism ? 0 : stage.parallelism());
  }
}

std::string GraphBuilder::Explain() const {
  std::vector<std::string> stages(graph_->stages_size());
  for (size_t id = 0; id < drafts_.size(); ++id) {
    const OperatorDraft& draft = drafts_[id];
    const pb::Node& node = graph_->nodes(id);
    std::string& text = stages[node.stage()];
    text += fmt::format("  #{} {}\n", id + 1, MaskSecrets(draft.Label()));
    std::string inputs;
    for (const pb::Input& input : node.inputs()) {
      inputs += (inputs.empty() ? "" : ", ") + DescribeInput(input, drafts_[input.node()]);
    }
    if (!inputs.empty()) text += fmt::format("       input: {}\n", inputs);
    text += fmt::format("       {}\n", DescribeChanges(draft));
    if (!draft.state.empty()) text += fmt::format("       state: {}\n", draft.state);
  }
  std::string plan;
  for (size_t stage = 0; stage < stages.size(); ++stage) {
    plan += fmt::format("Stage {}, parallelism {}\n{}", stage + 1, graph_->stages(stage).parallelism(), stages[stage]);
  }
  return plan;
}

}  // namespace millrace::planner
