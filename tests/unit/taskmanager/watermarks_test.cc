#include <gtest/gtest.h>

#include "proto/job_graph.pb.h"
#include "taskmanager/task/input_watermarks.h"

namespace millrace {
namespace {

TimeOrigin Source(uint32_t node) { return {.sources = {node}}; }
TimeOrigin ShuffledFrom(uint32_t source) { return {.sources = {source}, .hears_all = true}; }

void IdleAt(InputWatermarks& input, size_t channel, Watermark watermark) {
  input.Advance(channel, watermark);
  input.SetIdle(channel);
}

TEST(WatermarkMerger, FollowsTheSlowestInputThatIsNotIdle) {
  WatermarkMerger merger;
  merger.AddInput();
  merger.AddInput();
  merger.Advance(0, Watermark(30));
  EXPECT_EQ(merger.Merged(), kNoWatermark);
  merger.Advance(1, Watermark(10));
  EXPECT_EQ(merger.Merged(), Watermark(10));
  merger.SetIdle(1);
  EXPECT_EQ(merger.Merged(), Watermark(30));
  merger.Advance(0, kFinalWatermark);
  EXPECT_TRUE(merger.IsIdle());
  EXPECT_EQ(merger.Merged(), Watermark(10));
}

TEST(InputWatermarks, AnIdleSubtaskOfASourceIsLeftOut) {
  InputWatermarks input;
  input.AddChannels(2, Source(0), true);
  IdleAt(input, 0, Watermark(10));
  input.Advance(1, Watermark(30));
  EXPECT_EQ(input.Merged(), Watermark(30));
  input.SetIdle(1);
  EXPECT_TRUE(input.IsIdle());
  EXPECT_EQ(input.Merged(), Watermark(30));
}

TEST(InputWatermarks, SubtasksThatRelayTheSameSourcesAreIdleOnlyTogether) {
  InputWatermarks input;
  input.AddChannels(2, ShuffledFrom(0), true);
  IdleAt(input, 0, Watermark(10));
  input.Advance(1, Watermark(30));
  EXPECT_FALSE(input.IsIdle());
  EXPECT_EQ(input.Merged(), Watermark(10));
  input.SetIdle(1);
  EXPECT_TRUE(input.IsIdle());
  EXPECT_EQ(input.Merged(), Watermark(10));
  IdleAt(input, 0, Watermark(30));
  EXPECT_EQ(input.Merged(), Watermark(30));
}

TEST(InputWatermarks, ASourceWaitsForItsOwnLongerWayButNotForAnotherSource) {
  InputWatermarks input;
  input.AddChannels(1, Source(0), true);
  input.AddChannels(1, ShuffledFrom(0), true);
  input.AddChannels(1, ShuffledFrom(1), true);
  input.Advance(0, Watermark(30));
  IdleAt(input, 1, Watermark(20));
  IdleAt(input, 2, Watermark(10));
  EXPECT_EQ(input.Merged(), Watermark(20));
}

TEST(InputWatermarks, OneSubtaskOfASourceMayStayIdleWhileTheOthersMoveOn) {
  InputWatermarks input;
  input.AddChannels(1, Source(0), false);
  input.AddChannels(1, ShuffledFrom(0), false);
  input.SetIdle(0);
  input.Advance(1, Watermark(30));
  EXPECT_EQ(input.Merged(), Watermark(30));
}

TEST(TimeOrigins, ANodeHearsAllOnceEachOfItsWaysHasBeenShuffled) {
  pb::JobGraph graph;
  graph.add_stages()->set_parallelism(2);
  graph.add_stages()->set_parallelism(1);
  const auto add = [&](uint32_t stage, const std::vector<std::pair<uint32_t, pb::Input::Exchange>>& inputs) {
    pb::Node& node = *graph.add_nodes();
    node.set_stage(stage);
    for (const auto& [producer, exchange] : inputs) {
      pb::Input& input = *node.add_inputs();
      input.set_node(producer);
      input.set_exchange(exchange);
    }
    return TimeOriginsOf(graph).back();
  };
  EXPECT_FALSE(add(0, {}).hears_all);
  EXPECT_FALSE(add(0, {{0, pb::Input::LOCAL}}).hears_all);
  EXPECT_TRUE(add(0, {{1, pb::Input::HASH}}).hears_all);
  EXPECT_TRUE(add(0, {{2, pb::Input::LOCAL}}).hears_all);
  EXPECT_FALSE(add(0, {{3, pb::Input::FORWARD}, {1, pb::Input::FORWARD}}).hears_all);
  EXPECT_TRUE(add(1, {}).hears_all);
  EXPECT_EQ(add(0, {{4, pb::Input::HASH}, {5, pb::Input::HASH}}).sources, (std::set<uint32_t>{0, 5}));
}

}  // namespace
}  // namespace millrace
