#include "core/process/thread_pool.h"

#include <gtest/gtest.h>

#include <latch>
#include <numeric>
#include <vector>

namespace millrace {
namespace {

TEST(ThreadPool, RunsWorkWhileOtherWorkWaits) {
  constexpr int kPieces = 20;
  std::latch all_began(kPieces);
  ThreadPool pool("test");
  for (int piece = 0; piece < kPieces; ++piece) pool.Post([&] { all_began.arrive_and_wait(); });
  pool.AwaitIdle();
  EXPECT_TRUE(all_began.try_wait());
}

TEST(ThreadPool, OfOneThreadKeepsTheOrderAndFinishesItsWork) {
  std::vector<int> done;
  {
    ThreadPool pool("test", 1);
    for (int piece = 0; piece < 1000; ++piece) {
      pool.Post([&done, piece] { done.push_back(piece); });
      if (piece % 100 == 0) pool.AwaitIdle();
    }
  }
  std::vector<int> in_order(1000);
  std::iota(in_order.begin(), in_order.end(), 0);
  EXPECT_EQ(done, in_order);
}

}  // namespace
}  // namespace millrace
