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

std::string Fires(const std::string& when, const std::string& delay) {
  const std::string prefix = "table.exec.emit." + when + "-fire.";
  return Set(prefix + "enabled", "true") + Set(prefix + "delay", delay) + Set("table.exec.emit.allow-lateness", "5 s");
}

std::string GroupSums(const std::string& bids) {
  return Ttl() + bids + "SELECT item, SUM(price) FROM bids GROUP BY item, TUMBLE(ts, INTERVAL '10' SECOND)";
}

const std::string kTimedBids = Appends("bids", "item STRING, price INT" + kEventTime);

TEST_P(Windows, EarlyFiringEmitsWhatHasChangedAfterItsDelay) {
  Harness job = Job(Fires("early", "2 s") + GroupSums(kTimedBids));
  EXPECT_EQ(job.Feed("bids", "+I[lamp, 3, 0]"), "");
  EXPECT_EQ(job.AdvanceClock(1999), "");
  EXPECT_EQ(job.AdvanceClock(1), "+I[lamp, 3]");
  EXPECT_EQ(job.AdvanceClock(60'000), "");
  job.Feed("bids", "+I[lamp, 4, 1]");
  EXPECT_EQ(job.AdvanceWatermark(9999), "-U[lamp, 3] +U[lamp, 7]");
  EXPECT_EQ(job.AdvanceClock(60'000), "");
  EXPECT_EQ(job.EndInput(), "");
}

TEST_P(Windows, LateFiringTakesRowsUntilTheLatenessHasPassed) {
  Harness job = Job(Fires("late", "0") + GroupSums(kTimedBids));
  job.Feed("bids", "+I[lamp, 3, 0]");
  EXPECT_EQ(job.AdvanceWatermark(9999), "+I[lamp, 3]");
  job.AdvanceClock(60'000);
  EXPECT_EQ(job.AdvanceWatermark(14'998), "");
  EXPECT_EQ(job.Feed("bids", "+I[lamp, 4, 1]"), "-U[lamp, 3] +U[lamp, 7]");
  EXPECT_EQ(job.AdvanceWatermark(14'999), "");
  EXPECT_EQ(job.Feed("bids", "+I[lamp, 8, 1]"), "");
  EXPECT_EQ(job.LateRows(), 1U);
}

TEST_P(Windows, ALateRowThatWaitsForItsDelayIsEmittedBeforeItsWindowIsDropped) {
  Harness job = Job(Fires("late", "1 min") + GroupSums(kTimedBids));
  job.AdvanceWatermark(9999);
  EXPECT_EQ(job.Feed("bids", "+I[lamp, 4, 1]"), "");
  EXPECT_EQ(job.AdvanceWatermark(14'999), "+I[lamp, 4]");
  EXPECT_EQ(job.AdvanceClock(60'000), "");
}

TEST_P(Windows, AResultThatHasFiredIsDeletedWithItsLastRow) {
  Harness job = Job(Fires("early", "0") + GroupSums(Changes("bids", "item STRING, price INT" + kEventTime)));
  EXPECT_EQ(job.Feed("bids", "+I[lamp, 3, 0]"), "+I[lamp, 3]");
  EXPECT_EQ(job.Feed("bids", "-D[lamp, 3, 0]"), "-D[lamp, 3]");
  EXPECT_EQ(job.EndInput(), "");
}

std::string SumsOfChanges(const std::string& window) {
  return Ttl() + Changes("offers", "item STRING, price INT, pt AS PROCTIME()") +
         "SELECT SUM(price) FROM offers GROUP BY " + window;
}

TEST_P(Windows, ARetractionReachesTheWindowOfProcessingTimeOfItsRow) {
  Harness job = Job(SumsOfChanges("TUMBLE(pt, INTERVAL '10' SECOND)"));
  ASSERT_TRUE(job.HasOperator("ArrivalTimes"));
  job.Feed("offers", "+I[lamp, 1] +I[vase, 2]");
  job.AdvanceClock(5000);
  job.Feed("offers", "-U[lamp, 1] +U[lamp, 4]");
  EXPECT_EQ(job.AdvanceClock(5000), "+I[6]");
  job.Feed("offers", "-U[lamp, 4] +U[lamp, 8] -D[vase, 2]");
  EXPECT_EQ(job.AdvanceClock(10'000), "+I[8]");
  EXPECT_EQ(job.LateRows(), 0U);
}

TEST_P(Windows, ARetractionLeavesTheHoppingWindowsOfProcessingTimeThatAreOpen) {
  Harness job = Job(SumsOfChanges("HOP(pt, INTERVAL '10' SECOND, INTERVAL '20' SECOND)"));
  job.Feed("offers", "+I[lamp, 1] +I[vase, 2]");
  EXPECT_EQ(job.AdvanceClock(10'000), "+I[3]");
  job.Feed("offers", "-D[lamp, 1]");
  EXPECT_EQ(job.AdvanceClock(10'000), "+I[2]");
  EXPECT_EQ(job.EndInput(), "");
}

}  // namespace
}  // namespace millrace
