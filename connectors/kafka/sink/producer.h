#pragma once

#include <map>
#include <span>
#include <string>

#include "connectors/connector.h"
#include "connectors/kafka/client.h"
#include "connectors/kafka/record.h"
#include "connectors/kafka/sink/topic_rules.h"

namespace millrace::connectors::kafka {

struct Destination {
  static Destination Of(const KafkaTable& table) { return {table.properties, table.topics, table.partitioner}; }

  KafkaProperties properties;
  std::vector<std::string> topics;  // The topics that are known beforehand.
  KafkaTable::Partitioner partitioner = KafkaTable::Partitioner::kDefault;
};

// Sends records, in order within each partition. A failed delivery is thrown by the next call.
class Producer {
 public:
  // Checks that the destination's topics exist, and lets the brokers create those that do not.
  Producer(const Destination& destination, const ConnectorContext& context, const RequestDeadline& deadline,
           OptionMap settings = {});
  // Drops whatever has not been delivered.
  ~Producer();

  Client& client() { return *client_; }

  // Throws unless the brokers that lead the topics answer at the addresses that the cluster advertises.
  void CheckLeaders(const RequestDeadline& deadline);
  // Each of these three is of one of the destination's topics.
  const TopicRules& RulesOf(const std::string& topic) const { return topics_.at(topic).rules; }
  // The size of the largest record that this producer and the topic may take, if it compresses well.
  size_t LargestRecord(const std::string& topic) const;
  // The largest record that the topic takes even if it does not compress at all.
  size_t LargestUncompressedRecord(const std::string& topic) const;

  // Whether the producer's batches are small enough for a topic that it may not have met yet. If they are not, Send
  // connects anew, which a transaction does not survive.
  bool Suits(std::string_view topic);

  // Blocks while the queue is full, for the delivery timeout at most. Throws once the lease has lapsed.
  void Send(std::span<const Record> records);
  // Returns once the brokers have acknowledged every record.
  void Flush();

 private:
  struct Topic {
    TopicPtr handle;
    int32_t partitions = 0;
    TopicRules rules;
  };

  void Connect(const RequestDeadline& deadline);
  void FitBatches(const RequestDeadline& deadline);
  const Topic& FindTopic(std::string_view name, const RequestDeadline& deadline);
  std::string Setting(const char* name) const;
  void Serve(Millis max_wait = 0ms);
  int32_t PartitionIn(const Topic& topic);
  // Returns how many records it has taken from the front, which may be none.
  size_t TrySendPlain(std::span<const Record> records, const Topic& topic);
  [[noreturn]] void Refused(const Record& record, rd_kafka_resp_err_t code);
  void SendWhenThereIsRoom(const Record& record, const Topic& topic);
  rd_kafka_resp_err_t TrySend(const Record& record, const Topic& topic, int32_t partition);

  Destination destination_;
  const OptionMap defaults_;
  int64_t batch_bytes_ = 0;
  const KafkaTable::Partitioner partitioner_;
  const TaskLease lease_;
  uint64_t turn_;
  std::optional<Client> client_;
  std::map<std::string, Topic, std::less<>> topics_;
  std::vector<rd_kafka_message_t> messages_;
};

// The error for a record that is larger than a producer sends.
Error TooLarge(const Record& record);

}  // namespace millrace::connectors::kafka
