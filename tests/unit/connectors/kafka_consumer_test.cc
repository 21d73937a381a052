#include <gmock/gmock.h>

#include <future>

#include "connectors/kafka/source/consumer.h"

namespace millrace::connectors::kafka {
namespace {

constexpr Millis kDay = 24h;

// Of librdkafka's built-in broker.
KafkaTable QuietTable() {
  KafkaTable table;
  table.properties.client = {{"test.mock.num.brokers", "1"}};
  table.properties.offset_reset = "earliest";
  return table;
}

TEST(KafkaConsumer, AWakeFromAnotherThreadEndsAWait) {
  Consumer consumer(QuietTable(), ConnectorContext());
  auto fetched = std::async(std::launch::async, [&] { return consumer.Fetch(10, kDay).size(); });
  consumer.Wake();
  EXPECT_EQ(fetched.get(), 0);
}

TEST(KafkaConsumer, AWakeBeforeTheWaitIsNotLost) {
  Consumer consumer(QuietTable(), ConnectorContext());
  consumer.Wake();
  EXPECT_THAT(consumer.Fetch(10, kDay), testing::IsEmpty());
}

class KafkaFetchWait : public testing::Test {
 protected:
  static constexpr size_t kFetchBytes = 1 << 20;

  void Arrive(int times, Millis apart, bool has_woken = true) {
    for (int i = 0; i < times; ++i) {
      wait_.CountArrival(now_ = now_ + apart, has_woken);
      const FetchWait::Limits before = wait_.limits();
      wait_.Update(now_, kFetchBytes);
      // The library may read one limit before this update, and the other after it.
      if (wait_.limits().least_bytes > 1) {
        ASSERT_EQ(before.wait, 20ms);
      }
    }
  }

  SteadyTime now_{1'000'000};
  FetchWait wait_{20ms, now_};
};

TEST_F(KafkaFetchWait, RareMessagesAndShortBurstsAreAnsweredAtOnce) {
  Arrive(100, 25ms);
  Arrive(5, 1ms);
  Arrive(100, 0ms, false);
  EXPECT_EQ(wait_.limits().least_bytes, 1);
  EXPECT_EQ(wait_.limits().wait, 500ms);
}

TEST_F(KafkaFetchWait, ATrickleIsGatheredUntilItEnds) {
  Arrive(20, 1ms);
  Arrive(1000, 22ms);
  EXPECT_EQ(wait_.limits().least_bytes, 128 << 10);
  EXPECT_EQ(wait_.limits().wait, 20ms);
  wait_.Update(now_, 1000);
  EXPECT_EQ(wait_.limits().least_bytes, 500);
  wait_.Update(now_ + 100ms, kFetchBytes);
  EXPECT_EQ(wait_.limits().least_bytes, 1);
  EXPECT_EQ(wait_.limits().wait, 500ms);
  wait_.Update(now_ + 30s, kFetchBytes);
  EXPECT_EQ(wait_.limits().wait, 1500ms);
}

TEST_F(KafkaFetchWait, NothingIsGatheredWithoutATimeout) {
  wait_ = FetchWait(0ms, now_);
  Arrive(100, 0ms);
  EXPECT_EQ(wait_.limits().least_bytes, 1);
  EXPECT_EQ(wait_.limits().wait, 500ms);
}

}  // namespace
}  // namespace millrace::connectors::kafka
