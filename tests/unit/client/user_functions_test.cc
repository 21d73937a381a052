#include "tests/unit/client/api_support.h"

namespace millrace::api_test {
namespace {

struct Product {
  int64_t value = 1;
  MILLRACE_FIELDS(value)

  void Accumulate(int64_t factor) { value *= factor; }
  int64_t Result() const { return value; }
};

// Saves itself, and takes NULL.
class Total {
 public:
  void Accumulate(std::optional<int64_t> value) { total_ += value.value_or(100); }
  void Retract(std::optional<int64_t> value) { total_ -= value.value_or(100); }
  void Merge(const Total& other) { total_ += other.total_; }
  int64_t Result() const { return total_; }
  std::string Save() const { return std::to_string(total_); }
  void Load(std::string_view saved) { total_ = std::stoll(std::string(saved)); }

 private:
  int64_t total_ = 0;
};

TEST_F(Api, CallsAScalarFunctionOnlyForTheRowsThatReachIt) {
  env.CreateTemporaryFunction("Repeat", [](std::string_view text, int64_t count) {
    if (count == 1) throw std::invalid_argument("once is no repetition");
    return std::vector<std::string>(count, std::string(text));
  });
  EXPECT_EQ(Changes("SELECT CASE WHEN amount > 1 THEN repeat(NULLIF(product, 'x'), NULLIF(amount, 5)) END FROM orders"),
            "+I[[tea, tea]] +I[NULL] +I[NULL]");
  EXPECT_EQ(Changes("SELECT Repeat('a', 2), Repeat(NULL, 1)"), "+I[[a, a], NULL]");
  EXPECT_THAT(FailureOf("SELECT Repeat(product, amount) FROM orders"),
              HasSubstr("the function Repeat failed: once is no repetition"));
  EXPECT_THAT(FailureOf("SELECT Repeat(1, 2)"), HasSubstr("the form is Repeat(STRING, BIGINT)"));
  EXPECT_THAT(env.ExplainSql("SELECT Repeat(product, 2) FROM orders"), HasSubstr("Repeat(product, 2)"));
}

TEST_F(Api, CallsANonDeterministicFunctionOnceForEachRow) {
  env.CreateTemporaryFunction(Function("Ticket", [count = 0]() mutable { return ++count; }).NonDeterministic());
  EXPECT_EQ(Changes("SELECT n, n FROM (SELECT Ticket() AS n FROM orders) WHERE n <> 2"), "+I[1, 1] +I[3, 3]");
}

TEST_F(Api, JoinsATableFunction) {
  env.CreateTemporaryFunction("Halves", [](const std::string& product, int64_t amount, Collector<Order>& out) {
    for (amount /= 2; amount > 0; amount /= 2) out.Collect({product, amount});
  });
  EXPECT_EQ(
      Changes("SELECT o.amount, h.amount FROM orders o LEFT JOIN LATERAL TABLE(Halves(product, amount)) h ON TRUE"),
      "+I[2, 1] +I[1, NULL] +I[5, 2] +I[5, 1]");
  EXPECT_EQ(Changes("SELECT * FROM TABLE(Halves('x', 2))"), "+I[x, 1]");
  EXPECT_EQ(Changes(env.FromValues<int32_t>({2}).JoinLateral(Call("Halves", {"x", Col("f0")}))), "+I[2, x, 1]");
  EXPECT_THAT(FailureOf("SELECT Halves('x', 2)"), HasSubstr("LATERAL TABLE(Halves(...))"));
}

TEST_F(Api, StartsEachGroupFromTheRegisteredAccumulator) {
  env.CreateTemporaryFunction("Product", Product{10});
  EXPECT_EQ(Changes("SELECT Product(NULLIF(amount, 1)), Product(DISTINCT 2) FILTER (WHERE amount > 1) FROM orders"),
            "+I[20, 20] -U[20, 20] +U[100, 20]");
}

TEST_F(Api, NamesTheMemberThatAnAggregateLacks) {
  env.CreateTemporaryFunction("Product", Product());
  EXPECT_THAT(FailureOf("SELECT Product(n) FROM (SELECT COUNT(*) AS n FROM orders GROUP BY product)"),
              HasSubstr("Product has no Retract"));
}

TEST_F(Api, NeedsNoMergeAndNoRetractInWindowsAndFrames) {
  env.CreateTemporaryFunction("Product", Product());
  env.ExecuteSql(R"(CREATE TABLE timed (n INT, t AS TO_TIMESTAMP_LTZ(n, 0), WATERMARK FOR t AS t) WITH (
      'connector' = 'datagen', 'fields.n.kind' = 'sequence', 'fields.n.start' = '2', 'fields.n.end' = '4'))");
  EXPECT_EQ(Changes("SELECT Product(n) FROM HOP(TABLE timed, DESCRIPTOR(t), INTERVAL '1' SECOND, INTERVAL '2' SECOND) "
                    "GROUP BY window_start, window_end"),
            "+I[2] +I[6] +I[12] +I[4]");
  EXPECT_EQ(Changes("SELECT Product(n) OVER (ORDER BY t ROWS 1 PRECEDING) FROM timed"), "+I[2] +I[6] +I[12]");
}

TEST_F(Api, RetractsAndMergesAnAggregate) {
  env.CreateTemporaryFunction("Total", Total());
  const Table nested =
      env.SqlQuery("SELECT Total(NULLIF(n, 1)) FROM (SELECT SUM(amount) AS n FROM orders GROUP BY product)");
  EXPECT_EQ(Changes(nested), "+I[2] -U[2] +U[102] -U[102] +U[100] -U[100] +U[107]");
  env.Set("table.exec.mini-batch.enabled", "true");
  env.Set("table.exec.mini-batch.allow-latency", "1 h");
  env.Set("table.exec.mini-batch.size", "2");
  env.Set("parallelism.default", "2");
  EXPECT_THAT(nested.Explain(), HasSubstr("Local"));
  EXPECT_THAT(Changes(nested), testing::EndsWith("[107]"));
}

TEST_F(Api, ListsAndDropsFunctions) {
  env.CreateTemporaryFunction("One", [] { return 1; });
  EXPECT_THAT(FailureOf([&] { env.CreateTemporaryFunction("ONE", [] { return 1; }); }), HasSubstr("exists already"));
  EXPECT_EQ(env.ExecuteSql("SHOW USER FUNCTIONS").NextRows().at(0).ToString(), "+I[One]");
  EXPECT_THAT(FailureOf("DROP FUNCTION one"), HasSubstr("no permanent function"));
  env.ExecuteSql("DROP TEMPORARY SYSTEM FUNCTION one");
  EXPECT_THAT(FailureOf("SELECT One()"), HasSubstr("unknown function"));
}

TEST(Serialize, KeepsItsStoredForm) {
  using Stored = std::tuple<int16_t, std::optional<std::string>, std::map<int8_t, bool>>;
  const Stored value{-2, "a", {{7, true}}};
  const Bytes bytes{0xFE, 0xFF, 1, 1, 0, 0, 0, 'a', 1, 0, 0, 0, 7, 1};
  EXPECT_EQ(Serialize(value), bytes);
  EXPECT_EQ(Deserialize<Stored>(bytes), value);
  EXPECT_THROW(Deserialize<Stored>({bytes.begin(), bytes.end() - 1}), std::runtime_error);
  EXPECT_THROW(Deserialize<int16_t>(bytes), std::runtime_error);
}

}  // namespace
}  // namespace millrace::api_test
