#include "connectors/kafka/source/topic_ids.h"

#include <vector>

namespace millrace::connectors::kafka {

TopicIdRequest::TopicIdRequest(Client& client, std::span<const std::string> topics, const RequestDeadline& deadline)
    : client_(client), fault_(deadline.fault), answers_(rd_kafka_queue_new(client.get())) {
  std::vector<const char*> names;
  for (const std::string& topic : topics) names.push_back(topic.c_str());
  const std::unique_ptr<rd_kafka_TopicCollection_t, Destroyer<rd_kafka_TopicCollection_destroy>> asked(
      rd_kafka_TopicCollection_of_topic_names(names.data(), names.size()));
  const std::unique_ptr<rd_kafka_AdminOptions_t, Destroyer<rd_kafka_AdminOptions_destroy>> options(
      rd_kafka_AdminOptions_new(client.get(), RD_KAFKA_ADMIN_OP_DESCRIBETOPICS));
  rd_kafka_AdminOptions_set_request_timeout(options.get(), deadline.Left(), nullptr, 0);
  // Any broker knows the ids. Left to itself the library waits for a controller, which a cluster need not name.
  rd_kafka_AdminOptions_set_broker(options.get(), client.NextBroker(), nullptr, 0);
  rd_kafka_DescribeTopics(client.get(), asked.get(), options.get(), answers_.get());
}

std::optional<TopicIds> TopicIdRequest::Poll(Millis max_wait) {
  const std::unique_ptr<rd_kafka_event_t, Destroyer<rd_kafka_event_destroy>> answer(
      rd_kafka_queue_poll(answers_.get(), static_cast<int>(max_wait.count())));
  if (answer == nullptr) return std::nullopt;
  if (const rd_kafka_resp_err_t code = rd_kafka_event_error(answer.get()); code != RD_KAFKA_RESP_ERR_NO_ERROR) {
    throw client_.Failure(code, "look up the ids of topics", fault_);
  }
  size_t count = 0;
  const auto** topics =
      rd_kafka_DescribeTopics_result_topics(rd_kafka_event_DescribeTopics_result(answer.get()), &count);
  TopicIds ids;
  for (const rd_kafka_TopicDescription_t* topic : std::span(topics, count)) {
    const rd_kafka_Uuid_t* id = rd_kafka_TopicDescription_topic_id(topic);
    const bool is_zero = rd_kafka_Uuid_most_significant_bits(id) == 0 && rd_kafka_Uuid_least_significant_bits(id) == 0;
    if (!is_zero) ids[rd_kafka_TopicDescription_name(topic)] = rd_kafka_Uuid_base64str(id);
  }
  return ids;
}

// The library answers with an error once the request's time is up.
TopicIds TopicIdRequest::Await() {
  std::optional<TopicIds> ids;
  while (!ids) ids = Poll(1s);
  return *std::move(ids);
}

}  // namespace millrace::connectors::kafka
