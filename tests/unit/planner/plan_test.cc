#include "core/settings/query_settings.h"
#include "proto/job_graph.pb.h"
#include "tests/unit/planner/planning.h"

namespace millrace {
namespace {

class Plans : public Planning {
 protected:
  pb::StateDescription StateOf(std::string_view label, std::string_view statement) {
    const PlannedStatement planned = Run(statement);
    for (const pb::Node& node : planned.job->nodes()) {
      if (node.label().starts_with(label)) return node.state();
    }
    ADD_FAILURE() << "no " << label << " in " << statement;
    return {};
  }
};

TEST_F(Plans, DecodeOnlyTheColumnsAndFieldsThatAreRead) {
  EXPECT_TRUE(Holds(Explain("SELECT extra.url FROM bids WHERE price > 5"), "Scan bids (price, extra(url))\n"));
}

TEST_F(Plans, ReadATableOnceForAllItsUses) {
  const std::string plan = Explain(R"(STATEMENT SET BEGIN
      INSERT INTO log SELECT item, price FROM bids WHERE bidder = 'a';
      INSERT INTO totals SELECT item, COUNT(*) FROM bids GROUP BY item; END)");
  EXPECT_EQ(Count(plan, "Scan bids"), 1) << plan;
}

TEST_F(Plans, AggregateBeforeTheShuffleOnlyUnderMiniBatch) {
  const std::string query = "SELECT item, SUM(price) FROM bids GROUP BY item";
  EXPECT_EQ(Count(Explain(query), "LocalAggregate"), 0);
  Run(R"(SET 'table.exec.mini-batch.enabled' = 'true'; SET 'table.exec.mini-batch.size' = '100';
         SET 'table.exec.mini-batch.allow-latency' = '1 s')");
  EXPECT_EQ(Count(Explain(query), "LocalAggregate"), 1);
}

TEST_F(Plans, MaterializeOnlyWhereTheSinksKeyIsNotTheQuerys) {
  EXPECT_EQ(Count(Explain("INSERT INTO totals SELECT item, COUNT(*) FROM bids GROUP BY item"), "Materialize"), 0);
  EXPECT_EQ(Count(Explain("INSERT INTO totals SELECT MAX(item), COUNT(*) FROM bids GROUP BY bidder"), "Materialize"),
            1);
}

TEST_F(Plans, CountARowOfAHoppingWindowInOneSlice) {
  const std::string plan = Explain(R"(
      SELECT item, COUNT(*) FROM HOP(TABLE bids, DESCRIPTOR(ts), INTERVAL '2' SECOND, INTERVAL '1' HOUR)
      WHERE price > 5 GROUP BY window_start, window_end, item)");
  EXPECT_TRUE(Holds(plan, "Windows TUMBLE 2 s on ts"));
  EXPECT_TRUE(Holds(plan, "WindowAggregate HOP 3600 s every 2 s by (item)"));
}

TEST_F(Plans, JoinInTimeOnlyOnAttributesThatAreBoundedBothWays) {
  const std::string join = "SELECT a.price FROM bids a, bids b WHERE a.item = b.item AND ";
  EXPECT_TRUE(Holds(Explain(join + "b.ts BETWEEN a.ts AND a.ts + INTERVAL '1' HOUR"), "IntervalJoin"));
  EXPECT_TRUE(Holds(Explain(join + "b.ts >= a.ts"), " Join INNER"));
  EXPECT_TRUE(
      Holds(Explain(join + "CAST(b.ts AS TIMESTAMP(3)) BETWEEN a.ts AND a.ts + INTERVAL '1' HOUR"), " Join INNER"));
}

TEST_F(Plans, LookUpRowsFromWithinAView) {
  Run(R"(CREATE TABLE names (k INT, name STRING)
         WITH ('connector' = 'jdbc', 'url' = 'jdbc:postgresql://database.invalid/shop', 'table-name' = 'names');
         CREATE VIEW named AS SELECT price, name FROM (SELECT *, PROCTIME() AS seen FROM bids)
         JOIN names FOR SYSTEM_TIME AS OF seen ON item = k)");
  EXPECT_TRUE(Holds(Explain("SELECT * FROM named"), "LookupJoin"));
}

TEST_F(Plans, GiveEachSideOfAJoinItsOwnTtl) {
  Run("SET 'table.exec.state.ttl' = '1 min'");
  EXPECT_TRUE(Holds(Explain("SELECT /*+ STATE_TTL('b' = '5s') */ a.price FROM bids a JOIN bids b ON a.item = b.price"),
                    "the left rows, kept for 60 s; the right rows, kept for 5 s"));
}

TEST_F(Plans, StoreTheTimeOnlyWhereItsRetractionMatters) {
  const std::string stamped =
      "SELECT item, NOW() AS at FROM (SELECT item, COUNT(*) n FROM bids GROUP BY item) WHERE n > 1";
  EXPECT_EQ(Count(Explain(stamped), "Normalize"), 0);
  EXPECT_EQ(Count(Explain("SELECT MAX(at) FROM (" + stamped + ")"), "Normalize"), 1);
}

TEST_F(Plans, KnowAKeyByHowItIsComputedAndNotByItsName) {
  const auto key = [&](std::string_view query) { return StateOf("Aggregate", query).keys(0).lineage(); };
  const uint64_t item = key("SELECT item, COUNT(*) FROM bids GROUP BY item");
  EXPECT_EQ(key("SELECT MAX(price), item + 1 FROM bids WHERE bidder <> 'x' GROUP BY item"), item);
  EXPECT_EQ(key("SELECT lot, COUNT(*) FROM (SELECT price, item AS lot FROM bids) GROUP BY lot"), item);
  EXPECT_NE(key("SELECT item, COUNT(*) FROM (SELECT item + 1 AS item FROM bids) GROUP BY item"), item);
  EXPECT_NE(key("SELECT bidder, COUNT(*) FROM bids GROUP BY bidder"), item);
}

TEST_F(Plans, ReturnToTheFirstSettingsOnReset) {
  Settings first;
  first.Set("parallelism.default", "3");
  SqlSession session(first);
  session.Execute("SET 'parallelism.default' = '5'");
  session.Execute("RESET 'table.exec.resource.default-parallelism'");
  EXPECT_EQ(session.settings().Get(setting::kParallelism), 3);
}

}  // namespace
}  // namespace millrace
