#include "tests/unit/taskmanager/harness.h"

namespace millrace {
namespace {

const std::string kBidsToOrder = Appends("bids", "item STRING, price INT, pt AS PROCTIME()" + kEventTime);
const std::string kOffersToRank = Changes("offers", "item STRING, price INT");

std::string FirstBy(const std::string& table, const std::string& order) {
  return "SELECT item, price FROM " + table + " QUALIFY ROW_NUMBER() OVER (PARTITION BY item ORDER BY " + order +
         ") = 1";
}

class Ranks : public OperatorTest {};
INSTANTIATE_OPERATOR_TESTS(Ranks);

TEST_P(Ranks, ALeaderIsReplacedByABetterRowOrOnceItHasExpired) {
  Harness job = Job(Ttl() + kBidsToOrder + FirstBy("bids", "price DESC"));
  EXPECT_EQ(job.Feed("bids", "+I[lamp, 5, 0] +I[lamp, 4, 0]"), "+I[lamp, 5]");
  EXPECT_EQ(job.Feed("bids", "+I[lamp, 6, 0]"), "-U[lamp, 5] +U[lamp, 6]");
  job.AdvanceClock(1200);
  EXPECT_EQ(job.Feed("bids", "+I[lamp, 1, 0]"), "+I[lamp, 1]");
}

TEST_P(Ranks, ARetractedLeaderIsReplacedFromTheReserve) {
  Harness job = Job(kOffersToRank + FirstBy("offers", "price DESC"));
  EXPECT_EQ(job.Feed("offers", "+I[lamp, 5] +I[lamp, 3] +I[lamp, 4]"), "+I[lamp, 5]");
  EXPECT_EQ(job.Feed("offers", "-D[lamp, 4]"), "");
  EXPECT_EQ(job.Feed("offers", "-D[lamp, 5]"), "-U[lamp, 5] +U[lamp, 3]");
  EXPECT_EQ(job.Feed("offers", "-D[lamp, 3]"), "-D[lamp, 3]");
}

TEST_P(Ranks, TheReserveNeverOutlivesTheLeaders) {
  Harness job = Job(Ttl() + kOffersToRank + FirstBy("offers", "price DESC"));
  job.Feed("offers", "+I[lamp, 9]");
  job.AdvanceClock(600);
  job.Feed("offers", "+I[lamp, 7]");
  job.AdvanceClock(600);
  EXPECT_EQ(job.Feed("offers", "+I[lamp, 1]"), "") << "1 cannot lead while 7 is alive";
  EXPECT_EQ(job.Feed("offers", "-D[lamp, 9]"), "-U[lamp, 9] +U[lamp, 7]");
}

TEST_P(Ranks, RetractingAnExpiredRowChangesNothing) {
  Harness job = Job(Ttl() + kOffersToRank + FirstBy("offers", "price DESC"));
  job.Feed("offers", "+I[lamp, 9] +I[lamp, 7]");
  job.AdvanceClock(1200);
  EXPECT_EQ(job.Feed("offers", "-D[lamp, 9] -D[lamp, 7]"), "");
  EXPECT_EQ(job.Feed("offers", "+I[lamp, 1]"), "+I[lamp, 1]");
}

TEST_P(Ranks, KeepingTheFirstRowForgetsItThoughDuplicatesGoOnComing) {
  Harness job = Job(Ttl() + kBidsToOrder + FirstBy("bids", "pt"));
  EXPECT_EQ(job.Feed("bids", "+I[lamp, 1, 0]"), "+I[lamp, 1]");
  job.AdvanceClock(600);
  EXPECT_EQ(job.Feed("bids", "+I[lamp, 2, 0]"), "");
  job.AdvanceClock(600);
  EXPECT_EQ(job.Feed("bids", "+I[lamp, 3, 0]"), "+I[lamp, 3]");
}

TEST_P(Ranks, KeepingTheLastRowInsertsAgainAfterExpiry) {
  Harness job = Job(Ttl() + kBidsToOrder + FirstBy("bids", "ts DESC"));
  EXPECT_EQ(job.Feed("bids", "+I[lamp, 1, 100] +I[lamp, 2, 50] +I[lamp, 3, 200]"),
            "+I[lamp, 1] -U[lamp, 1] +U[lamp, 3]");
  job.AdvanceClock(1200);
  EXPECT_EQ(job.Feed("bids", "+I[lamp, 4, 300]"), "+I[lamp, 4]");
}

TEST_P(Ranks, AWindowsLeaderComesAtItsEndAndHasNoTtl) {
  Harness job =
      Job(Ttl() + kBidsToOrder + R"(SELECT item, price FROM TUMBLE(TABLE bids, DESCRIPTOR(ts), INTERVAL '10' SECOND)
      QUALIFY ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY price DESC) = 1)");
  EXPECT_EQ(job.Feed("bids", "+I[lamp, 5, 1000] +I[vase, 7, 2000] +I[lamp, 9, 10000]"), "");
  job.AdvanceClock(60'000);
  EXPECT_EQ(job.AdvanceWatermark(9999), "+I[vase, 7]");
  EXPECT_EQ(job.Feed("bids", "+I[rug, 8, 3000]"), "");
  EXPECT_EQ(job.LateRows(), 1U);
}

TEST_P(Ranks, ALimitRemembersHowManyRowsHavePassed) {
  Harness job = Job(Ttl() + kBidsToOrder + "SELECT price FROM bids LIMIT 2 OFFSET 1");
  EXPECT_EQ(job.Feed("bids", "+I[lamp, 1, 0] +I[lamp, 2, 0]"), "+I[2]");
  job.AdvanceClock(1200);
  EXPECT_EQ(job.Feed("bids", "+I[lamp, 3, 0] +I[lamp, 4, 0]"), "+I[3]");
}

class InOrder : public OperatorTest {};
INSTANTIATE_OPERATOR_TESTS(InOrder);

TEST_P(InOrder, ASortByTimeHoldsRowsUntilTheWatermarkWhateverTheTtl) {
  Harness job = Job(Ttl() + kBidsToOrder + "SELECT ts, price FROM bids ORDER BY ts");
  EXPECT_EQ(job.Feed("bids", "+I[lamp, 1, 300] +I[lamp, 2, 100] +I[lamp, 3, 200]"), "");
  job.AdvanceClock(60'000);
  EXPECT_EQ(job.AdvanceWatermark(200), "+I[100, 2] +I[200, 3]");
  EXPECT_EQ(job.Feed("bids", "+I[lamp, 4, 150]"), "");
  EXPECT_EQ(job.LateRows(), 1U);
  EXPECT_EQ(job.EndInput(), "+I[300, 1]");
}

TEST_P(InOrder, ARunningSumStartsAfreshAfterExpiry) {
  Harness job =
      Job(Ttl() + kBidsToOrder + "SELECT SUM(price) OVER (PARTITION BY item ORDER BY pt ROWS 2 PRECEDING) FROM bids");
  EXPECT_EQ(job.Feed("bids", "+I[lamp, 1, 0] +I[lamp, 2, 0]"), "+I[1] +I[3]");
  job.AdvanceClock(600);
  EXPECT_EQ(job.Feed("bids", "+I[lamp, 4, 0]"), "+I[7]");
  job.AdvanceClock(600);
  EXPECT_EQ(job.Feed("bids", "+I[lamp, 8, 0]"), "+I[14]");
  job.AdvanceClock(1200);
  EXPECT_EQ(job.Feed("bids", "+I[lamp, 16, 0]"), "+I[16]");
}

TEST_P(InOrder, RowsThatWaitForTheWatermarkOutliveTheirFrame) {
  Harness job = Job(Ttl() + kBidsToOrder + "SELECT SUM(price) OVER (PARTITION BY item ORDER BY ts) FROM bids");
  job.Feed("bids", "+I[lamp, 1, 100] +I[lamp, 2, 200] +I[lamp, 4, 200]");
  EXPECT_EQ(job.AdvanceWatermark(100), "+I[1]");
  job.AdvanceClock(1200);
  EXPECT_EQ(job.AdvanceWatermark(200), "+I[6] +I[6]");
}

TEST_P(InOrder, ARowThatWaitsForItsLeadIsNotLostToTheTtl) {
  Harness job = Job(Ttl() + kBidsToOrder + "SELECT price, LEAD(price) OVER (PARTITION BY item ORDER BY ts) FROM bids");
  job.Feed("bids", "+I[lamp, 1, 100]");
  EXPECT_EQ(job.AdvanceWatermark(100), "");
  std::string changes = job.AdvanceClock(1200);
  job.Feed("bids", "+I[lamp, 2, 200]");
  changes += job.AdvanceWatermark(200);
  EXPECT_THAT(changes, testing::StartsWith("+I[1, "));
}

TEST_P(InOrder, AFrameOfTimeHoldsItsRowsWhateverTheTtl) {
  Harness job =
      Job(Ttl() + kBidsToOrder +
          "SELECT SUM(price) OVER (PARTITION BY item ORDER BY ts RANGE INTERVAL '1' SECOND PRECEDING) FROM bids");
  job.Feed("bids", "+I[lamp, 1, 1000] +I[lamp, 2, 2000] +I[lamp, 4, 2001]");
  EXPECT_EQ(job.AdvanceWatermark(1000), "+I[1]");
  job.AdvanceClock(60'000);
  EXPECT_EQ(job.AdvanceWatermark(3000), "+I[3] +I[6]");
}

TEST_P(InOrder, AnOrderByOrdinaryColumnsUpdatesLaterRowsUntilTheyExpire) {
  Harness job =
      Job(Ttl() + kOffersToRank + "SELECT price, SUM(price) OVER (PARTITION BY item ORDER BY price) FROM offers");
  EXPECT_EQ(job.Feed("offers", "+I[lamp, 5]"), "+I[5, 5]");
  EXPECT_EQ(job.Feed("offers", "+I[lamp, 2]"), "+I[2, 2] -U[5, 5] +U[5, 7]");
  EXPECT_EQ(job.Feed("offers", "-D[lamp, 2]"), "-D[2, 2] -U[5, 7] +U[5, 5]");
  job.AdvanceClock(1200);
  EXPECT_EQ(job.Feed("offers", "-D[lamp, 5] +I[lamp, 9]"), "+I[9, 9]");
}

TEST_P(InOrder, APartialMatchEndsByWithinAndNotByTheTtl) {
  Harness job = Job(Ttl() + kBidsToOrder + R"(SELECT * FROM bids MATCH_RECOGNIZE (PARTITION BY item ORDER BY ts
      MEASURES low.price AS was, high.price AS became
      PATTERN (low high) WITHIN INTERVAL '1' SECOND DEFINE high AS high.price > low.price))");
  job.Feed("bids", "+I[lamp, 1, 1000] +I[vase, 1, 1000]");
  EXPECT_EQ(job.AdvanceWatermark(1000), "");
  job.AdvanceClock(60'000);
  job.Feed("bids", "+I[lamp, 2, 1500] +I[vase, 2, 2500]");
  EXPECT_EQ(job.AdvanceWatermark(3000), "+I[lamp, 1, 2]");
}

}  // namespace
}  // namespace millrace
