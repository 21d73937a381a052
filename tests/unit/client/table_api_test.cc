#include <fstream>
#include <thread>

#include "io/directories.h"
#include "tests/unit/client/api_support.h"

namespace millrace::api_test {
namespace {

constexpr std::string_view kTotals = "SELECT SUM(amount) AS amount, product FROM orders GROUP BY product";

struct Everything {
  bool flag = false;
  std::optional<int8_t> tiny;
  float real = 0;
  Decimal<30, 2> price;
  Bytes bytes;
  LocalDate day;
  LocalDateTime clock;
  Instant instant;
  std::vector<std::optional<bool>> flags;
  std::map<std::string, std::vector<int16_t>> lists;
  std::optional<std::pair<std::string, double>> nested;
  MILLRACE_FIELDS(flag, tiny, real, price, bytes, day, clock, instant, flags, lists, nested)

  bool operator==(const Everything&) const = default;
};

struct Counter {
  int64_t next = 0;
  int64_t end = 0;
  MILLRACE_FIELDS(next, end)

  bool operator()(Collector<int64_t>& out) {
    out.Collect(next++);
    return next < end;
  }
};

TEST_F(Api, CarriesEveryTypeThroughAJobAndALambda) {
  using namespace std::chrono_literals;
  const Everything full{true,
                        -1,
                        0.5F,
                        {12345},
                        {0, 255},
                        LocalDate(std::chrono::days(-1)),
                        LocalDateTime(1us),
                        Instant(2s),
                        {true, {}, false},
                        {{"a", {1, 2}}, {"b", {}}},
                        std::pair("é", 1.5)};
  std::vector<Everything> rows(70);
  rows[0] = full;
  rows[68] = full;
  const Table table = env.FromValues(rows);
  EXPECT_EQ(Changes(table.Limit(1)),
            "+I[TRUE, -1, 0.5, 123.45, x'00ff', 1969-12-31, 1970-01-01 00:00:00.000001, 1970-01-01 00:00:02.000000, "
            "[TRUE, NULL, FALSE], {a=[1, 2], b=[]}, (é, 1.5)]");
  EXPECT_TRUE(env.ToDataStream<Everything>(table).Map([](const Everything& row) { return row; }).Collect() == rows);
  EXPECT_EQ(Changes(table.Select({Sql("nested.f1"), Sql("nested IS NULL")}).Limit(2)), "+I[1.5, FALSE] +I[NULL, TRUE]");
  EXPECT_TRUE(Deserialize<Everything>(Serialize(full)) == full);
}

TEST_F(Api, TakesNoValues) { EXPECT_EQ(Changes(env.FromValues<int32_t>({})), ""); }

TEST_F(Api, BuildsQueries) {
  env.SetRuntimeMode(RuntimeMode::kBatch);
  const Table prices =
      env.FromValues<std::pair<std::string, int32_t>>({{"tea", 3}, {"it's", 9}}).As("p", {"product", "price"});
  const Table orders = env.From("orders").Where(Col("amount") > 0).Where(Col("product").In({"tea", "jam"}) || false);
  const Expression same = Col("orders", "product") == Col("p", "product");
  const Table revenue = orders.LeftJoin(prices, same)
                            .GroupBy({Col("orders", "product")})
                            .Select({Col("orders", "product"), (Col("amount") * Col("price")).Sum().As("sum")});
  EXPECT_EQ(Changes(revenue.OrderBy({Col("product")})), "+I[jam, NULL] +I[tea, 21]");
  EXPECT_EQ(Changes(revenue.OrderBy({Col("product").Descending()}).Limit(1)), "+I[tea, 21]");
  EXPECT_EQ(Changes(orders.RightJoin(prices, same).Where(Col("amount").IsNull()).Select({Col("price") + 0.5})),
            "+I[9.5]");
  EXPECT_EQ(Changes(prices.Where(Col("product") == "it's").Select({Call("upper", {Col("product")})})), "+I[IT'S]");
  EXPECT_EQ(Changes(orders.UnionAll(orders).Distinct().Select({Col("*").Count()})), "+I[3]");
  EXPECT_THAT(revenue.Explain(), HasSubstr("Join"));
}

TEST_F(Api, AppliesTheModeThatIsSetWhenTheQueryRuns) {
  const Table total = env.SqlQuery("SELECT SUM(amount) FROM orders; -- A comment.");
  EXPECT_EQ(Changes(total), "+I[2] -U[2] +U[3] -U[3] +U[8]");
  env.SetRuntimeMode(RuntimeMode::kBatch);
  EXPECT_EQ(Changes(total.Select({Col("*")})), "+I[8]");
}

TEST_F(Api, PassesStreamsIntoAndOutOfSql) {
  const auto letters = env.ToDataStream<Order>(env.From("orders"))
                           .Filter([](const Order& order) { return order.amount > 1; })
                           .Map([](const Order& order) { return order.product; })
                           .FlatMap([](const std::string& name, Collector<std::string>& out) {
                             for (const char c : name) out.Collect({c});
                           });
  env.CreateTemporaryView("letters", letters);
  EXPECT_THAT(env.ToDataStream<std::string>(env.SqlQuery("SELECT UPPER(f0) FROM letters WHERE f0 <> 'e'")).Collect(),
              ElementsAre("T", "A", "T", "A"));
}

TEST_F(Api, GivesUpdatesAsRetractAndChangelogStreams) {
  const Table totals = env.SqlQuery(kTotals);
  const auto signed_amount = [](const std::pair<bool, Order>& change) {
    return change.second.amount * (change.first ? 1 : -1);
  };
  EXPECT_THAT(env.ToRetractStream<Order>(totals).Map(signed_amount).Collect(), ElementsAre(2, 1, -2, 7));

  const TemporaryDirectory folder;
  const DirectoryLock made(folder.path(), "test");
  const std::string path = folder.path() + "/changes.txt";
  env.ToChangelogStream<std::pair<double, std::string>>(totals).WriteAsText(path);
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  EXPECT_EQ(text.str(), "+I(2.0,tea)\n+I(1.0,jam)\n-U(2.0,tea)\n+U(7.0,tea)\n");
  EXPECT_THAT(FailureOf([&] { env.ToDataStream<Order>(totals).Collect(); }), HasSubstr("use ToRetractStream"));
}

TEST_F(Api, ExplainsWhyARowDoesNotFitItsType) {
  const Row row =
      env.ExecuteSql("SELECT CAST(NULL AS STRING) AS product, CAST(7 AS BIGINT) AS amount").NextRows().at(0);
  EXPECT_EQ(row.Get<int64_t>("amount"), 7);
  EXPECT_EQ(row.Get<std::optional<std::string>>(0), std::nullopt);
  EXPECT_THAT(FailureOf([&] { row.As<Order>(); }), HasSubstr("+I[NULL, 7]: a value is NULL"));
  EXPECT_THAT(FailureOf([&] { row.Get<int32_t>(1); }),
              HasSubstr("'amount' is BIGINT, and the C++ type stands for INT"));
  EXPECT_THAT(FailureOf([&] { row.Get<int64_t>("amuont"); }), HasSubstr("did you mean 'amount'?"));
  EXPECT_THAT(FailureOf([&] { row.IsNull(2); }), HasSubstr("no column 2"));
  EXPECT_THAT(FailureOf([&] { row.As<int64_t>(); }), HasSubstr("the result has 2 columns"));
}

TEST_F(Api, ReadsASourceToItsEndOrUntilItIsCancelled) {
  const auto endless = env.FromSource(Counter{5, INT64_MAX}).Results();
  EXPECT_THAT(endless.Collect(3), ElementsAre(5, 6, 7));
  EXPECT_EQ(endless.Job().Await(), JobState::kCanceled);

  env.SetRuntimeMode(RuntimeMode::kBatch);
  EXPECT_EQ(Changes(env.FromSource(Counter{0, 10'000}, Boundedness::kBounded).ToTable().Select({Col("f0").Sum()})),
            "+I[49995000]");
  EXPECT_THAT(FailureOf([&] { env.FromSource(Counter()).Collect(); }), HasSubstr("Boundedness::kBounded"));
  const auto broken = [](Collector<int64_t>&) -> bool { throw std::runtime_error("no signal"); };
  EXPECT_THAT(FailureOf([&] { env.FromSource(broken, Boundedness::kBounded).Collect(); }),
              HasSubstr("source failed: no signal"));
}

TEST(Source, KeepsItsFieldsAsItsPosition) {
  detail::ArrayBuilder rows(detail::TypeOf<std::tuple<int64_t>>());
  detail::SourceAdapter<Counter> first(Counter{0, 2});
  detail::SourceAdapter<Counter> second(Counter{0, 2});
  EXPECT_TRUE(first.Poll(rows));
  second.Restore(first.Snapshot().value());
  EXPECT_FALSE(second.Poll(rows));
}

TEST_F(Api, CancelsAJobThatAnotherThreadAwaits) {
  const Table numbers = env.From(TableDescriptor("datagen", Schema::Of<int32_t>()).Option("rows-per-second", "10"));
  const JobHandle job = numbers.ExecuteInsert(TableDescriptor("blackhole", Schema::Of<int32_t>())).Job();
  EXPECT_EQ(job.State(), JobState::kRunning);
  std::jthread waiter([&] { EXPECT_EQ(job.Await(), JobState::kCanceled); });
  job.Cancel();
}

TEST_F(Api, WritesAStatementSetWithAvroSchemasFromAStructAndFromText) {
  const TemporaryDirectory folder;
  const auto files = [&](const Schema& schema, const char* name) {
    return TableDescriptor("filesystem", schema).Option("path", folder.path() + name).Format("avro");
  };
  const Schema from_text = Schema::FromAvro(R"({"type": "record", "name": "Order", "fields": [
      {"name": "product", "type": {"type": "enum", "name": "Product", "symbols": ["jam", "tea"]}},
      {"name": "amount", "type": ["long", "null"]}]})");
  env.CreateTemporaryTable("small", files(from_text, "/small"));
  env.CreateStatementSet()
      .AddInsertSql("INSERT INTO small SELECT * FROM orders WHERE amount = 1;")
      .AddInsert(files(Schema::Of<Order>(), "/all"), env.From("orders"))
      .Execute()
      .Await();
  EXPECT_EQ(Changes(env.From("small")), "+I[jam, 1]");
  EXPECT_EQ(Changes(env.From(files(Schema::Of<Order>(), "/all"))), "+I[tea, 2] +I[jam, 1] +I[tea, 5]");
}

TEST_F(Api, RefusesWhatIsNoQuery) {
  EXPECT_THAT(FailureOf([&] { env.SqlQuery("DROP TEMPORARY VIEW orders"); }), HasSubstr("ExecuteSql"));
  EXPECT_THAT(FailureOf([&] { env.SqlQuery("SELECT FROM"); }), HasSubstr("^"));
  EXPECT_THAT(FailureOf([&] { env.ExecuteSql("SHOW VIEWS").Job(); }), HasSubstr("no job"));
  EXPECT_THAT(FailureOf([&] { env.Set("execution.runtime-mode", "bach"); }), HasSubstr("streaming,batch"));
}

TEST(ClusterApi, SaysWhatToDoWithTheProgramsOwnCode) {
  const TableEnvironment env("http://127.0.0.1:1");  // It is refused before anything is sent.
  try {
    env.ToDataStream<int32_t>(env.From("numbers")).Map([](int32_t number) { return number; });
    FAIL();
  } catch (const TableException& error) {
    EXPECT_THAT(error.what(), HasSubstr("the function Map is a part of this program, and cannot run on a cluster"));
    EXPECT_THAT(error.what(), HasSubstr("shared library"));
  }
}

}  // namespace
}  // namespace millrace::api_test
