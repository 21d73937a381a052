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
  Consumer consumer(QuietTable(), 1 << 20);
  auto fetched = std::async(std::launch::async, [&] { return consumer.Fetch(10, kDay).size(); });
  consumer.Wake();
  EXPECT_EQ(fetched.get(), 0);
}

TEST(KafkaConsumer, AWakeBeforeTheWaitIsNotLost) {
  Consumer consumer(QuietTable(), 1 << 20);
  consumer.Wake();
  EXPECT_THAT(consumer.Fetch(10, kDay), testing::IsEmpty());
}

}  // namespace
}  // namespace millrace::connectors::kafka
