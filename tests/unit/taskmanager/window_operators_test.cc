#include "tests/unit/taskmanager/harness.h"

namespace millrace {
namespace {

// Windows end by their watermark, so each test has a TTL and shows that it drops nothing.
std::string SumsOver(const std::string& window) {
  return Ttl() + Appends("bids", "item STRING, price INT, pt AS PROCTIME()" + kEventTime) +
         "SELECT window_start, window_end, SUM(price), COUNT(DISTINCT item) FROM " + window +
         " GROUP BY window_start, window_end";
}

class Windows : public OperatorTest {};
INSTANTIATE_OPERATOR_TESTS(Windows);

TEST_P(Windows, ATumblingWindowClosesAtItsLastMillisecond) {
  Harness job = Job(SumsOver("TUMBLE(TABLE bids, DESCRIPTOR(ts), INTERVAL '1' SECOND)"));
  job.Feed("bids", "+I[lamp, 1, 0] +I[lamp, 2, 999] +I[vase, 4, 1000]");
  job.AdvanceClock(60'000);
  EXPECT_EQ(job.AdvanceWatermark(998), "");
  EXPECT_EQ(job.AdvanceWatermark(999), "+I[0, 1000, 3, 1]");
  EXPECT_EQ(job.Feed("bids", "+I[lamp, 8, 999]"), "");
  EXPECT_EQ(job.LateRows(), 1U);
  EXPECT_EQ(job.EndInput(), "+I[1000, 2000, 4, 1]");
}

TEST_P(Windows, ARowBehindTheWatermarkCountsInTheHoppingWindowsThatAreOpen) {
  Harness job = Job(SumsOver("HOP(TABLE bids, DESCRIPTOR(ts), INTERVAL '1' SECOND, INTERVAL '2' SECOND)"));
  job.Feed("bids", "+I[lamp, 1, 1500]");
  EXPECT_EQ(job.AdvanceWatermark(1999), "+I[0, 2000, 1, 1]");
  job.AdvanceClock(60'000);
  job.Feed("bids", "+I[vase, 2, 1600]");
  EXPECT_EQ(job.AdvanceWatermark(9000), "+I[1000, 3000, 3, 2]");
  EXPECT_EQ(job.LateRows(), 0U);
}

TEST_P(Windows, ACumulatingWindowGrowsUpToItsSize) {
  Harness job = Job(SumsOver("CUMULATE(TABLE bids, DESCRIPTOR(ts), INTERVAL '1' SECOND, INTERVAL '3' SECOND)"));
  job.Feed("bids", "+I[lamp, 1, 500] +I[lamp, 2, 2500] +I[lamp, 4, 3000]");
  EXPECT_EQ(job.AdvanceWatermark(1999), "+I[0, 1000, 1, 1] +I[0, 2000, 1, 1]");
  job.AdvanceClock(60'000);
  EXPECT_EQ(job.AdvanceWatermark(3999), "+I[0, 3000, 3, 1] +I[3000, 4000, 4, 1]");
}

TEST_P(Windows, ARowBetweenTwoSessionsJoinsThem) {
  Harness job = Job(SumsOver("SESSION(TABLE bids, DESCRIPTOR(ts), INTERVAL '1' SECOND)"));
  job.Feed("bids", "+I[lamp, 1, 1000] +I[vase, 2, 2500] +I[lamp, 8, 9000]");
  job.AdvanceClock(60'000);
  job.Feed("bids", "+I[lamp, 4, 1800]");
  EXPECT_EQ(job.AdvanceWatermark(3498), "");
  EXPECT_EQ(job.AdvanceWatermark(3499), "+I[1000, 3500, 7, 2]");
}

TEST_P(Windows, AWindowOfProcessingTimeClosesByTheClock) {
  Harness job = Job(SumsOver("TUMBLE(TABLE bids, DESCRIPTOR(pt), INTERVAL '10' SECOND)"));
  job.Feed("bids", "+I[lamp, 1, 0]");
  EXPECT_EQ(job.AdvanceClock(9999), "");
  job.Feed("bids", "+I[vase, 2, 0]");
  EXPECT_EQ(job.AdvanceClock(1), "+I[3600000, 3610000, 3, 2]");
}

}  // namespace
}  // namespace millrace
