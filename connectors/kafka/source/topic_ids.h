#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>

#include "connectors/kafka/client.h"

namespace millrace::connectors::kafka {

// Kafka gives a topic a new id whenever it is made. By name; a topic that is gone, or whose brokers are older than
// Kafka 2.8, is left out.
using TopicIds = std::map<std::string, std::string>;

// One request for the ids of some topics. It must not outlive its client.
class TopicIdRequest {
 public:
  TopicIdRequest(Client& client, std::span<const std::string> topics, const RequestDeadline& deadline);

  // Nothing if the answer has not come after the wait. Throws if the request has failed or run out of time.
  std::optional<TopicIds> Poll(Millis max_wait);
  TopicIds Await();

 private:
  Client& client_;
  const Fault fault_;
  const QueuePtr answers_;
};

}  // namespace millrace::connectors::kafka
