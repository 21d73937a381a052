#include "taskmanager/operators/window/lanes.h"

#include <algorithm>

namespace millrace {

Lane::Lane(LaneShape lane_shape, const Repeated<pb::AggregateCall>& merged_calls, bool input_retracts,
           const OperatorContext& context)
    : shape(std::move(lane_shape)),
      buffer(merged_calls, input_retracts, context.store),
      closed(merged_calls, input_retracts, context.store),
      compacted(merged_calls, input_retracts, context.store) {
  for (const uint32_t column : shape.columns) types.push_back(context.inputs[0][column]);
}

bool IgnoresOrder(const pb::AggregateCall& call) {
  constexpr std::string_view kFunctions[] = {"AVG", "COUNT", "MAX", "MIN", "SUM"};
  return std::ranges::find(kFunctions, std::string_view(call.function())) != std::end(kFunctions);
}

std::deque<Lane> MakeLanes(const pb::WindowAggregateSpec& spec, const OperatorContext& context) {
  std::deque<Lane> lanes;
  for (const LaneShape& shape : LaneShapesOf(spec)) {
    lanes.emplace_back(shape, lanes.empty() ? shape.calls : Repeated<pb::AggregateCall>(), spec.input_retracts(),
                       context);
  }
  return lanes;
}

}  // namespace millrace
