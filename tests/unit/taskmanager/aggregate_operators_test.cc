#include "tests/unit/taskmanager/harness.h"

namespace millrace {
namespace {

const std::string kBids = Appends("bids", "item STRING, price INT");
const std::string kOffers = Changes("offers", "item STRING, price INT");

std::string MiniBatch() {
  return Set("table.exec.mini-batch.enabled", "true") + Set("table.exec.mini-batch.size", "3") +
         Set("table.exec.mini-batch.allow-latency", "400 ms");
}

class Aggregates : public OperatorTest {};
INSTANTIATE_OPERATOR_TESTS(Aggregates);

TEST_P(Aggregates, AGroupIsUpdatedAndGoesWithItsLastRow) {
  Harness job = Job(kOffers + "SELECT item, COUNT(*), SUM(price) FROM offers GROUP BY item");
  EXPECT_EQ(job.Feed("offers", "+I[lamp, 5]"), "+I[lamp, 1, 5]");
  EXPECT_EQ(job.Feed("offers", "+I[lamp, 7]"), "-U[lamp, 1, 5] +U[lamp, 2, 12]");
  EXPECT_EQ(job.Feed("offers", "-D[lamp, 5]"), "-U[lamp, 2, 12] +U[lamp, 1, 7]");
  EXPECT_EQ(job.Feed("offers", "-D[lamp, 7]"), "-D[lamp, 1, 7]");
  EXPECT_EQ(job.Feed("offers", "+I[lamp, 2]"), "+I[lamp, 1, 2]");
}

TEST_P(Aggregates, EachWriteKeepsAGroupAliveAndAnExpiredOneStartsAfresh) {
  Harness job = Job(Ttl() + kBids + "SELECT item, SUM(price) FROM bids GROUP BY item");
  EXPECT_EQ(job.Feed("bids", "+I[lamp, 5] +I[vase, 1]"), "+I[lamp, 5] +I[vase, 1]");
  job.AdvanceClock(600);
  EXPECT_EQ(job.Feed("bids", "+I[lamp, 1]"), "-U[lamp, 5] +U[lamp, 6]");
  EXPECT_EQ(job.AdvanceClock(600), "");
  EXPECT_EQ(job.Feed("bids", "+I[lamp, 1] +I[vase, 2]"), "-U[lamp, 6] +U[lamp, 7] +I[vase, 2]");
}

TEST_P(Aggregates, AnUnchangedResultIsRepeatedOnlyUnderATtl) {
  const std::string query = kBids + "SELECT item, MAX(price) FROM bids GROUP BY item";
  EXPECT_EQ(Job(query).Feed("bids", "+I[lamp, 5] +I[lamp, 1]"), "+I[lamp, 5]");
  EXPECT_EQ(Job(Ttl() + query).Feed("bids", "+I[lamp, 5] +I[lamp, 1]"), "+I[lamp, 5] -U[lamp, 5] +U[lamp, 5]");
}

TEST_P(Aggregates, ARetractionFromAnExpiredGroupIsIgnored) {
  Harness job = Job(Ttl() + kOffers + "SELECT item, COUNT(*), SUM(price) FROM offers GROUP BY item");
  job.Feed("offers", "+I[lamp, 5]");
  job.AdvanceClock(1200);
  EXPECT_EQ(job.Feed("offers", "-U[lamp, 5] +U[lamp, 6]"), "+I[lamp, 1, 6]");
}

TEST_P(Aggregates, ARetractedMaximumIsReplacedByTheNextThatHasNotExpired) {
  Harness job = Job(Ttl() + kOffers + "SELECT item, MAX(price) FROM offers GROUP BY item");
  job.Feed("offers", "+I[lamp, 7]");
  job.AdvanceClock(600);
  job.Feed("offers", "+I[lamp, 9] +I[lamp, 3]");
  job.AdvanceClock(600);
  EXPECT_EQ(job.Feed("offers", "-D[lamp, 9]"), "-U[lamp, 9] +U[lamp, 3]");
}

TEST_P(Aggregates, ADistinctValueCountsOnceWhileItsCopiesKeepItAlive) {
  Harness job = Job(Ttl() + kBids + "SELECT item, COUNT(DISTINCT price) FROM bids GROUP BY item");
  job.Feed("bids", "+I[lamp, 5]");
  for (int copy = 0; copy < 3; ++copy) {
    job.AdvanceClock(600);
    EXPECT_EQ(job.Feed("bids", "+I[lamp, 5]"), "-U[lamp, 1] +U[lamp, 1]");
  }
  job.AdvanceClock(1200);
  EXPECT_EQ(job.Feed("bids", "+I[lamp, 5]"), "+I[lamp, 1]");
}

TEST_P(Aggregates, SplitDistinctValuesExpireWithTheirGroup) {
  Harness job =
      Job(Ttl() + Set("table.optimizer.distinct-agg.split.enabled", "true") + Set("parallelism.default", "2") + kBids +
          "SELECT item, COUNT(DISTINCT price) FROM bids GROUP BY item");
  ASSERT_TRUE(job.HasOperator("MarkDistinct"));
  job.Feed("bids", "+I[lamp, 5]");
  EXPECT_EQ(job.Feed("bids", "+I[lamp, 5] +I[lamp, 6]"), "-U[lamp, 1] +U[lamp, 1] -U[lamp, 1] +U[lamp, 2]");
  job.AdvanceClock(1200);
  EXPECT_EQ(job.Feed("bids", "+I[lamp, 5]"), "+I[lamp, 1]");
}

TEST_P(Aggregates, SelectDistinctEmitsARowAgainOnceItHasExpired) {
  Harness job = Job(Ttl() + kBids + "SELECT DISTINCT item FROM bids");
  EXPECT_EQ(job.Feed("bids", "+I[lamp, 5] +I[lamp, 6]"), "+I[lamp]");
  job.AdvanceClock(1200);
  EXPECT_EQ(job.Feed("bids", "+I[lamp, 7]"), "+I[lamp]");
}

TEST(MiniBatchAggregate, ABundleEndsByItsSizeOrByTheClock) {
  Harness job(MiniBatch() + kBids + "SELECT item, SUM(price) FROM bids GROUP BY item");
  EXPECT_EQ(job.Feed("bids", "+I[lamp, 1] +I[lamp, 2] +I[lamp, 3] +I[lamp, 4]"), "+I[lamp, 6]");
  EXPECT_EQ(job.AdvanceClock(399), "");
  EXPECT_EQ(job.AdvanceClock(1), "-U[lamp, 6] +U[lamp, 10]");
}

TEST(MiniBatchAggregate, TwoPhasesTogetherWaitNoLongerThanOne) {
  Harness job(MiniBatch() + Set("parallelism.default", "2") + kBids +
              "SELECT item, SUM(price) FROM bids GROUP BY item");
  ASSERT_TRUE(job.HasOperator("LocalAggregate"));
  EXPECT_EQ(job.Feed("bids", "+I[lamp, 1] +I[lamp, 2]"), "");
  EXPECT_EQ(job.AdvanceClock(200), "");
  EXPECT_EQ(job.AdvanceClock(200), "+I[lamp, 3]");
}

TEST(MiniBatchAggregate, AGroupDoesNotExpireInTheMiddleOfABundle) {
  Harness job(Ttl() + MiniBatch() + kBids + "SELECT item, SUM(price) FROM bids GROUP BY item");
  job.Feed("bids", "+I[lamp, 1]");
  EXPECT_EQ(job.CheckpointAndRestore(), "+I[lamp, 1]");
  job.AdvanceClock(900);
  std::string changes = job.Feed("bids", "+I[lamp, 2]");
  changes += job.AdvanceClock(200);
  changes += job.Feed("bids", "+I[lamp, 0]");
  changes += job.CheckpointAndRestore();
  EXPECT_THAT(changes, testing::StartsWith("-U[lamp, 1] +U[lamp, 3]"));
  EXPECT_THAT(changes, testing::EndsWith("+U[lamp, 3]"));
}

TEST(MiniBatchAggregate, ARetractionFromAnExpiredGroupLeavesNoDebt) {
  for (const char* parallelism : {"1", "2"}) {
    Harness job(Ttl() + MiniBatch() + Set("parallelism.default", parallelism) + kOffers +
                "SELECT item, COUNT(*), SUM(price) FROM offers GROUP BY item");
    job.Feed("offers", "+I[lamp, 5]");
    EXPECT_EQ(job.CheckpointAndRestore(), "+I[lamp, 1, 5]");
    job.AdvanceClock(1200);
    job.Feed("offers", "-D[lamp, 5]");
    EXPECT_EQ(job.CheckpointAndRestore(), "");
    job.Feed("offers", "+I[lamp, 7]");
    EXPECT_EQ(job.CheckpointAndRestore(), "+I[lamp, 1, 7]") << "at parallelism " << parallelism;
  }
}

// The union's other input stays empty.
std::string InUnion(const std::string& aggregate) {
  return kBids + kOffers + Appends("others", "n BIGINT") + aggregate + " UNION ALL SELECT n FROM others";
}

TEST_P(Aggregates, AnEmptyGroupIsEmittedOnceAndComesBackWithoutRows) {
  Harness job = Job(InUnion("SELECT COUNT(*) FROM offers"));
  EXPECT_EQ(job.Start(), "+I[0]");
  EXPECT_EQ(job.CheckpointAndRestore(), "");
  EXPECT_EQ(job.Feed("offers", "+I[lamp, 5]"), "-U[0] +U[1]");
  EXPECT_EQ(job.Feed("offers", "-D[lamp, 5]"), "-U[1] +U[0]");
  EXPECT_EQ(job.Feed("offers", "+I[lamp, 5]"), "-U[0] +U[1]");
}

TEST_P(Aggregates, AnEmptyGroupHasNoMaximum) {
  Harness job = Job(InUnion("SELECT MAX(price) FROM offers"));
  EXPECT_EQ(job.Start(), "+I[null]");
  EXPECT_EQ(job.Feed("offers", "+I[lamp, 5] -D[lamp, 5]"), "-U[null] +U[5] -U[5] +U[null]");
  EXPECT_EQ(job.Feed("offers", "+I[lamp, 3]"), "-U[null] +U[3]");
}

TEST_P(Aggregates, AKeptGroupDoesNotExpire) {
  Harness job = Job(Ttl() + InUnion("SELECT COUNT(*) FROM bids"));
  EXPECT_EQ(job.Start(), "+I[0]");
  EXPECT_EQ(job.AdvanceClock(1200), "");
  EXPECT_EQ(job.Feed("bids", "+I[lamp, 5]"), "-U[0] +U[1]");
  job.AdvanceClock(1200);
  EXPECT_EQ(job.CheckpointAndRestore(), "");
}

TEST_P(Aggregates, SplitDistinctValuesHaveAnEmptyGroup) {
  Harness job = Job(Set("table.optimizer.distinct-agg.split.enabled", "true") + Set("parallelism.default", "2") +
                    InUnion("SELECT COUNT(DISTINCT price) FROM bids"));
  ASSERT_TRUE(job.HasOperator("MarkDistinct"));
  EXPECT_EQ(job.Start(), "+I[0]");
  EXPECT_EQ(job.Feed("bids", "+I[lamp, 5] +I[vase, 5]"), "-U[0] +U[1]");
}

TEST_P(Aggregates, AnEmptyGroupIsLeftOutOnlyWhereItWouldFailTheJob) {
  EXPECT_EQ(Job(kBids + "SELECT COUNT(*) FROM bids").Start(), "");
  EXPECT_EQ(Job(InUnion("SELECT 100 * COUNT(price) / COUNT(*) FROM bids")).Start(), "");
  EXPECT_EQ(Job(InUnion("SELECT MOD(7, COUNT(*)) FROM bids")).Start(), "");
  EXPECT_EQ(Job(InUnion("SELECT 100 / NULLIF(COUNT(*), 0) FROM bids")).Start(), "+I[null]");
  EXPECT_EQ(Job(InUnion("SELECT 100 / (COUNT(*) + 1) FROM bids")).Start(), "+I[100]");
  EXPECT_EQ(Job(InUnion("SELECT SUM(price) / COUNT(*) FROM bids")).Start(), "+I[null]");
}

TEST_P(Aggregates, ARowIsDividedByACountOnlyOnceThatHasRows) {
  Harness job = Job(kBids + kOffers + "SELECT price / (SELECT COUNT(*) FROM offers) FROM bids");
  EXPECT_EQ(job.Feed("bids", "+I[lamp, 6]"), "+I[null]");
  EXPECT_EQ(job.Feed("offers", "+I[lamp, 5]"), "-D[null] +I[6]");
  Harness guarded =
      Job(kBids + kOffers + "SELECT IF(n = 0, -1, price / n) FROM bids, (SELECT COUNT(*) AS n FROM offers)");
  EXPECT_EQ(guarded.Feed("bids", "+I[lamp, 6]"), "+I[-1]");
}

TEST(MiniBatchAggregate, TwoPhasesKeepAnEmptyGroup) {
  Harness job(MiniBatch() + Set("parallelism.default", "2") + InUnion("SELECT SUM(price) FROM offers"));
  ASSERT_TRUE(job.HasOperator("LocalAggregate"));
  EXPECT_EQ(job.Start(), "+I[null]");
  job.Feed("offers", "+I[lamp, 5]");
  EXPECT_EQ(job.CheckpointAndRestore(), "-U[null] +U[5]");
  job.Feed("offers", "-D[lamp, 5]");
  EXPECT_EQ(job.CheckpointAndRestore(), "-U[5] +U[null]");
}

TEST_P(Aggregates, TheTotalOfARollupIsEmittedOnceAndComesBackWithoutRows) {
  Harness job = Job(InUnion("SELECT COUNT(*) FROM offers GROUP BY ROLLUP (item)"));
  EXPECT_EQ(job.Start(), "+I[0]");
  EXPECT_EQ(job.CheckpointAndRestore(), "");
  EXPECT_EQ(job.Feed("offers", "+I[lamp, 5]"), "+I[1] -U[0] +U[1]");
  EXPECT_EQ(job.Feed("offers", "-D[lamp, 5]"), "-D[1] -U[1] +U[0]");
}

TEST_P(Aggregates, TheTotalOfARollupOutlivesItsOtherGroups) {
  Harness job = Job(Ttl() + InUnion("SELECT COUNT(*) FROM bids GROUP BY ROLLUP (item)"));
  job.Feed("bids", "+I[lamp, 5]");
  EXPECT_EQ(job.AdvanceClock(1200), "");
  EXPECT_EQ(job.Feed("bids", "+I[lamp, 5]"), "+I[1] -U[1] +U[2]");
}

TEST_P(Aggregates, TheTotalOfARollupIsLeftOutWhereThatOfAnAggregateWithoutKeysIs) {
  EXPECT_EQ(Job(kBids + "SELECT COUNT(*) FROM bids GROUP BY ROLLUP (item)").Start(), "");
  EXPECT_EQ(Job(InUnion("SELECT 100 / COUNT(*) FROM bids GROUP BY ROLLUP (item)")).Start(), "");
  EXPECT_EQ(Job(InUnion("SELECT IF(GROUPING(item) = 1, 7, 100 / COUNT(*)) FROM bids GROUP BY ROLLUP (item)")).Start(),
            "+I[7]");
}

TEST(MiniBatchAggregate, TwoPhasesKeepTheTotalOfARollup) {
  Harness job(MiniBatch() + Set("parallelism.default", "2") +
              InUnion("SELECT SUM(price) FROM offers GROUP BY ROLLUP (item)"));
  ASSERT_TRUE(job.HasOperator("LocalAggregate"));
  EXPECT_EQ(job.Start(), "+I[null]");
  job.Feed("offers", "+I[lamp, 5]");
  EXPECT_EQ(job.CheckpointAndRestore(), "+I[5] -U[null] +U[5]");
  job.Feed("offers", "-D[lamp, 5]");
  EXPECT_EQ(job.CheckpointAndRestore(), "-D[5] -U[5] +U[null]");
}

}  // namespace
}  // namespace millrace
