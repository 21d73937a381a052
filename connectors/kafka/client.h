#pragma once

#include <librdkafka/rdkafka.h>

#include <compare>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "connectors/kafka/properties.h"
#include "core/error.h"

namespace millrace::connectors::kafka {

template <auto kDestroy>
struct Destroyer {
  void operator()(auto* object) const { kDestroy(object); }
};
using QueuePtr = std::unique_ptr<rd_kafka_queue_t, Destroyer<rd_kafka_queue_destroy>>;
using TopicPtr = std::unique_ptr<rd_kafka_topic_t, Destroyer<rd_kafka_topic_destroy>>;
using ErrorPtr = std::unique_ptr<rd_kafka_error_t, Destroyer<rd_kafka_error_destroy>>;
using PartitionListPtr =
    std::unique_ptr<rd_kafka_topic_partition_list_t, Destroyer<rd_kafka_topic_partition_list_destroy>>;

struct Partition {
  std::string topic;
  int32_t index = 0;

  std::string ToString() const;
  auto operator<=>(const Partition&) const = default;
};

struct TopicInfo {
  std::string name;
  int32_t partitions = 0;
  rd_kafka_resp_err_t error = RD_KAFKA_RESP_ERR_NO_ERROR;
};

// How long a series of requests may take together, and whose fault it is if the brokers do not answer in that time:
// the environment's when a job is submitted, and a passing one once it has run.
struct RequestDeadline {
  explicit RequestDeadline(Fault unanswered, Millis limit = 8s) : fault(unanswered), time(SteadyTime::Now() + limit) {}

  int Left() const;

  Fault fault;
  SteadyTime time;
};

// Whether it is an answer that a cluster gives for a moment, while it elects a leader or loads a group.
bool IsPassing(rd_kafka_resp_err_t code);
inline constexpr Millis kRetryPause = 50ms;

// One librdkafka client, and the translation of its failures.
class Client {
 public:
  // `defaults` gives way to the table's properties.
  Client(rd_kafka_type_t type, const KafkaProperties& properties, OptionMap defaults);
  Client(const Client&) = delete;
  // Requires that its topics, queues and messages have been destroyed. Takes about a second at most.
  ~Client();

  rd_kafka_t* get() const { return handle_; }
  const std::string& brokers() const;

  // Handles reports from the library's threads, and throws if one is of a failure that the library cannot get over.
  void Serve(Millis max_wait = 0ms);
  // The size of the responses to fetches since the last call.
  size_t TakeFetchedBytes();
  // Whether the connection to every broker has been lost, and none is known to be back.
  bool is_cut_off() const;
  // The library does not tell when a broker is back. This asks, now and then, and waits half a second at most.
  void CheckConnection();

  // Asking for one topic lets a broker create it, if this is a producer.
  TopicInfo DescribeTopic(const std::string& topic, const RequestDeadline& deadline);
  std::vector<TopicInfo> DescribeAllTopics(const RequestDeadline& deadline);
  // The id of each broker in turn, of those that the last description named.
  int32_t NextBroker() { return broker_ids_.at(broker_turn_++ % broker_ids_.size()); }

  // The offset that `request` gives for each partition. Each is sent with `argument` in place of its offset.
  std::vector<int64_t> AskOffsets(decltype(rd_kafka_committed)* request, std::span<const Partition> partitions,
                                  int64_t argument, std::string_view action, const RequestDeadline& deadline);
  // Empty if the brokers do not tell, as when the user lacks the right to ask.
  OptionMap AskTopicConfiguration(const std::string& topic, const RequestDeadline& deadline);

  // The error for a request that failed. `action` continues "cannot ...".
  Error Failure(rd_kafka_resp_err_t code, std::string_view action, Fault otherwise = Fault::kTransient);

 private:
  struct Reports;

  std::vector<TopicInfo> Describe(rd_kafka_topic_t* topic, const RequestDeadline& deadline);
  Error Unreachable(Fault fault) const;

  std::shared_ptr<Reports> reports_;
  rd_kafka_t* handle_ = nullptr;
  std::string advertised_;               // The addresses that the cluster gives for its brokers.
  std::vector<int32_t> broker_ids_{-1};  // -1 stands for the controller.
  size_t broker_turn_ = 0;
};

}  // namespace millrace::connectors::kafka
