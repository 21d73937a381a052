#include "tests/unit/taskmanager/harness.h"

namespace millrace {
namespace {

// Batch mode ignores the TTL.
std::string InBatchMode(const std::string& query) {
  return Ttl() + Set("execution.runtime-mode", "batch") +
         "CREATE TABLE sales (item STRING, price INT) WITH ('connector' = 'filesystem', 'path' = 'sales', "
         "'format' = 'csv');" +
         query;
}

class Batches : public OperatorTest {};
INSTANTIATE_OPERATOR_TESTS(Batches);

TEST_P(Batches, ASortHoldsItsRowsUntilTheEndAndKeepsTiesInOrder) {
  Harness job = Job(InBatchMode("SELECT * FROM sales ORDER BY price DESC"));
  ASSERT_TRUE(job.HasOperator("Sort"));
  EXPECT_EQ(job.Feed("sales", "+I[vase, 1] +I[rug, null] +I[lamp, 5]"), "");
  EXPECT_EQ(job.AdvanceClock(1200), "");
  EXPECT_EQ(job.Feed("sales", "+I[cup, 1] +I[lamp, 5]"), "");
  EXPECT_EQ(job.EndInput(), "+I[lamp, 5] +I[lamp, 5] +I[vase, 1] +I[cup, 1] +I[rug, null]");
}

TEST_P(Batches, ASortEmitsOnlyItsRange) {
  Harness job = Job(InBatchMode("SELECT price FROM sales ORDER BY price LIMIT 2 OFFSET 1"));
  job.Feed("sales", "+I[a, 5] +I[a, 3] +I[a, 7] +I[a, 9]");
  job.Feed("sales", "+I[a, 8] +I[a, 4]");
  EXPECT_EQ(job.EndInput(), "+I[4] +I[5]");
}

TEST_P(Batches, AnAggregateEmitsEachGroupOnceAtTheEnd) {
  Harness job = Job(InBatchMode("SELECT item, SUM(price) FROM sales GROUP BY ROLLUP (item) ORDER BY item"));
  EXPECT_EQ(job.Feed("sales", "+I[lamp, 5] +I[vase, 1]"), "");
  job.AdvanceClock(1200);
  EXPECT_EQ(job.Feed("sales", "+I[lamp, 2]"), "");
  EXPECT_EQ(job.EndInput(), "+I[null, 8] +I[lamp, 7] +I[vase, 1]");
}

TEST_P(Batches, OnlyATotalHasARowForNoInput) {
  EXPECT_EQ(Job(InBatchMode("SELECT COUNT(*) FROM sales")).EndInput(), "+I[0]");
  EXPECT_EQ(Job(InBatchMode("SELECT item, COUNT(*) FROM sales GROUP BY ROLLUP (item)")).EndInput(), "+I[null, 0]");
  EXPECT_EQ(Job(InBatchMode("SELECT item, COUNT(*) FROM sales GROUP BY item")).EndInput(), "");
}

}  // namespace
}  // namespace millrace
