#include "jobmanager/job/result_buffer.h"

#include <gtest/gtest.h>

namespace millrace {
namespace {

constexpr size_t kMiB = 1 << 20;

// Adds a MiB at a time for as long as it is given credit, up to 40, and returns how many it has added.
size_t Fill(ResultBuffer& buffer, CheckpointId after_checkpoint) {
  size_t added = 0;
  do {
    buffer.Add(std::string(kMiB, 'x'), after_checkpoint);
  } while (++added < 40 && buffer.TakeCredit() > 0);
  return added;
}

TEST(ResultBuffer, PausesAQueryWhileItsCheckpointIsSlow) {
  ResultBuffer buffer(true, [] {});
  EXPECT_EQ(Fill(buffer, CheckpointId(1)), 17);
  EXPECT_TRUE(buffer.NeedsCheckpoint());
  // It covers none of these rows, so the next barrier must get through.
  buffer.Release(CheckpointId(1));
  EXPECT_EQ(buffer.TakeCredit(), kMiB);
}

TEST(ResultBuffer, NeverHoldsUpABarrier) {
  ResultBuffer buffer(true, [] {});
  EXPECT_EQ(Fill(buffer, CheckpointId(0)), 40);
  EXPECT_EQ(Fill(buffer, CheckpointId(1)), 1);
}

}  // namespace
}  // namespace millrace
