// Operators with one key that has many rows and many ties, so that their lists have pages and their indexes are built.

#include <absl/strings/str_join.h>
#include <fmt/format.h>

#include <random>

#include "core/error.h"
#include "tests/unit/taskmanager/harness.h"

namespace millrace {
namespace {

constexpr std::string_view kHotColumns = "o INT, v INT, pad STRING";

// The rows that are left once changes have been applied.
class NetRows {
 public:
  void Apply(const std::string& changes) {
    for (size_t begin = 0; begin < changes.size();) {
      const size_t end = changes.find(']', begin) + 1;
      const std::string row = changes.substr(begin + 2, end - begin - 2);
      counts[row] += changes[begin] == '+' ? 1 : -1;
      if (counts[row] == 0) counts.erase(row);
      begin = end + 1;
    }
  }

  std::map<std::string, int> counts;
};

// Random changes, of which some repeat a row. A retraction takes the oldest of equal rows.
class RandomChanges {
 public:
  explicit RandomChanges(uint32_t orders) : orders_(orders) {}

  std::string Next(int count) {
    std::vector<std::string> changes;
    for (; count > 0; --count) {
      if (!live_.empty() && random_() % 4 == 0) {
        const std::string row = live_[random_() % live_.size()];
        live_.erase(std::ranges::find(live_, row));
        changes.push_back("-D" + row);
      } else {
        const uint32_t order = random_() % orders_;
        live_.push_back(fmt::format("[{}, {}, {}]", order, random_() % 300, std::string(150, 'p')));
        changes.push_back("+I" + live_.back());
      }
    }
    return absl::StrJoin(changes, " ");
  }
  std::string LiveRows() const { return "+I" + absl::StrJoin(live_, " +I"); }

