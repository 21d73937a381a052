#include "tests/unit/taskmanager/harness.h"

namespace millrace {
namespace {

using testing::ElementsAre;

const std::string kVisitColumns = "id INT, arrived AS PROCTIME()";

std::string LookUpNames(const std::string& visits, const std::string& join, const std::string& hint = "") {
  return visits +
         "CREATE TABLE names (id INT, name STRING) WITH ('connector' = 'jdbc', "
         "'url' = 'jdbc:postgresql://database.invalid/shop', 'table-name' = 'names'); SELECT " +
         hint + " visits.id, name FROM visits " + join + " names FOR SYSTEM_TIME AS OF arrived ON visits.id = names.id";
}

class Lookups : public OperatorTest {};
INSTANTIATE_OPERATOR_TESTS(Lookups);

TEST_P(Lookups, ARowIsJoinedWithWhatTheTableHoldsWhenItComes) {
  Harness job = Job(LookUpNames(Appends("visits", kVisitColumns), "LEFT JOIN"));
  job.lookup_table().versions = {"+I[1, ann] +I[1, amy]", "+I[2, bob]"};
  EXPECT_EQ(job.Feed("visits", "+I[2] +I[1]"), "+I[2, null] +I[1, ann] +I[1, amy]");
  EXPECT_EQ(job.Feed("visits", "+I[2] +I[1]"), "+I[2, bob] +I[1, null]");
}

TEST_P(Lookups, OnlyMissesAreRetriedAndOnlyAsOftenAsTheHintSays) {
  Harness job = Job(LookUpNames(Appends("visits", kVisitColumns), "LEFT JOIN",
                                "/*+ LOOKUP('table' = 'names', 'retry-predicate' = 'lookup_miss', "
                                "'retry-strategy' = 'fixed_delay', 'fixed-delay' = '1 ms', 'max-attempts' = '2') */"));
  job.lookup_table().versions = {"+I[1, ann]", "+I[1, amy] +I[2, bob]"};
  EXPECT_EQ(job.Feed("visits", "+I[3] +I[2] +I[null] +I[1]"), "+I[3, null] +I[2, bob] +I[null, null] +I[1, ann]");
  EXPECT_THAT(job.lookup_table().requests, ElementsAre("[3] [2] [null] [1]", "[3] [2]", "[3]"));
}

TEST_P(Lookups, ARetractionTakesBackWhatItsRowWasJoinedWith) {
  Harness job = Job(LookUpNames(Changes("visits", kVisitColumns), "JOIN"));
  job.lookup_table().versions = {"+I[1, ann]", "+I[1, amy] +I[2, bob]"};
  EXPECT_EQ(job.Feed("visits", "+I[1] +I[2]"), "+I[1, ann]");
  EXPECT_EQ(job.Feed("visits", "+I[1]"), "+I[1, amy]");
  EXPECT_EQ(job.Feed("visits", "-D[2] -D[1] -D[1]"), "-D[1, ann] -D[1, amy]");
}

TEST_P(Lookups, ARowThatHasExpiredIsNotRetracted) {
  Harness job = Job(Ttl() + LookUpNames(Changes("visits", kVisitColumns), "JOIN"));
  job.lookup_table().versions = {"+I[1, ann] +I[2, bob]"};
  job.Feed("visits", "+I[1]");
  job.AdvanceClock(600);
  job.Feed("visits", "+I[2]");
  job.AdvanceClock(600);
  EXPECT_EQ(job.Feed("visits", "-D[1] -D[2]"), "-D[2, bob]");
}

}  // namespace
}  // namespace millrace
