#include <fmt/format.h>

#include "planner/plan/changelog/change_events.h"
#include "planner/plan/graph_builder.h"
#include "planner/plan/join/join_parts.h"
#include "planner/plan/window/window.h"
#include "proto/convert.h"
#include "proto/operators/join.pb.h"
#include "proto/operators/window.pb.h"

namespace millrace::planner {
namespace {

template <typename Spec>
Spec SpecWithCondition(const JoinKeys& keys) {
  Spec spec;
  spec.mutable_left()->mutable_keys()->Assign(keys.left.begin(), keys.left.end());
  spec.mutable_right()->mutable_keys()->Assign(keys.right.begin(), keys.right.end());
  for (const bool matches : keys.null_matches_null) spec.add_null_matches_null(matches);
  if (const ExprPtr residual = Conjunction(keys.residual)) *spec.mutable_condition() = ToProto(*residual);
  return spec;
}

pb::IntervalJoinSpec IntervalJoinSpecOf(const JoinParts& join) {
  const JoinTiming& timing = *join.timing;
  auto spec = SpecWithCondition<pb::IntervalJoinSpec>(join.keys);
  spec.set_kind(static_cast<uint32_t>(join.options.kind));
  spec.set_lower(timing.lower);
  spec.set_upper(timing.upper);
  if (timing.window) ToProto(*timing.window, *spec.mutable_window());
  if (timing.clock == TimeAttribute::kEvent) {
    spec.mutable_left()->set_time(timing.left_time);
    spec.mutable_right()->set_time(timing.right_time);
  }
  return spec;
}

void FillSide(pb::JoinSpec::Side& side, const Node& input, int64_t ttl_millis) {
  side.set_retracts(!input.properties().AppendOnly());
  side.set_ttl_millis(ttl_millis);
  const EventHandling* events = EventHandlingBelow(input);
  if (events == nullptr) return;
  const Key* key = input.properties().UpsertKeyWithin(FirstColumns(input.width()));
  if (events->mode == EventHandling::Mode::kUpserts) {
    side.set_takes_upserts(true);
    side.set_has_placeholders(events->has_placeholders);
  } else if (key != nullptr && events->has_metadata) {
    side.mutable_upsert_key()->Assign(key->columns.begin(), key->columns.end());
  }
}

pb::JoinSpec RegularJoinSpecOf(const Node& node, const JoinParts& join) {
  auto spec = SpecWithCondition<pb::JoinSpec>(join.keys);
  spec.set_kind(static_cast<pb::JoinSpec::Kind>(join.options.kind));
  FillSide(*spec.mutable_left(), *node.input(0), join.options.left_ttl_millis);
  FillSide(*spec.mutable_right(), *node.input(1), join.options.right_ttl_millis);
  spec.set_final_rows_only(join.options.batch);
  return spec;
}

std::string NameOf(JoinKind kind) { return pb::JoinSpec::Kind_Name(static_cast<pb::JoinSpec::Kind>(kind)); }

std::string SqlOf(const ExprList& conditions, const Node& node) {
  std::vector<PlanColumn> both = node.input(0)->columns();
  both.insert(both.end(), node.input(1)->columns().begin(), node.input(1)->columns().end());
  return ToSql(Conjunction(conditions), both);
}

std::string Version1Name(const Node& node, const JoinParts& join) {
  const Node& left = *node.input(0);
  const Node& right = *node.input(1);
  const std::optional<JoinTiming>& timing = join.timing;
  std::string text = fmt::format("{}: {} = {}", NameOf(join.options.kind), ListNames(left.columns(), join.keys.left),
                                 ListNames(right.columns(), join.keys.right));
  // A row whose key cannot match is not stored.
  for (const bool matches : join.keys.null_matches_null) text += matches ? ", with NULL" : ", without NULL";
  // A stored row has a timer for the end of its interval.
  if (timing && timing->window) return text + " in " + Describe(*timing->window);
  if (timing) {
    return text + fmt::format(" from {} to {} ms between {} and {}", timing->lower, timing->upper,
                              left.columns()[timing->left_time].name, right.columns()[timing->right_time].name);
  }
  // Otherwise the join counts the matches of its rows, or must retract the very pairs that it has emitted.
  const bool only_adds =
      join.options.kind == JoinKind::kInner && left.properties().AppendOnly() && right.properties().AppendOnly();
  return only_adds || join.keys.residual.empty() ? text : text + " AND " + SqlOf(join.keys.residual, node);
}

}  // namespace

OperatorId AddJoinOperator(const Node& node, const JoinParts& join, GraphBuilder& graph,
                           std::span<const OperatorId> inputs) {
  OperatorDraft draft = DraftOf(node, "Join", NameOf(join.options.kind), true);
  if (!join.conditions.empty()) draft.detail += " ON " + SqlOf(join.conditions, node);
  draft.version_1_name = Version1Name(node, join);
  draft.parallelism = graph.ParallelismFor(join.keys.left);
  draft.inputs = {{inputs[0], 0, join.keys.left}, {inputs[1], 1, join.keys.right}};
  if (!KeepsRight(join.options.kind)) draft.hashed_by = join.keys.left;
  if (join.timing) {
    draft.kind = join.timing->window ? "WindowJoin" : "IntervalJoin";
    draft.state = "the rows of both sides, for as long as a partner can come";
    return graph.Add(std::move(draft), IntervalJoinSpecOf(join));
  }
  draft.state = fmt::format("the left rows{}; the right rows{}", DescribeTtl(join.options.left_ttl_millis),
                            DescribeTtl(join.options.right_ttl_millis));
  return graph.Add(std::move(draft), RegularJoinSpecOf(node, join));
}

}  // namespace millrace::planner
