#include "planner/passes/passes.h"

#include "planner/passes/verify.h"
#include "planner/plan/basic/basic_nodes.h"
#include "planner/plan/basic/calc.h"
#include "tests/unit/planner/planning.h"

namespace millrace {
namespace {

class Passes : public Planning {
 protected:
  std::string After(std::string_view pass, const std::string& statement) {
    return Explain("AFTER '" + std::string(pass) + "' " + statement);
  }

  size_t CrossProductsOf(const std::string& statement) {
    const std::string plan = Explain(statement);
    size_t count = 0;
    for (size_t at = plan.find(" Join "); at != std::string::npos; at = plan.find(" Join ", at + 1)) {
      const size_t inputs = plan.find("input:", at);
      count += Count(plan.substr(inputs, plan.find('\n', inputs) - inputs), "redistributed") > 0;
    }
    return count;
  }
};

TEST_F(Passes, ExplainShowsThePlanAfterEachOfThem) {
  const std::string query = "SELECT item, COUNT(*) FROM bids GROUP BY item";
  for (const auto& pass : planner::LogicalPasses()) EXPECT_TRUE(Holds(After(pass.name, query), "Logical plan\n"));
  for (const auto& pass : planner::PhysicalPasses()) EXPECT_TRUE(Holds(After(pass.name, query), "Physical plan\n"));
  EXPECT_TRUE(Holds(ErrorOf("EXPLAIN AFTER 'simplfy' " + query), "the passes are bind, subquery-domains,"));
}

TEST_F(Passes, AWhereBecomesTheConditionOfItsJoin) {
  const std::string query = "SELECT n FROM bids, log WHERE item = k";
  EXPECT_TRUE(Holds(After("bind", query), "Join INNER\n"));
  EXPECT_TRUE(Holds(After("join-conditions", query), "Join INNER ON item = k\n"));
}

TEST_F(Passes, ALimitOnARankMakesATopN) {
  const std::string ranked = "(SELECT item, ROW_NUMBER() OVER (PARTITION BY item ORDER BY price) AS r FROM bids)";
  const std::string direct = "SELECT * FROM " + ranked + " WHERE r <= 3";
  EXPECT_EQ(Count(After("join-conditions", direct), "TopN"), 0);
  EXPECT_EQ(Count(After("rank-limits", direct), "TopN"), 1);
  const std::string joined = "SELECT * FROM " + ranked + " JOIN log ON item = k WHERE r <= 3";
  EXPECT_EQ(Count(After("simplify", joined), "TopN"), 0);
  EXPECT_EQ(Count(After("top-n", joined), "TopN"), 1);
}

TEST_F(Passes, AQueryThatOnlyTheyMakeATopNIsKnownToUpdate) {
  EXPECT_TRUE(Run(R"(SELECT n FROM (SELECT item, RANK() OVER (PARTITION BY item ORDER BY ts) AS r FROM bids)
                     JOIN log ON item = k WHERE r = 1)")
                  .updates);
}

TEST_F(Passes, TheMaterializerTheLocalPhaseAndExchangesAreNodesThatTheyInsert) {
  Run(R"(SET 'table.exec.mini-batch.enabled' = 'true'; SET 'table.exec.mini-batch.size' = '9';
         SET 'table.exec.mini-batch.allow-latency' = '1 s')");
  const std::string insert = "INSERT INTO totals SELECT MAX(item), COUNT(*) FROM bids GROUP BY bidder";
  EXPECT_EQ(Count(After("session-windows", insert), "Materialize"), 0);
  EXPECT_EQ(Count(After("sink-inputs", insert), "Materialize"), 1);
  EXPECT_EQ(Count(After("choose-operators", insert), "LocalAggregate"), 0);
  EXPECT_EQ(Count(After("local-aggregates", insert), "LocalAggregate"), 1);
  EXPECT_EQ(Count(After("local-aggregates", insert), "Exchange"), 0);
  EXPECT_EQ(Count(After("exchanges", insert), "Exchange hashed by"), 2);
}

TEST_F(Passes, JoinsKeepTheirOrderUnlessAnotherAvoidsACrossProduct) {
  for (const char* query : {
           "SELECT 1 FROM log a, log b, bids WHERE a.k = item",
           "SELECT 1 FROM log a CROSS JOIN log b LEFT JOIN bids ON a.k = item AND b.n = price",
           "SELECT 1 FROM bids a, log, bids b WHERE a.item = b.item AND a.ts = b.ts AND n = b.price",
           "SELECT /*+ STATE_TTL('a' = '1 h') */ 1 FROM log a, log b, bids WHERE a.k = item AND b.n = price",
       }) {
    EXPECT_EQ(After("join-order", query), After("factor-disjunctions", query)) << query;
  }
}

TEST_F(Passes, LeaveNoCrossProductThatAConditionAvoids) {
  EXPECT_EQ(CrossProductsOf("SELECT n FROM bids, log WHERE item = k OR price = n"), 1);
  for (const char* query : {
           "SELECT n FROM bids, log WHERE (item = k AND price > 1) OR (n > 2 AND k = item)",
           "SELECT 1 FROM log a, log b, bids WHERE a.k = item AND b.n = price",
           "SELECT 1 FROM log a, log b, log c, bids WHERE b.k = c.k AND c.n = price AND a.k = item AND a.n < b.n",
           "SELECT n FROM bids LEFT JOIN log ON (item = k AND price > 1) OR (item = k AND n > 2)",
           "SELECT 1 FROM bids, log a, log b WHERE price = b.n AND (item = a.k AND b.k > 1 OR item = a.k AND a.n > 2)",
           "SELECT (SELECT COUNT(*) FROM log WHERE (item = k AND n > 1) OR (item = k AND n < 0)) FROM bids",
           "SELECT 1 FROM bids, log a WHERE item = k AND price < (SELECT COUNT(*) FROM log WHERE k = a.k)",
           "SELECT 1 FROM bids, log a WHERE item = k AND 1 < (SELECT COUNT(*) FROM log WHERE k = a.k AND n = price)",
           "SELECT 1 FROM bids JOIN log a ON item = k AND price < (SELECT COUNT(*) FROM log WHERE k = a.k)",
           "SELECT 1 FROM (SELECT * FROM bids, log) t WHERE item = k AND 1 < (SELECT COUNT(*) FROM log WHERE k = t.k)",
       }) {
    EXPECT_EQ(CrossProductsOf(query), 0) << Explain(query);
  }
}

// Its stored rows are filed under the key that it has.
TEST_F(Passes, AJoinThatHasAKeyGetsNoMoreFromAnOr) {
  EXPECT_TRUE(Holds(Explain("SELECT 1 FROM bids, log WHERE item = k AND (price = n AND k > 1 OR price = n AND k < 0)"),
                    "hashed by (item)"));
}

TEST_F(Passes, NotInLooksForNoNullsWhereAFilterHasRemovedThePadding) {
  Run("CREATE TABLE ids (id INT NOT NULL, n INT) WITH ('connector' = 'datagen')");
  const std::string query = "SELECT id FROM ids WHERE id NOT IN (SELECT b.id FROM log LEFT JOIN ids b ON k = b.n";
  EXPECT_EQ(Count(Explain(query + ")"), "Join ANTI"), 2);
  EXPECT_EQ(Count(Explain(query + " WHERE b.n > 1)"), "Join ANTI"), 1);
}

TEST_F(Passes, NotInLooksForNoNullsInAValueComputedAfterThePaddingIsRemoved) {
  Run("CREATE TABLE ids (id INT NOT NULL, n INT) WITH ('connector' = 'datagen')");
  const std::string rows = " FROM log LEFT JOIN ids b ON k = b.n WHERE b.n > 1";
  for (const std::string& values : {"SELECT b.id + 1" + rows, "SELECT MAX(b.id)" + rows + " GROUP BY k"}) {
    EXPECT_EQ(Count(Explain("SELECT id FROM ids WHERE id NOT IN (" + values + ")"), "Join ANTI"), 1) << values;
  }
}

TEST_F(Passes, ATopNThatIsFoundLateGivesNoRetractionsToWhatNeedsInserts) {
  Run(R"(CREATE VIEW ranked AS SELECT *, ROW_NUMBER() OVER (PARTITION BY item ORDER BY ts) AS r FROM bids;
         CREATE VIEW firsts AS SELECT *, PROCTIME() AS pt FROM (SELECT * FROM ranked WHERE item > 0) WHERE r <= 2;
         CREATE VIEW pairs AS SELECT a.item, a.ts FROM firsts a JOIN bids b
           ON a.item = b.item AND a.ts BETWEEN b.ts AND b.ts + INTERVAL '1' SECOND;)");
  EXPECT_EQ(Count(Explain("SELECT item FROM firsts"), "TopN"), 1);
  for (const char* query :
       {"SELECT item FROM firsts LIMIT 3", "SELECT COUNT(*) FROM firsts GROUP BY TUMBLE(pt, INTERVAL '1' SECOND)",
        "SELECT COUNT(*) FROM pairs GROUP BY TUMBLE(ts, INTERVAL '1' SECOND)"}) {
    EXPECT_EQ(Count(Explain(query), "TopN"), 0) << query;
  }
  for (const char* query :
       {"SELECT item, ts FROM firsts ORDER BY ts",
        "SELECT * FROM firsts MATCH_RECOGNIZE (ORDER BY ts MEASURES A.item AS a PATTERN (A) DEFINE A AS TRUE)",
        "SELECT item FROM FROM_CHANGELOG(input => TABLE firsts, op => DESCRIPTOR(bidder))"}) {
    EXPECT_TRUE(Holds(ErrorOf(query), "takes only inserts")) << query;
  }
}

std::string FaultOf(const std::function<void()>& verify) try {
  verify();
  return {};
} catch (const Error& error) {
  return error.what();
}

TEST_F(Passes, TheVerifierFindsWrongReferencesTypesAndExchanges) {
  using namespace planner;
  const NodePtr numbers = MakeValues({{"n", Type::Int()}}, {});
  const NodePtr misread = Project(numbers, {{MakeColumnRef(0, Type::String()), "n"}});
  const NodePtr overrun = Filter(numbers, MakeColumnRef(1, Type::Boolean()));
  EXPECT_EQ(FaultOf([&] { Verify({numbers}, {numbers}); }), "");
  EXPECT_TRUE(Holds(FaultOf([&] { Verify({misread}, {misread}); }), "'n' is INT, and is read as STRING"));
  EXPECT_TRUE(Holds(FaultOf([&] { Verify({overrun}, {numbers}); }), "a column that its input lacks"));
  EXPECT_TRUE(Holds(FaultOf([&] { Verify({SelectColumns(numbers, {})}, {numbers}); }), "a result have changed"));
  EXPECT_TRUE(Holds(FaultOf([&] { Verify({MakeNormalize(numbers, {1}, 0)}, {numbers}); }), "a key has a column"));
  PhysicalPlan dealt;
  dealt.Add({.kind = "Exchange", .properties = {.deletes = true}, .parallelism = 2});
  EXPECT_TRUE(Holds(FaultOf([&] { Verify(dealt); }), "deals changes in turn"));
}

}  // namespace
}  // namespace millrace
