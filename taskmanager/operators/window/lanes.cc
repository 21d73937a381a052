#include "taskmanager/operators/window/lanes.h"

#include <algorithm>

namespace millrace {
namespace {

AggregateSignature SignatureOf(const pb::AggregateCall& call) {
  std::vector<ExprPtr> args;
  for (const Type& type : FromProto(call.arg_types())) args.push_back(MakeColumnRef(args.size(), type));
  return ResolveAggregate(call.function(), std::move(args));
}

uint32_t Include(uint32_t column, std::vector<uint32_t>& columns) {
  const auto position = static_cast<uint32_t>(std::find(columns.begin(), columns.end(), column) - columns.begin());
  if (position == columns.size()) columns.push_back(column);
  return position;
}

}  // namespace

Lane::Lane(Shape lane_shape, const Repeated<pb::AggregateCall>& merged_calls, bool input_retracts,
           const OperatorContext& context)
    : shape(std::move(lane_shape)),
      buffer(merged_calls, input_retracts, context.store),
      closed(merged_calls, input_retracts, context.store),
      compacted(merged_calls, input_retracts, context.store) {
  for (const uint32_t column : shape.columns) types.push_back(context.inputs[0][column]);
}

std::deque<Lane> MakeLanes(const pb::WindowAggregateSpec& spec, const OperatorContext& context) {
  std::vector<Lane::Shape> shapes{{.columns = FromProto(spec.keys())}};
  if (spec.has_start()) shapes[0].columns.push_back(spec.start());
  for (int place = 0; place < spec.calls_size(); ++place) {
    pb::AggregateCall call = spec.calls(place);
    const AggregateSignature signature = SignatureOf(call);
    const bool retracts_well = !spec.input_retracts() || signature.retraction == Retraction::kNative;
    auto shape = shapes.begin();
    if (call.distinct() || !signature.mergeable || !retracts_well) {
      const std::vector<uint32_t> args = call.distinct() ? FromProto(call.args()) : std::vector<uint32_t>();
      shape = std::find_if(shape + 1, shapes.end(), [&](const Lane::Shape& other) { return other.sharded_by == args; });
      if (shape == shapes.end()) shape = shapes.insert(shape, {.columns = shapes[0].columns, .sharded_by = args});
      shape->keeps_each_row = !call.distinct() && !spec.input_retracts();
      for (uint32_t& arg : *call.mutable_args()) arg = Include(arg, shape->columns);
      if (call.has_filter()) call.set_filter(Include(call.filter(), shape->columns));
    }
    shape->calls.Add(std::move(call));
    shape->places.push_back(place);
  }
  std::deque<Lane> lanes;
  for (const Lane::Shape& shape : shapes) {
    lanes.emplace_back(shape, lanes.empty() ? shape.calls : Repeated<pb::AggregateCall>(), spec.input_retracts(),
                       context);
  }
  return lanes;
}

}  // namespace millrace
