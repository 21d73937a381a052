#include "tests/unit/taskmanager/harness.h"

namespace millrace {
namespace {

const std::string kAppending = Appends("orders", "id INT, item STRING") + Appends("prices", "item STRING, price INT");
const std::string kChanging = Changes("orders", "id INT, item STRING") + Changes("prices", "item STRING, price INT");
const std::string kInTime =
    Appends("orders", "id INT, item STRING" + kEventTime) + Appends("prices", "item STRING, price INT" + kEventTime);

std::string JoinOf(const std::string& kind) {
  return "SELECT id, price FROM orders " + kind + " JOIN prices ON orders.item = prices.item";
}

class Joins : public OperatorTest {};
INSTANTIATE_OPERATOR_TESTS(Joins);

TEST_P(Joins, EachRowExpiresByItself) {
  for (const std::string& tables : {kAppending, kChanging}) {
    Harness job = Job(Ttl() + tables + JoinOf("INNER"));
    job.Feed("orders", "+I[1, lamp]");
    job.AdvanceClock(600);
    job.Feed("orders", "+I[2, lamp]");
    EXPECT_EQ(job.Feed("prices", "+I[lamp, 5]"), "+I[1, 5] +I[2, 5]");
    EXPECT_EQ(job.AdvanceClock(600), "");
    EXPECT_EQ(job.Feed("prices", "+I[lamp, 6]"), "+I[2, 6]");
  }
}

TEST_P(Joins, AHintGivesEachSideItsOwnTtl) {
  Harness job = Job(kAppending + R"(SELECT /*+ STATE_TTL('orders' = '1 s', 'prices' = '1 h') */ id, price
                                    FROM orders JOIN prices ON orders.item = prices.item)");
  job.Feed("orders", "+I[1, lamp]");
  job.Feed("prices", "+I[lamp, 5]");
  job.AdvanceClock(1200);
  EXPECT_EQ(job.Feed("prices", "+I[lamp, 6]"), "");
  EXPECT_EQ(job.Feed("orders", "+I[2, lamp]"), "+I[2, 5] +I[2, 6]");
}

TEST_P(Joins, PaddingGoesWithTheFirstMatchAndReturnsAfterTheLast) {
  Harness job = Job(kChanging + JoinOf("FULL"));
  EXPECT_EQ(job.Feed("orders", "+I[1, lamp]"), "+I[1, null]");
  EXPECT_EQ(job.Feed("prices", "+I[lamp, 5] +I[lamp, 6]"), "-D[1, null] +I[1, 5] +I[1, 6]");
  EXPECT_EQ(job.Feed("prices", "-D[lamp, 5]"), "-D[1, 5]");
  EXPECT_EQ(job.Feed("prices", "-D[lamp, 6]"), "-D[1, 6] +I[1, null]");
  EXPECT_EQ(job.Feed("prices", "+I[vase, 2]"), "+I[null, 2]");
}

TEST_P(Joins, ARowIsPaddedWhenItsMatchHasExpired) {
  Harness job = Job(Ttl() + kAppending + JoinOf("LEFT"));
  job.Feed("prices", "+I[lamp, 5]");
  job.AdvanceClock(1200);
  EXPECT_EQ(job.Feed("orders", "+I[1, lamp]"), "+I[1, null]");
  EXPECT_EQ(job.Feed("prices", "+I[lamp, 6]"), "-D[1, null] +I[1, 6]");
}

TEST_P(Joins, RetractingAnExpiredRowLeavesTheCountsOfMatchesAlone) {
  Harness job = Job(Ttl() + kChanging + JoinOf("LEFT"));
  job.Feed("prices", "+I[lamp, 5]");
  job.AdvanceClock(1200);
  EXPECT_EQ(job.Feed("orders", "+I[1, lamp]"), "+I[1, null]");
  job.AllowAbsentRetractions();
  EXPECT_EQ(job.Feed("prices", "-U[lamp, 5] +U[lamp, 6]"), "-U[1, 5] -D[1, null] +I[1, 6]");
  EXPECT_EQ(job.Feed("prices", "-D[lamp, 6]"), "-D[1, 6] +I[1, null]");
}

TEST_P(Joins, SemiAndAntiJoinsForgetAnExpiredMatch) {
  const std::string subquery = "EXISTS (SELECT * FROM prices WHERE prices.item = orders.item)";
  Harness semi = Job(Ttl() + kAppending + "SELECT id FROM orders WHERE " + subquery);
  Harness anti = Job(Ttl() + kAppending + "SELECT id FROM orders WHERE NOT " + subquery);
  for (Harness* job : {&semi, &anti}) job->Feed("prices", "+I[lamp, 5]");
  EXPECT_EQ(semi.Feed("orders", "+I[1, lamp]"), "+I[1]");
  EXPECT_EQ(anti.Feed("orders", "+I[1, lamp]"), "");
  for (Harness* job : {&semi, &anti}) job->AdvanceClock(1200);
  EXPECT_EQ(semi.Feed("orders", "+I[2, lamp]"), "");
  EXPECT_EQ(anti.Feed("orders", "+I[2, lamp]"), "+I[2]");
}

TEST_P(Joins, AnUpsertReplacesItsRowUntilThatExpires) {
  Harness job = Job(Ttl() + Appends("orders", "id INT, item STRING") +
                    Upserts("prices", "item STRING PRIMARY KEY NOT ENFORCED, price INT") + JoinOf("INNER"));
  job.Feed("prices", "+U[lamp, 5] +U[lamp, 6]");
  EXPECT_EQ(job.Feed("orders", "+I[1, lamp]"), "+I[1, 6]");
  job.AdvanceClock(1200);
  EXPECT_EQ(job.Feed("orders", "+I[2, lamp]"), "");
  EXPECT_THAT(job.Feed("prices", "+U[lamp, 7]"), testing::AnyOf("+I[2, 7]", "+U[2, 7]"));
}

TEST_P(Joins, AnIntervalJoinPadsARowOnceNoMatchCanComeAndHasNoTtl) {
  Harness job =
      Job(Ttl() + kInTime + JoinOf("LEFT") + " AND prices.ts BETWEEN orders.ts AND orders.ts + INTERVAL '10' SECOND");
  EXPECT_EQ(job.Feed("orders", "+I[1, lamp, 1000] +I[2, vase, 1000]"), "");
  job.AdvanceClock(60'000);
  EXPECT_EQ(job.Feed("prices", "+I[lamp, 5, 11000] +I[vase, 6, 11001]"), "+I[1, 5]");
  EXPECT_EQ(job.AdvanceWatermark(10'999), "");
  EXPECT_EQ(job.AdvanceWatermark(11'001), "+I[2, null]");
}

TEST_P(Joins, AnIntervalJoinOfProcessingTimeGoesByTheClock) {
  Harness job = Job(Appends("orders", "id INT, item STRING, pt AS PROCTIME()") +
                    Appends("prices", "item STRING, price INT, pt AS PROCTIME()") + JoinOf("LEFT") +
                    " AND prices.pt BETWEEN orders.pt AND orders.pt + INTERVAL '10' SECOND");
  job.Feed("orders", "+I[1, lamp] +I[2, vase]");
  EXPECT_EQ(job.AdvanceClock(9000), "");
  EXPECT_EQ(job.Feed("prices", "+I[lamp, 5]"), "+I[1, 5]");
  EXPECT_EQ(job.AdvanceClock(2000), "+I[2, null]");
  EXPECT_EQ(job.Feed("prices", "+I[vase, 6]"), "");
}

TEST_P(Joins, AWindowJoinMatchesWithinAWindowOnly) {
  Harness job = Job(kInTime + R"(SELECT id, price
      FROM TUMBLE(TABLE orders, DESCRIPTOR(ts), INTERVAL '10' SECOND) o
      LEFT JOIN TUMBLE(TABLE prices, DESCRIPTOR(ts), INTERVAL '10' SECOND) p
      ON o.item = p.item AND o.window_start = p.window_start AND o.window_end = p.window_end)");
  std::string changes = job.Feed("orders", "+I[1, lamp, 1000] +I[2, vase, 9999]");
  changes += job.Feed("prices", "+I[lamp, 5, 9999] +I[vase, 6, 10000]");
  changes += job.AdvanceWatermark(9999);
  EXPECT_THAT(changes, testing::AllOf(testing::HasSubstr("+I[1, 5]"), testing::HasSubstr("+I[2, null]")));
  EXPECT_EQ(job.Feed("prices", "+I[vase, 7, 5000]"), "");
  EXPECT_EQ(job.LateRows(), 1U);
  EXPECT_EQ(job.EndInput(), "");
}

TEST_P(Joins, ATemporalJoinTakesTheVersionOfEachRowsTime) {
  Harness job = Job(Appends("orders", "id INT, item STRING" + kEventTime) +
                    Upserts("prices", "item STRING PRIMARY KEY NOT ENFORCED, price INT" + kEventTime) +
                    R"(SELECT id, price FROM orders LEFT JOIN prices FOR SYSTEM_TIME AS OF orders.ts
                       ON orders.item = prices.item)");
  job.Feed("orders", "+I[1, lamp, 500] +I[2, lamp, 1500] +I[3, lamp, 2000]");
  job.Feed("prices", "+U[lamp, 5, 1000] +U[lamp, 6, 2000]");
  EXPECT_EQ(job.AdvanceWatermark(1999), "+I[1, null] +I[2, 5]");
  EXPECT_EQ(job.AdvanceWatermark(5000), "+I[3, 6]");
  job.AdvanceClock(86'400'000);
  job.Feed("orders", "+I[4, lamp, 6000]");
  EXPECT_EQ(job.AdvanceWatermark(6000), "+I[4, 6]");
}

}  // namespace
}  // namespace millrace
