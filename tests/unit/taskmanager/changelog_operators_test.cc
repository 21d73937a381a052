#include "tests/unit/taskmanager/harness.h"

namespace millrace {
namespace {

const std::string kPrices = Upserts("prices", "item STRING PRIMARY KEY NOT ENFORCED, price INT");

std::string Materialized() {
  return Set("table.exec.sink.upsert-materialize", "FORCE") + Changes("offers", "item STRING, price INT") + kPrices +
         "INSERT INTO prices SELECT * FROM offers";
}

class Changelogs : public OperatorTest {};
INSTANTIATE_OPERATOR_TESTS(Changelogs);

TEST_P(Changelogs, UpsertsGetTheirOldRows) {
  Harness job = Job(kPrices + "SELECT * FROM prices");
  EXPECT_EQ(job.Feed("prices", "+U[lamp, 5] +U[lamp, 5]"), "+I[lamp, 5]");
  EXPECT_EQ(job.Feed("prices", "+U[lamp, 6]"), "-U[lamp, 5] +U[lamp, 6]");
  EXPECT_EQ(job.Feed("prices", "-D[lamp, null] -D[lamp, null]"), "-D[lamp, 6]");
}

TEST_P(Changelogs, ARepeatedUpsertKeepsItsRowAliveAndAnExpiredRowIsNotRetracted) {
  Harness job = Job(Ttl() + kPrices + "SELECT * FROM prices");
  job.Feed("prices", "+U[lamp, 5] +U[vase, 1] +U[rug, 1]");
  job.AdvanceClock(600);
  EXPECT_EQ(job.Feed("prices", "+U[lamp, 5]"), "-U[lamp, 5] +U[lamp, 5]");
  job.AdvanceClock(600);
  EXPECT_EQ(job.Feed("prices", "-D[lamp, null] -D[vase, null] +U[rug, 2]"), "-D[lamp, 5] +I[rug, 2]");
}

TEST_P(Changelogs, TheMaterializerShowsTheNewestRowOfAKey) {
  Harness job = Job(Materialized());
  ASSERT_TRUE(job.HasOperator("Materialize"));
  EXPECT_EQ(job.Feed("offers", "+I[lamp, 5] +I[lamp, 6] +I[lamp, 7]"), "+I[lamp, 5] +U[lamp, 6] +U[lamp, 7]");
  EXPECT_EQ(job.Feed("offers", "-D[lamp, 6]"), "");
  EXPECT_EQ(job.Feed("offers", "-D[lamp, 7]"), "+U[lamp, 5]");
  EXPECT_EQ(job.Feed("offers", "-D[lamp, 5]"), "-D[lamp, 5]");
}

TEST_P(Changelogs, TheMaterializerDeletesAnExpiredRowUnlessANewerOneIsShown) {
  Harness job = Job(Ttl() + Materialized());
  job.Feed("offers", "+I[lamp, 5] +I[vase, 1]");
  job.AdvanceClock(1200);
  job.Feed("offers", "+I[vase, 2]");
  EXPECT_EQ(job.Feed("offers", "-D[lamp, 5] -D[vase, 1]"), "-D[lamp, 5]");
}

std::string OnConflict(const std::string& offers, const std::string& action) {
  return offers + kPrices + "INSERT INTO prices SELECT * FROM offers ON CONFLICT DO " + action;
}

const std::string kNewOffers = Appends("offers", "item STRING, price INT");
const std::string kChangingOffers = Changes("offers", "item STRING, price INT");

TEST_P(Changelogs, DoNothingKeepsTheFirstInsertUntilItExpires) {
  Harness job = Job(Ttl() + OnConflict(kNewOffers, "NOTHING"));
  EXPECT_EQ(job.Feed("offers", "+I[lamp, 5] +I[lamp, 6]"), "+I[lamp, 5]");
  job.AdvanceClock(600);
  EXPECT_EQ(job.Feed("offers", "+I[lamp, 7]"), "");
  job.AdvanceClock(600);
  EXPECT_EQ(job.Feed("offers", "+I[lamp, 8]"), "+I[lamp, 8]");
}

TEST_P(Changelogs, DoNothingShowsTheOldestRowAndAnUpdateKeepsItsAge) {
  Harness job = Job(OnConflict(kChangingOffers, "NOTHING"));
  EXPECT_EQ(job.Feed("offers", "+I[lamp, 1] +I[lamp, 3]"), "+I[lamp, 1]");
  EXPECT_EQ(job.Feed("offers", "-U[lamp, 1] +U[lamp, 2]"), "+U[lamp, 2]");
  EXPECT_EQ(job.Feed("offers", "-D[lamp, 2]"), "+U[lamp, 3]");
  EXPECT_EQ(job.Feed("offers", "-D[lamp, 3]"), "-D[lamp, 3]");
}

TEST_P(Changelogs, ARowThatMovesToAKeyDoesNotTakeThePlaceOfOneThatLeftIt) {
  Harness job = Job(OnConflict(kChangingOffers, "NOTHING"));
  job.Feed("offers", "+I[lamp, 1] +I[lamp, 2] +I[rug, 3]");
  EXPECT_EQ(job.Feed("offers", "-U[lamp, 1] +U[vase, 1]"), "+U[lamp, 2] +I[vase, 1]");
  EXPECT_EQ(job.Feed("offers", "-U[rug, 3] +U[lamp, 3]"), "-D[rug, 3]");
}

TEST_P(Changelogs, DoNothingReplacesOrDeletesAShownRowThatHasExpired) {
  Harness job = Job(Ttl() + OnConflict(kChangingOffers, "NOTHING"));
  job.Feed("offers", "+I[lamp, 1] +I[vase, 1]");
  job.AdvanceClock(600);
  EXPECT_EQ(job.Feed("offers", "+I[lamp, 2]"), "");
  job.AdvanceClock(600);
  EXPECT_EQ(job.Feed("offers", "-D[lamp, 1] -D[vase, 1]"), "+U[lamp, 2] -D[vase, 1]");
}

TEST_P(Changelogs, DoErrorTakesARepeatAndFailsOnAnotherRow) {
  Harness job = Job(OnConflict(kNewOffers, "ERROR"));
  EXPECT_EQ(job.Feed("offers", "+I[lamp, 5] +I[lamp, 5]"), "+I[lamp, 5]");
  EXPECT_ANY_THROW(job.Feed("offers", "+I[lamp, 6]"));
}

TEST(OnConflict, DoErrorJudgesUpdatesAtACheckpoint) {
  Harness job(OnConflict(kChangingOffers, "ERROR"));
  EXPECT_EQ(job.Feed("offers", "+I[lamp, 5] +I[lamp, 6]"), "+I[lamp, 5]");
  EXPECT_EQ(job.Feed("offers", "-D[lamp, 5]"), "+U[lamp, 6]");
  EXPECT_EQ(job.CheckpointAndRestore(), "");
  job.Feed("offers", "+I[lamp, 7]");
  EXPECT_ANY_THROW(job.CheckpointAndRestore());
}

TEST_P(Changelogs, ARowThatMovesInTwoBatchesDoesNotTakeThePlaceOfOneThatLeft) {
  Harness job = Job(OnConflict(kChangingOffers, "NOTHING"));
  job.Feed("offers", "+I[lamp, 1] +I[lamp, 2] +I[rug, 3]");
  EXPECT_EQ(job.Feed("offers", "-U[lamp, 1]"), "+U[lamp, 2]");
  EXPECT_EQ(job.Feed("offers", "+U[vase, 1] -U[rug, 3]"), "-D[rug, 3] +I[vase, 1]");
  EXPECT_EQ(job.Feed("offers", "+U[lamp, 3]"), "");
}

TEST_P(Changelogs, AnUpdateInTwoBatchesKeepsItsAge) {
  Harness job = Job(OnConflict(kChangingOffers, "NOTHING"));
  job.Feed("offers", "+I[lamp, 1] +I[lamp, 2] -U[lamp, 1]");
  EXPECT_EQ(job.Feed("offers", "+U[lamp, 3]"), "+U[lamp, 3]");
}

TEST_P(Changelogs, UpdatesThatFanOutKeepTheirAgesOrMove) {
  Harness job = Job(OnConflict(kChangingOffers, "NOTHING"));
  job.Feed("offers", "+I[lamp, 1] +I[vase, 1] +I[lamp, 2] +I[vase, 2]");
  EXPECT_EQ(job.Feed("offers", "-U[lamp, 1] -U[vase, 1] +U[lamp, 3] +U[vase, 3]"), "+U[lamp, 3] +U[vase, 3]");
  EXPECT_EQ(job.Feed("offers", "-U[lamp, 3] -U[vase, 3] +U[lamp, 4] +U[wand, 4]"),
            "+U[lamp, 4] +U[vase, 2] +I[wand, 4]");
}

TEST_P(Changelogs, AKeyedRowThatLeavesAKeyAndReturnsIsItsYoungest) {
  Harness job = Job(Upserts("offers", "id INT PRIMARY KEY NOT ENFORCED, item STRING, price INT") + kPrices +
                    "INSERT INTO prices SELECT item, price FROM offers ON CONFLICT DO NOTHING");
  EXPECT_EQ(job.Feed("offers", "+U[1, lamp, 1] +U[2, lamp, 2]"), "+I[lamp, 1]");
  EXPECT_EQ(job.Feed("offers", "+U[1, vase, 1]"), "+U[lamp, 2] +I[vase, 1]");
  EXPECT_EQ(job.Feed("offers", "+U[1, lamp, 1]"), "-D[vase, 1]");
  EXPECT_EQ(job.Feed("offers", "+U[2, lamp, 3]"), "+U[lamp, 3]");
}

const std::string kEvents = Changes("events", "item STRING PRIMARY KEY NOT ENFORCED, price INT") +
                            "RESET 'table.exec.source.cdc-events-duplicate'; SELECT * FROM events";

TEST_P(Changelogs, ChangeEventsThatRepeatOrLackTheirOldRowGiveExactChanges) {
  Harness job = Job(kEvents);
  ASSERT_TRUE(job.HasOperator("Normalize"));
  EXPECT_EQ(job.Feed("events", "+I[lamp, 5] +I[lamp, 5]"), "+I[lamp, 5]");
  EXPECT_EQ(job.Feed("events", "+U[lamp, 6]"), "-U[lamp, 5] +U[lamp, 6]");
  EXPECT_EQ(job.Feed("events", "-U[lamp, 5] +U[lamp, 7]"), "-U[lamp, 6] +U[lamp, 7]");
  EXPECT_EQ(job.Feed("events", "-D[lamp, null] -D[lamp, null]"), "-D[lamp, 7]");
}

TEST_P(Changelogs, ATruncateDeletesTheRowsThatHaveNotExpired) {
  Harness job = Job(Ttl() + kEvents);
  job.Feed("events", "+I[lamp, 5]");
  job.AdvanceClock(600);
  job.Feed("events", "+I[vase, 1]");
  job.AdvanceClock(600);
  EXPECT_EQ(job.Feed("events", "-D[null, null] +I[vase, 2]"), "-D[vase, 1] +I[vase, 2]");
}

TEST_P(Changelogs, ARepeatedEventKeepsItsRowAliveAndAnExpiredRowIsInsertedAgain) {
  Harness job = Job(Ttl() + kEvents);
  job.Feed("events", "+I[lamp, 5] +I[vase, 1]");
  job.AdvanceClock(600);
  EXPECT_EQ(job.Feed("events", "+I[lamp, 5]"), "-U[lamp, 5] +U[lamp, 5]");
  job.AdvanceClock(600);
  EXPECT_EQ(job.Feed("events", "+U[lamp, 6] +U[vase, 2]"), "-U[lamp, 5] +U[lamp, 6] +I[vase, 2]");
}

TEST_P(Changelogs, ARetractionGetsTheMetadataOfItsRowUntilThatExpires) {
  Harness job = Job(Ttl() + Changes("events", "item STRING, seen BIGINT METADATA FROM 'offset'") +
                    "SELECT item, SUM(seen) FROM events GROUP BY item");
  ASSERT_TRUE(job.HasOperator("Normalize"));
  job.Feed("events", "+I[lamp, 10]");
  job.AdvanceClock(600);
  job.Feed("events", "+I[lamp, 20] +I[lamp, 40]");
  job.AdvanceClock(600);
  EXPECT_EQ(job.Feed("events", "-D[lamp, 50]"), "-U[lamp, 70] +U[lamp, 50]");
}

}  // namespace
}  // namespace millrace
