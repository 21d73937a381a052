#include <fmt/format.h>
#include <gtest/gtest.h>

#include <future>

#include "taskmanager/exchange/credits.h"
#include "taskmanager/exchange/inbox.h"

namespace millrace {
namespace {

class InboxTest : public testing::Test {
 protected:
  InboxTest() {
    for (size_t& credit : credits_) inbox_.AddChannel([&credit](size_t bytes) { credit += bytes; });
  }

  void AddRows(size_t channel, size_t rows, size_t cost = 0) {
    inbox_.Add(channel, {.batch = {.rows = rows}, .cost = cost});
  }
  void AddBarrier(size_t channel, uint64_t id) {
    inbox_.Add(channel, {.kind = Element::Kind::kBarrier, .checkpoint = CheckpointId(id)});
  }

  std::string Drain() {
    std::string seen;
    while (const auto news = inbox_.Take(0ms)) {
      const auto* delivery = std::get_if<Delivery>(&*news);
      seen += delivery != nullptr ? fmt::format("[{} rows on {}]", delivery->element.batch.rows, delivery->channel)
                                  : fmt::format("[checkpoint {}]", std::get<Command>(*news).id);
    }
    return seen;
  }

  // Wakes the task with single rows until it leaves one waiting. Returns its Take, which only something urgent ends.
  std::future<void> TrickleUntilGathered() {
    while (true) {
      auto take = std::async(std::launch::async, [this] { inbox_.Take(24h); });
      EXPECT_EQ(take.wait_for(1ms), std::future_status::timeout);
      AddRows(0, 1);
      if (take.wait_for(20ms) == std::future_status::timeout) return take;
    }
  }

  Inbox inbox_{1h};
  std::array<size_t, 2> credits_{};
};

TEST_F(InboxTest, HoldsAChannelAtItsBarrierUntilTheOthersArrive) {
  AddRows(0, 1);
  AddBarrier(0, 5);
  AddRows(0, 2);
  EXPECT_EQ(Drain(), "[1 rows on 0]");
  AddRows(1, 3);
  EXPECT_EQ(Drain(), "[3 rows on 1]");
  AddBarrier(1, 5);
  EXPECT_EQ(Drain(), "[checkpoint 5][2 rows on 0]");
}

TEST_F(InboxTest, MergesSmallBatchesAndReturnsTheirCreditOnceTaken) {
  for (int i = 0; i < 4; ++i) AddRows(1, 10, kFirstCreditBytes / 4);
  EXPECT_EQ(credits_[1], 0u);
  EXPECT_EQ(Drain(), "[40 rows on 1]");
  EXPECT_EQ(credits_[1], static_cast<size_t>(kFirstCreditBytes));
}

TEST_F(InboxTest, GathersATrickleUntilHalfOfTheCreditIsUsed) {
  std::future<void> take = TrickleUntilGathered();
  AddRows(0, 1, kFirstCreditBytes / 2);
  take.get();
}

TEST_F(InboxTest, GathersATrickleUntilABarrierComes) {
  std::future<void> take = TrickleUntilGathered();
  AddBarrier(1, 5);
  take.get();
  AddBarrier(0, 5);
  EXPECT_EQ(Drain(), "[checkpoint 5]");
}

TEST_F(InboxTest, GathersATrickleUntilACommandOrTheEndComes) {
  std::future<void> take = TrickleUntilGathered();
  inbox_.Add(Command{.id = CheckpointId(7)});
  take.get();
  Drain();
  take = TrickleUntilGathered();
  inbox_.Add(1, {.kind = Element::Kind::kEnd});
  take.get();
  Drain();
  take = TrickleUntilGathered();
  inbox_.Close();
  EXPECT_THROW(take.get(), TaskStopped);
}

TEST(WakeLimit, AllowsABurstAndThenOneInEachInterval) {
  WakeLimit limit(20ms);
  const SteadyTime now(1'000'000);
  int allowed = 0;
  for (; limit.NextAllowed() <= now; ++allowed) limit.Count(now);
  EXPECT_EQ(allowed, 8);
  for (int urgent = 0; urgent < 100; ++urgent) limit.Count(now);
  EXPECT_EQ(limit.NextAllowed(), now + 20ms);
  limit.Count(now + 1s);
  EXPECT_LE(limit.NextAllowed(), now + 1s);
}

TEST(IntakeRate, GivesASlowTaskLittleCreditAndAFastOneMuch) {
  IntakeRate rate;
  IntakeRate::Clock::time_point now;
  const auto work = [&](size_t bytes_per_second) {
    for (int tenth = 0; tenth < 100; ++tenth) {
      now += std::chrono::hours(1);
      rate.StartWork(bytes_per_second / 10, now);
      now += std::chrono::milliseconds(100);
      rate.StopWork(now);
    }
  };
  work(100 << 20);
  EXPECT_EQ(rate.Credit(2), kMostCreditBytes);
  work(200'000);
  EXPECT_NEAR(rate.Credit(2), 10'000, 100);
  work(10);
  EXPECT_EQ(rate.Credit(2), kLeastCreditBytes);
}

TEST(Credits, ReleaseASenderThatWaitsWhenTheAttemptStops) {
  Credits credits(1);
  credits.Take(100);
  std::thread closer([&] { credits.Close(); });
  EXPECT_THROW(credits.Take(1), TaskStopped);
  closer.join();
}

}  // namespace
}  // namespace millrace
