#include "io/retry.h"

#include <gmock/gmock.h>

namespace millrace {
namespace {

// How often work is tried that always fails.
int Tries(RetryPolicy policy, Fault fault = Fault::kTransient) {
  policy.longest_pause = 2ms;
  int tries = 0;
  const auto work = [&] {
    ++tries;
    throw Error(fault, "down");
  };
  EXPECT_THROW(Retry(policy, work), Error);
  return tries;
}

TEST(Retry, GivesUpAsThePolicySays) {
  EXPECT_EQ(Tries({}, Fault::kEnvironment), 1);
  EXPECT_EQ(Tries({.most_retries = 3}), 4);
  EXPECT_EQ(Tries({.limit = 0ms}), 1);
  EXPECT_EQ(Tries({.deadline = SteadyTime::Now()}), 1);
  int retries = 0;
  EXPECT_EQ(Tries({.goes_on = [&] { return retries < 2; }, .on_retry = [&](const Error&) { ++retries; }}), 3);
}

TEST(Retry, EndsWithTheFirstSuccess) {
  int tries = 0;
  Retry({.longest_pause = 2ms}, [&] {
    if (++tries < 3) throw Error(Fault::kTransient, "down");
  });
  EXPECT_EQ(tries, 3);
}

}  // namespace
}  // namespace millrace
