#include "jobmanager/job/watermark_alignment.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "jobmanager/lifecycle/checkpoint_coordinator.h"

namespace millrace {
namespace {

// A group of three subtasks.
class WatermarkAlignmentTest : public testing::Test {
 protected:
  // Returns the answers, each as "subtask:slowest ".
  std::string Report(uint32_t subtask, int64_t position, bool is_behind, std::optional<int64_t> awaited = {}) {
    pb::WorkerMessage::TaskEvent event;
    event.set_subtask(subtask);
    event.mutable_alignment()->set_group_subtasks(3);
    event.mutable_alignment()->set_position(position);
    event.mutable_alignment()->set_is_behind(is_behind);
    if (awaited) event.mutable_alignment()->set_awaited(*awaited);
    std::string answers;
    for (const auto& answer : alignment_.Handle(event)) {
      answers += fmt::format("{}:{} ", answer.subtask(), answer.slowest_watermark());
    }
    return answers;
  }

  WatermarkAlignment alignment_;
};

TEST_F(WatermarkAlignmentTest, AnswersOnceWhenAllThatAreBehindHaveComeFarEnough) {
  EXPECT_EQ(Report(0, 100, true, 100), "");
  EXPECT_EQ(Report(1, 200, true), "");
  EXPECT_EQ(Report(2, 99, true), "");
  EXPECT_EQ(Report(2, 100, true), "0:100 ");
  EXPECT_EQ(Report(2, 101, true), "");
}

TEST_F(WatermarkAlignmentTest, DoesNotWaitForASubtaskThatHasCaughtUp) {
  Report(1, 5, true);
  Report(2, INT64_MIN, false);
  EXPECT_EQ(Report(0, 100, true, 100), "");
  EXPECT_EQ(Report(1, 5, false), "0:100 ");
}

TEST_F(WatermarkAlignmentTest, AnswersTheSlowestEvenIfItHasFallenBehindWhatItAwaits) {
  Report(0, 100, true, 100);
  Report(1, 90, true, 90);
  Report(2, 10, true);
  Report(0, 50, true);
  Report(1, 40, true);
  EXPECT_EQ(Report(2, 500, true), "1:40 ");
}

TEST(CheckpointCoordinator, WaitsForABusyTaskOnlyIfTheBarrierHasYetToPassIt) {
  CheckpointCoordinator checkpoints({.interval = 1s, .timeout = 10s}, 2, CheckpointId(), SteadyTime(0));
  const CheckpointId id = checkpoints.Begin(SteadyTime(1000)).value().id;
  checkpoints.NoteBusyTask(CheckpointId(), SteadyTime(9000));
  checkpoints.NoteBusyTask(id, SteadyTime(15'000));
  EXPECT_FALSE(checkpoints.HasTimedOut(SteadyTime(18'999)));
  EXPECT_TRUE(checkpoints.HasTimedOut(SteadyTime(19'000)));
}

}  // namespace
}  // namespace millrace
