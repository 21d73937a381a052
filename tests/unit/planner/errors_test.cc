#include <random>

#include "planner/parser/token_stream.h"
#include "tests/unit/planner/planning.h"

namespace millrace {
namespace {

using Errors = Planning;

std::string Repeat(std::string_view text, size_t count) {
  std::string repeated;
  for (size_t i = 0; i < count; ++i) repeated += text;
  return repeated;
}

TEST_F(Errors, ShowTheLineACaretAndASuggestion) {
  EXPECT_EQ(ErrorOf("\nSELECT item,\n  prise FROM bids"),
            "unknown column 'prise'\n"
            "  line 3:   prise FROM bids\n"
            "            ^^^^^\n"
            "hint: did you mean 'price'?");
}

TEST_F(Errors, BlameTheClauseThatMakesUpdates) {
  const std::string error = ErrorOf("INSERT INTO log SELECT item, COUNT(*) FROM bids\nGROUP BY item");
  EXPECT_TRUE(Holds(error, "line 2: GROUP BY item\n          ^^^^^^^^^^^^^"));
  EXPECT_TRUE(Holds(error, "PRIMARY KEY (k)"));
}

TEST_F(Errors, BlameTheViewThatHoldsTheClause) {
  Run("CREATE VIEW counts AS SELECT item, COUNT(*) AS n FROM bids GROUP BY item");
  const std::string error = ErrorOf("INSERT INTO log SELECT * FROM\ncounts");
  EXPECT_TRUE(Holds(error, "GROUP BY in the view 'counts'"));
  EXPECT_TRUE(Holds(error, "line 2: counts\n          ^^^^^^"));
}

TEST_F(Errors, BlameTheClauseThatLostATimeAttribute) {
  const std::string window = " SELECT * FROM TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' DAY)";
  EXPECT_TRUE(Holds(ErrorOf("WITH t AS (SELECT a.ts FROM bids a\nJOIN log ON item = k)" + window), "line 2: JOIN"));
  EXPECT_TRUE(Holds(ErrorOf("WITH t AS (SELECT\nMAX(ts) ts FROM bids)" + window), "line 2: MAX"));
  EXPECT_TRUE(Holds(ErrorOf("WITH t AS (SELECT\nts + INTERVAL '1' DAY AS ts FROM bids)" + window), "line 2: ts +"));
}

TEST_F(Errors, TellWhatMillraceLacksFromWhatIsInvalid) {
  EXPECT_TRUE(Holds(ErrorOf("LOAD MODULE hive", Fault::kUnsupported), "LOAD MODULE is not supported"));
  EXPECT_TRUE(Holds(ErrorOf("SET 'execution.runtime-mode' = 'batch'; SELECT * FROM bids"), "scan.bounded.mode"));
}

TEST_F(Errors, RefuseAStatementOfTooManyTokensButNotAScript) {
  const std::string half = Repeat(",1", planner::kMaxTokens / 4);
  EXPECT_EQ(SplitScript(Repeat("SELECT 1" + half + ";", 3)).size(), 3);
  EXPECT_TRUE(Holds(ErrorOf("SELECT 1" + half + half), "more than 1000000 words, values and symbols"));
}

TEST_F(Errors, LeaveTheCatalogAsItWas) {
  EXPECT_NE(ErrorOf("CREATE TABLE copy WITH ('connector' = 'datagen') AS SELECT * FROM log"), "");
  EXPECT_TRUE(Holds(ErrorOf("DESCRIBE copy"), "unknown table"));
  const std::string before = TextOf("SHOW CREATE TABLE log");
  EXPECT_NE(ErrorOf("ALTER TABLE log ADD (fine INT, bad AS absent + 1)"), "");
  EXPECT_EQ(TextOf("SHOW CREATE TABLE log"), before);
}

TEST_F(Errors, RefuseAViewThatReadsItself) {
  Run("CREATE VIEW a AS SELECT k FROM log; CREATE VIEW b AS SELECT k FROM a");
  EXPECT_TRUE(Holds(ErrorOf("ALTER VIEW a AS SELECT k FROM b"), "would read itself"));
}

TEST_F(Errors, NeverShowASecret) {
  const std::string option = "'properties.sasl.password' = 'hunter2'";
  Run("ALTER TABLE bids SET (" + option + ")");
  Run("CREATE VIEW v AS SELECT item FROM bids /*+ OPTIONS(" + option + ") */");
  for (const std::string& text :
       {TextOf("SHOW CREATE TABLE bids"), TextOf("SHOW CREATE VIEW v"),
        TextOf("ALTER TABLE log SET ('url' = 'https://me:hunter2@db/x'); SHOW CREATE TABLE log"),
        ErrorOf("CREATE TABLE t (a INT) WITH ('url' = 'jdbc:postgresql://db/x?password=hunter2' oops)"),
        ErrorOf("CREATE TABLE t (a INT) WITH (" + option + " oops)")}) {
    EXPECT_TRUE(Holds(text, "******"));
    EXPECT_EQ(Count(text, "hunter2"), 0) << text;
  }
  EXPECT_EQ(Count(Explain("SELECT * FROM v"), "hunter2"), 0);
}

TEST_F(Errors, RefuseDeepNestingOfEveryKind) {
  constexpr size_t kLong = 20'000;
  for (const std::string& query : {
           "SELECT " + Repeat("(", kLong) + "1" + Repeat(")", kLong),
           "SELECT 1" + Repeat(" + 1", kLong),
           "SELECT " + Repeat("NOT ", kLong) + "TRUE",
           "SELECT * FROM " + Repeat("(SELECT * FROM ", kLong) + "log" + Repeat(")", kLong),
           "SELECT 1 FROM log" + Repeat(", log", kLong),
           "SELECT 1" + Repeat(" UNION SELECT 1 EXCEPT SELECT 1", kLong / 2),
           "SELECT CAST(NULL AS INT" + Repeat(" ARRAY", kLong) + ")",
       }) {
    EXPECT_TRUE(Holds(ErrorOf(query), "400 levels"));
  }
  EXPECT_TRUE(Holds(ErrorOf("SELECT 1" + Repeat(" UNION ALL SELECT 1", kLong)), "1000 operands"));
  EXPECT_TRUE(Holds(ErrorOf("SELECT " + Repeat("NULLIF(", 60) + "k" + Repeat(", 1)", 60) + " FROM log"), "parts"));
}

TEST_F(Errors, RefuseALongChainOfViewsOrWithQueries) {
  std::string views = "CREATE VIEW v0 AS SELECT k FROM log;";
  std::string with = "WITH v0 AS (SELECT k FROM log)";
  for (int i = 1; i < 3000; ++i) {
    const std::string query = " AS (SELECT k FROM v" + std::to_string(i - 1) + ")";
    if (i < 300) views += "CREATE VIEW v" + std::to_string(i) + query + ";";
    with += ", v" + std::to_string(i) + query;
  }
  EXPECT_TRUE(Holds(ErrorOf(views), "with its views, the statement is nested more than 400 levels"));
  EXPECT_TRUE(Holds(ErrorOf(with + " SELECT * FROM v2999"), "2000 steps"));
}

TEST_F(Errors, AreNotRaisedForLongListsOrTheDeepestNesting) {
  EXPECT_EQ(ErrorOf("SELECT k FROM log WHERE k > 0" + Repeat(" AND k < 9", 5000)), "");
  EXPECT_EQ(ErrorOf("SELECT 'a'" + Repeat(" || CAST(k AS STRING)", 2000) + " FROM log"), "");
  EXPECT_EQ(ErrorOf("SELECT k" + Repeat(" + k", 390) + " FROM log"), "");
  EXPECT_EQ(ErrorOf("SELECT * FROM " + Repeat("(SELECT DISTINCT * FROM ", 190) + "log" + Repeat(")", 190)), "");
}

// Statements are cut into tokens, of which a few are dropped, or replaced by runs from other statements.
TEST_F(Errors, AreAlwaysTheQuerysFaultHoweverItIsMangled) {
  const std::vector<std::string_view> samples = {
      "SELECT item, COUNT(DISTINCT bidder) FILTER (WHERE price > 1), GROUPING(item) FROM bids GROUP BY ROLLUP (item, "
      "extra.url) HAVING MAX(ts) > TIMESTAMP '2024-01-01 00:00:00'",
      "INSERT INTO totals (n, k) SELECT SUM(price), item FROM bids b LEFT JOIN log l ON b.item = l.k AND n IN (SELECT "
      "k FROM log) GROUP BY item",
      "SELECT *, (SELECT COUNT(*) FROM log WHERE k < item) FROM bids WHERE (item, price) NOT IN (SELECT k, n FROM log "
      "WHERE n > price) OR EXISTS (SELECT 1 FROM totals WHERE k = item)",
      "SELECT window_end, item, MAX(price) FROM HOP(TABLE bids, DESCRIPTOR(ts), INTERVAL '1' SECOND, INTERVAL '4' "
      "SECOND) GROUP BY window_start, window_end, item",
      "SELECT SESSION_END(ts, INTERVAL '1' HOUR), bidder FROM bids GROUP BY bidder, SESSION(ts, INTERVAL '1' HOUR)",
      "SELECT * FROM SESSION(TABLE bids PARTITION BY item, DESCRIPTOR(ts), INTERVAL '1' DAY) a FULL JOIN log USING (k)",
      "SELECT a.item, e FROM bids a, bids b, UNNEST(ARRAY[a.item, 2]) AS u (e), LATERAL (SELECT n FROM log WHERE k = "
      "e) WHERE b.ts BETWEEN a.ts AND a.ts + INTERVAL '1' DAY",
      "WITH w (a, b) AS (VALUES (1, NULL), (2, 3)) SELECT DISTINCT * FROM w EXCEPT ALL SELECT k, n FROM log INTERSECT "
      "SELECT 1, CASE k WHEN 1 THEN n END FROM totals ORDER BY 1 LIMIT 2",
      "SELECT item FROM bids JOIN totals FOR SYSTEM_TIME AS OF ts ON item = k",
      "CREATE TABLE t (a INT, b AS a + 1, c TIMESTAMP(3) METADATA FROM 'timestamp', WATERMARK FOR c AS c, PRIMARY KEY "
      "(a) NOT ENFORCED) PARTITIONED BY (a) LIKE log (EXCLUDING ALL)",
      "ALTER TABLE t MODIFY (b AS CAST(a AS STRING) FIRST)",
      "CREATE OR REPLACE VIEW v (x) AS SELECT extra.* FROM bids",
  };
  std::vector<std::vector<std::string_view>> tokens;
  for (const std::string_view sql : samples) {
    tokens.emplace_back();
    for (const planner::Token& token : planner::Tokenize(sql, {0, static_cast<uint32_t>(sql.size())})) {
      tokens.back().push_back(sql.substr(token.span.begin, token.span.end - token.span.begin));
    }
  }
  std::mt19937 random(7);
  size_t accepted = 0;
  for (int round = 0; round < 4000; ++round) {
    std::vector<std::string_view> words = tokens[random() % tokens.size()];
    for (size_t edits = 1 + random() % 2; edits > 0; --edits) {
      const auto& donor = tokens[random() % tokens.size()];
      const size_t from = random() % donor.size();
      const size_t at = random() % words.size();
      const auto place =
          words.erase(words.begin() + at, words.begin() + std::min<size_t>(at + random() % 3, words.size() - 1));
      words.insert(place, donor.begin() + from, donor.begin() + std::min<size_t>(from + random() % 3, donor.size()));
    }
    std::string sql;
    for (const std::string_view word : words) sql.append(word).append(" ");
    try {
      session_.Execute(sql);
      ++accepted;
    } catch (const Error& error) {
      ASSERT_TRUE(error.fault() == Fault::kQuery || error.fault() == Fault::kUnsupported) << sql << "\n"
                                                                                          << error.what();
    }
  }
  EXPECT_GT(accepted, 150);
}

}  // namespace
}  // namespace millrace
