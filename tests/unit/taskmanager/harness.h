#pragma once

#include <gmock/gmock.h>

#include <memory>
#include <string>
#include <string_view>

#include "tests/unit/taskmanager/lookup_table.h"

namespace millrace {

// Where the operators' state is between two steps of a test. No result may depend on it.
enum class StateBetweenSteps {
  kCached,
  kEvicted,  // There is no memory to spare, so it is read from the database.
  kRestored  // The operators are made anew from a checkpoint, at which they emit what they buffer.
};

// Runs the operators of one query or INSERT on the test's thread, at parallelism 1, by a clock that only the test
// moves. The test stands in for the sources and the sink. Each step returns the changes that it caused:
//
//   Harness job(Appends("bids", "item STRING") + "SELECT item, COUNT(*) FROM bids GROUP BY item");
//   EXPECT_EQ(job.Feed("bids", "+I[lamp] +I[lamp]"), "+I[lamp, 1] -U[lamp, 1] +U[lamp, 2]");
//
// A timestamp is written as its milliseconds since 1970, where the clock starts at one hour. A step fails the test if
// it retracts a row that the result does not hold, unless AllowAbsentRetractions has been called.
class Harness {
 public:
  explicit Harness(const std::string& script, StateBetweenSteps state = StateBetweenSteps::kCached);
  ~Harness();

  // What the operators emit before any input.
  std::string Start();
  std::string Feed(std::string_view table, std::string_view changes);
  // Moves the watermark of every table.
  std::string AdvanceWatermark(int64_t millis);
  std::string AdvanceClock(int64_t millis);
  std::string CheckpointAndRestore();
  std::string EndInput();

  // What every lookup join of the query reads.
  LookupTable& lookup_table();
  // For input whose retractions come after their rows have expired.
  void AllowAbsentRetractions();
  bool HasOperator(std::string_view label_start) const;
  uint64_t LateRows() const;

 private:
  class Job;
  std::unique_ptr<Job> job_;
};

// Statements for the script. A table of Changes takes all four kinds, and one of Upserts has no -U.
std::string Appends(std::string_view table, std::string_view columns);
std::string Changes(std::string_view table, std::string_view columns);
std::string Upserts(std::string_view table, std::string_view columns);
std::string Set(std::string_view key, std::string_view value);

// State lives for 1000 ms after it was last written.
inline std::string Ttl() { return Set("table.exec.state.ttl", "1 s"); }
// The column `ts` with its watermark.
inline const std::string kEventTime = ", ts TIMESTAMP(3), WATERMARK FOR ts AS ts";

// Runs each of its tests with the state in each place.
class OperatorTest : public testing::TestWithParam<StateBetweenSteps> {
 protected:
  static Harness Job(const std::string& script) { return Harness(script, GetParam()); }
};

std::string NameOfPlace(const testing::TestParamInfo<StateBetweenSteps>& test);

#define INSTANTIATE_OPERATOR_TESTS(suite)                                                                     \
  INSTANTIATE_TEST_SUITE_P(                                                                                   \
      State, suite,                                                                                           \
      testing::Values(StateBetweenSteps::kCached, StateBetweenSteps::kEvicted, StateBetweenSteps::kRestored), \
      NameOfPlace)

}  // namespace millrace
