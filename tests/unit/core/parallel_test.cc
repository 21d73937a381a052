#include "core/process/parallel.h"

#include <gtest/gtest.h>

#include <atomic>
#include <latch>
#include <thread>
#include <vector>

#include "core/error.h"

namespace millrace {
namespace {

TEST(ForEachInParallel, CallsWithEachNumberOnce) {
  for (const size_t count : {0, 1, 3, 1000}) {
    std::vector<int> calls(count);
    ForEachInParallel(count, 4, [&](size_t number) { ++calls.at(number); });
    EXPECT_EQ(calls, std::vector<int>(count, 1));
  }
}

TEST(ForEachInParallel, ThrowsTheErrorOfAnyThreadOnceAllHaveReturned) {
  const std::thread::id caller = std::this_thread::get_id();
  for (const bool caller_fails : {false, true}) {
    std::latch all_began(3);
    std::atomic<int> returned = 0;
    const auto work = [&](size_t) {
      all_began.arrive_and_wait();
      if ((std::this_thread::get_id() == caller) == caller_fails) throw Error(Fault::kEnvironment, "damaged");
      ++returned;
    };
    EXPECT_THROW(ForEachInParallel(3, 3, work), Error);
    EXPECT_EQ(returned, caller_fails ? 2 : 1);
  }
}

}  // namespace
}  // namespace millrace