 private:
  const uint32_t orders_;
  std::mt19937 random_{7};
  std::vector<std::string> live_;  // The oldest first.
};

class HotKeys : public OperatorTest {
 protected:
  // Batch mode is given only the rows that are left, and so retracts nothing.
  static void ExpectResultOfBatchMode(const std::string& settings, const std::string& query,
                                      const std::string& batch_query, uint32_t orders) {
    SCOPED_TRACE(settings + query);
    Harness job = Job(settings + Changes("t", kHotColumns) + query);
    RandomChanges changes(orders);
    NetRows result;
    for (int step = 0; step < 3; ++step) result.Apply(job.Feed("t", changes.Next(130)));
    result.Apply(job.EndInput());

    Harness batch(
        Set("execution.runtime-mode", "batch") +
        fmt::format("CREATE TABLE t ({}) WITH ('connector' = 'datagen', 'number-of-rows' = '1');", kHotColumns) +
        batch_query);
    NetRows expected;
    expected.Apply(batch.Feed("t", changes.LiveRows()));
    expected.Apply(batch.EndInput());
    EXPECT_FALSE(expected.counts.empty());
    EXPECT_EQ(result.counts, expected.counts);
  }
};
INSTANTIATE_OPERATOR_TESTS(HotKeys);

TEST_P(HotKeys, ATopNHasTheRowsThatAnOverRanksWithinItsLimits) {
  const std::string bundles = Set("table.exec.mini-batch.enabled", "true") +
                              Set("table.exec.mini-batch.allow-latency", "1 s") +
                              Set("table.exec.mini-batch.size", "50");
  for (const auto& [function, range] :
       {std::pair{"ROW_NUMBER", "5 AND 70"}, {"RANK", "2 AND 80"}, {"DENSE_RANK", "2 AND 3"}}) {
    for (const auto& [settings, columns] : {std::pair<std::string, std::string>{"", "*"}, {bundles, "o, v, pad"}}) {
      const std::string ranked =
          fmt::format("SELECT {} FROM (SELECT *, {}() OVER (ORDER BY o) AS r FROM t) WHERE ", columns, function);
      ExpectResultOfBatchMode(settings, ranked + "r BETWEEN " + range, ranked + "ABS(r) BETWEEN " + range, 6);
    }
  }
}

TEST_P(HotKeys, AnOverWithoutATimeOrderEndsWithTheResultOfBatchMode) {
  for (const auto& [calls, window] : {
           std::pair{"MAX(v) OVER w, FIRST_VALUE(pad) OVER w", "ORDER BY o"},
           {"MAX(v) OVER w", "ORDER BY o ROWS BETWEEN UNBOUNDED PRECEDING AND 40 FOLLOWING"},
           {"MIN(v) OVER w", "PARTITION BY pad"},
           {"COUNT(DISTINCT v / 100) OVER w, LAST_VALUE(v) OVER w", "ORDER BY o RANGE 1 PRECEDING"},
           {"SUM(v) OVER w, MIN(v) OVER w", "ORDER BY o ROWS BETWEEN 5 PRECEDING AND 2 PRECEDING"},
           {"LAG(v, 2) OVER w, LEAD(v) OVER w, NTILE(3) OVER w, DENSE_RANK() OVER w", "ORDER BY o"},
       }) {
    const std::string query = fmt::format("SELECT o, v, {} FROM t WINDOW w AS ({})", calls, window);
    ExpectResultOfBatchMode("", query, query, 30);
  }
}

TEST_P(HotKeys, AnOverUpdatesTheOtherRowsOnceOneHasExpired) {
  Harness job = Job(Ttl() + Appends("t", "o INT") + "SELECT o, SUM(o) OVER (ORDER BY o) FROM t");
  EXPECT_EQ(job.Feed("t", "+I[1]"), "+I[1, 1]");
  job.AdvanceClock(600);
  EXPECT_EQ(job.Feed("t", "+I[2]"), "+I[2, 3]");
  job.AdvanceClock(600);
  EXPECT_EQ(job.Feed("t", "+I[4]"), "-U[2, 3] +U[2, 2] +I[4, 6]");
}

TEST_P(HotKeys, AggregatesThatKeepTheirValuesTakeBackAnyOfThem) {
  const std::string query = R"(SELECT FIRST_VALUE(x), LAST_VALUE(x), MD5(LISTAGG(x)), PERCENTILE(v, 0.3),
      MD5(CAST(COLLECT(x) AS STRING)) FROM (SELECT v, CAST(o * 1000 + v AS STRING) || pad AS x FROM t))";
  ExpectResultOfBatchMode("", query, query, 5);
}

TEST_P(HotKeys, ASemiJoinFollowsTheFirstAndTheLastRowOfAKey) {
  Harness job = Job(Changes("l", "k INT, v INT") + Changes("r", "k INT") + "SELECT v FROM l WHERE k IN (TABLE r)");
  EXPECT_EQ(job.Feed("l", "+I[1, 10]"), "");
  EXPECT_EQ(job.Feed("r", "+I[1] +I[1] -D[1] -D[1] +I[1] +I[1]"), "+I[10] -D[10] +I[10]");
  EXPECT_EQ(job.Feed("l", "+I[1, 11] +I[2, 20]"), "+I[11]");
  EXPECT_EQ(job.Feed("r", "-D[1]"), "");
  EXPECT_EQ(job.Feed("r", "-D[1]"), "-D[10] -D[11]");
}

TEST_P(HotKeys, ManyOpenSessionsMergeAndCloseInOrder) {
  constexpr int kSessions = 1000;
  Harness job = Job(Appends("t", "k INT" + kEventTime) + R"(SELECT window_start, COUNT(*)
      FROM SESSION(TABLE t PARTITION BY k, DESCRIPTOR(ts), INTERVAL '1' SECOND) GROUP BY k, window_start, window_end)");
  for (const int offset : {0, 2000, 1000}) {
    std::vector<std::string> rows;
    for (int i = 0; i < kSessions; ++i) rows.push_back(fmt::format("+I[1, {}]", i * 37 % kSessions * 10'000 + offset));
    job.Feed("t", absl::StrJoin(rows, " "));
  }
  std::vector<std::string> expected;
  for (int i = 0; i < kSessions; ++i) expected.push_back(fmt::format("+I[{}, 3]", i * 10'000));
  const std::string first_half = job.AdvanceWatermark(kSessions / 2 * 10'000);
  EXPECT_EQ(first_half + " " + job.EndInput(), absl::StrJoin(expected, " "));
}

TEST(HotKey, ALongSessionKeepsTheOrderOfItsRowsWhenItsItemsAreMerged) {
  Harness job(Appends("t", "v INT" + kEventTime) + R"(SELECT FIRST_VALUE(v), LAST_VALUE(v)
      FROM SESSION(TABLE t, DESCRIPTOR(ts), INTERVAL '1' SECOND) GROUP BY window_start, window_end)");
  for (int v = 1; v <= 100; ++v) {
    job.Feed("t", fmt::format("+I[{}, {}]", v, v * 900));
    EXPECT_EQ(job.AdvanceWatermark(v * 900 + 500), "");
  }
  EXPECT_EQ(job.EndInput(), "+I[1, 100]");
}

TEST_P(HotKeys, AConditionsAggregateGoesOnFromRowToRow) {
  Harness job = Job(Appends("t", "v INT, pad STRING" + kEventTime) + R"(SELECT * FROM t MATCH_RECOGNIZE (ORDER BY ts
      MEASURES FIRST(A.v) AS since, SUM(A.v) AS total, CHAR_LENGTH(MAX(A.pad)) AS width AFTER MATCH SKIP PAST LAST ROW
      PATTERN (A+ B) DEFINE A AS SUM(A.v) <= 5050))");
  std::string matches;
  for (int first = 1; first <= 150; first += 30) {
    std::vector<std::string> rows;
    for (int v = first; v < first + 30; ++v) rows.push_back(fmt::format("+I[{}, {}, {}]", v, std::string(200, 'p'), v));
    job.Feed("t", absl::StrJoin(rows, " "));
    matches += job.AdvanceWatermark(first + 29) + ";";
  }
  EXPECT_EQ(matches, ";;;+I[1, 5050, 200];+I[102, 5002, 200];");
}

TEST(HotKey, AResultThatOutgrowsItsShareOfTheBudgetIsRefused) {
  Harness job(Appends("t", "v STRING") + "SELECT CHAR_LENGTH(LISTAGG(REPEAT(v, 1000000))) FROM t",
              StateBetweenSteps::kEvicted);
  EXPECT_THAT(job.Feed("t", "+I[a] +I[b] +I[c] +I[d]"), testing::EndsWith("+U[4000003]"));
  EXPECT_THAT([&] { job.Feed("t", "+I[e]"); }, testing::ThrowsMessage<Error>(testing::HasSubstr("has passed 4 MiB")));
}

}  // namespace
}  // namespace millrace
