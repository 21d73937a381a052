#pragma once

#include <map>
#include <span>
#include <string>

#include "connectors/connector.h"
#include "connectors/kafka/client.h"
#include "connectors/kafka/record.h"

namespace millrace::connectors::kafka {

// Sends records, in order within each partition. A failed delivery is thrown by the next call.
class Producer {
 public:
  // Checks that the table's topics exist, and lets the brokers create those that do not.
  Producer(const KafkaTable& table, const ConnectorContext& context, const Patience& patience, OptionMap settings = {});
  // Drops whatever has not been delivered.
  ~Producer();

  Client& client() { return client_; }

  // Blocks while the queue is full, for the delivery timeout at most.
  void Send(std::span<const Record> records);
  // Returns once the brokers have acknowledged every record.
  void Flush();

 private:
  struct Topic {
    TopicPtr handle;
    int32_t partitions = 0;
  };

  const Topic& FindTopic(std::string_view name, const Patience& patience);
  int32_t PartitionIn(const Topic& topic);
  void SendWhenThereIsRoom(const Record& record, const Topic& topic);
  rd_kafka_resp_err_t TrySend(const Record& record, const Topic& topic, int32_t partition);

  const KafkaTable::Partitioner partitioner_;
  uint64_t turn_;
  Client client_;
  std::map<std::string, Topic, std::less<>> topics_;
};

// The error for a record that is larger than a producer sends.
Error TooLarge(const Record& record);

}  // namespace millrace::connectors::kafka
