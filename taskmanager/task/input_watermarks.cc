#include "taskmanager/task/input_watermarks.h"

#include <algorithm>

#include "proto/job_graph.pb.h"

namespace millrace {

std::vector<TimeOrigin> TimeOriginsOf(const pb::JobGraph& graph) {
  std::vector<TimeOrigin> origins;
  // Each node comes after its inputs.
  for (const pb::Node& node : graph.nodes()) {
    TimeOrigin origin{.hears_all = !node.inputs().empty()};
    if (node.inputs().empty()) origin.sources.insert(static_cast<uint32_t>(origins.size()));
    for (const pb::Input& input : node.inputs()) {
      const TimeOrigin& producer = origins.at(input.node());
      origin.sources.insert(producer.sources.begin(), producer.sources.end());
      const bool is_from_one = input.exchange() == pb::Input::LOCAL || input.exchange() == pb::Input::FORWARD;
      if (is_from_one && !producer.hears_all) origin.hears_all = false;
    }
    if (graph.stages(static_cast<int>(node.stage())).parallelism() == 1) origin.hears_all = true;
    origins.push_back(std::move(origin));
  }
  return origins;
}

void InputWatermarks::AddChannels(size_t count, const TimeOrigin& producer, bool is_from_all) {
  const size_t group = GroupOf(producer, is_from_all);
  std::vector<WatermarkMerger>& relays = groups_[group].relays;
  for (size_t channel = 0; channel < count; ++channel) {
    if (channel == 0 || producer.hears_all) relays.emplace_back();
    places_.push_back({group, relays.size() - 1, relays.back().AddInput()});
  }
}

size_t InputWatermarks::GroupOf(const TimeOrigin& producer, bool is_from_all) {
  Group group;
  if (is_from_all || producer.hears_all) {
    group.sources = producer.sources;
    const auto same = std::ranges::find(groups_, group.sources, &Group::sources);
    if (same != groups_.end()) return same - groups_.begin();
  }
  groups_.push_back(std::move(group));
  return of_groups_.AddInput();
}

void InputWatermarks::Advance(size_t channel, Watermark watermark) {
  const ChannelRoute& place = places_[channel];
  groups_[place.group].relays[place.relay].Advance(place.input, watermark);
  MergeGroup(place.group);
}

void InputWatermarks::SetIdle(size_t channel) {
  const ChannelRoute& place = places_[channel];
  groups_[place.group].relays[place.relay].SetIdle(place.input);
  MergeGroup(place.group);
}

void InputWatermarks::MergeGroup(size_t group) {
  Watermark least = kFinalWatermark;
  bool is_idle = true;
  for (const WatermarkMerger& relay : groups_[group].relays) {
    const Watermark watermark = relay.Merged();
    least = std::min(least, watermark);
    is_idle &= relay.IsIdle() || watermark == kFinalWatermark;
  }
  of_groups_.Reset(group, least);
  if (is_idle) of_groups_.SetIdle(group);
}

}  // namespace millrace
