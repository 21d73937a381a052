#include "connectors/kafka/sink/producer.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/text/number_text.h"

namespace millrace::connectors::kafka {
namespace {

constexpr size_t kBytesPerQueuedMessage = 256;  // About what the library adds to each.

// Java's client turns idempotence off when another setting rules it out, where this library would refuse to start.
bool AllowsIdempotence(const OptionMap& client) {
  const auto value = [&](std::string_view name, std::string fallback) {
    return client.contains(name) ? Lowercase(client.find(name)->second) : fallback;
  };
  return value("enable.idempotence", "true") == "true" &&
         (value("acks", "all") == "all" || value("acks", "") == "-1") && value("retries", "") != "0" &&
         ParseInteger<int32_t>(value("max.in.flight.requests.per.connection", "5")).value_or(0) <= 5;
}

OptionMap ProducerDefaults(const KafkaProperties& properties, size_t memory_bytes, OptionMap settings) {
  const size_t queue_bytes = std::max<size_t>(memory_bytes / 2, 4 << 20);
  const bool idempotent = AllowsIdempotence(properties.client);
  settings.insert({{"partitioner", "murmur2_random"},
                   {"enable.idempotence", idempotent ? "true" : "false"},
                   {"max.in.flight.requests.per.connection", idempotent ? "5" : "1"},  // Retries must keep the order.
                   {"delivery.report.only.error", "true"},
                   {"delivery.timeout.ms", "120000"},
                   {"message.max.bytes", "1048576"},
                   {"queue.buffering.max.kbytes", std::to_string(queue_bytes >> 10)},
                   {"queue.buffering.max.messages", std::to_string(queue_bytes / kBytesPerQueuedMessage)}});
  return settings;
}

// The room for a record that travels in a batch of its own.
size_t WithoutOverhead(int64_t batch_bytes) {
  constexpr int64_t kOverhead = 128;
  return std::max<int64_t>(batch_bytes - kOverhead, 0);
}

rd_kafka_headers_t* MakeHeaders(std::string_view encoded) {
  rd_kafka_headers_t* headers = rd_kafka_headers_new(4);
  for (ByteReader in(encoded); !in.AtEnd();) {
    const auto [name, value] = ReadHeader(in);
    rd_kafka_header_add(headers, name.data(), static_cast<ssize_t>(name.size()), value.data(),
                        static_cast<ssize_t>(value.size()));
  }
  return headers;
}

}  // namespace

Error TooLarge(const Record& record) {
  return Error(Fault::kData,
               fmt::format("a message of {} bytes is too large for topic {}: {}", record.size(), record.topic,
                           Sample(record.value)),
               "raise 'properties.max.request.size' and 'properties.buffer.memory', and the topic's max.message.bytes");
}

Producer::Producer(const Destination& destination, const ConnectorContext& context, const RequestDeadline& deadline,
                   OptionMap settings)
    : destination_(destination),
      defaults_(ProducerDefaults(destination.properties, context.memory_bytes, std::move(settings))),
      partitioner_(destination.partitioner),
      lease_(context.lease),
      turn_(context.subtask.index) {
  Connect(deadline);
  FitBatches(deadline);
}

void Producer::Connect(const RequestDeadline& deadline) {
  topics_.clear();
  client_.emplace(RD_KAFKA_PRODUCER, destination_.properties, defaults_);
  batch_bytes_ = std::stoll(Setting("batch.size"));
  // Without a request for metadata, the first send would wait for a timer of a second.
  if (destination_.topics.empty()) client_->DescribeAllTopics(deadline);
  for (const std::string& topic : destination_.topics) FindTopic(topic, deadline);
}

// Java's client splits a batch that is too large for its topic. This library fails it, and must be told beforehand.
void Producer::FitBatches(const RequestDeadline& deadline) {
  int64_t largest_batch = INT64_MAX;
  for (const auto& [name, topic] : topics_) largest_batch = std::min(largest_batch, topic.rules.largest_batch);
  if (largest_batch >= batch_bytes_) return;
  Flush();
  destination_.properties.client["batch.size"] = std::to_string(std::max<int64_t>(largest_batch, 1));
  Connect(deadline);
}

bool Producer::Suits(std::string_view topic) {
  const auto known = topics_.find(topic);
  const Topic& found = known != topics_.end() ? known->second : FindTopic(topic, RequestDeadline(Fault::kTransient));
  return std::max<int64_t>(found.rules.largest_batch, 1) >= batch_bytes_;
}

Producer::~Producer() {
  rd_kafka_purge(client_->get(), RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT | RD_KAFKA_PURGE_F_NON_BLOCKING);
}

void Producer::CheckLeaders(const RequestDeadline& deadline) {
  std::vector<Partition> partitions;
  for (const auto& [name, topic] : topics_) {
    for (int32_t index = 0; index < topic.partitions; ++index) partitions.push_back({name, index});
  }
  if (partitions.empty()) return;
  client_->AskOffsets(rd_kafka_offsets_for_times, partitions, RD_KAFKA_OFFSET_END, "reach the topic's leaders",
                      deadline);
}

size_t Producer::LargestRecord(const std::string& topic) const {
  const int64_t own_limit =
      std::min(std::stoll(Setting("message.max.bytes")), 1024 * std::stoll(Setting("queue.buffering.max.kbytes")));
  if (Setting("compression.codec") != "none") return WithoutOverhead(own_limit);
  return std::min(WithoutOverhead(own_limit), LargestUncompressedRecord(topic));
}

size_t Producer::LargestUncompressedRecord(const std::string& topic) const {
  return WithoutOverhead(RulesOf(topic).largest_batch);
}

std::string Producer::Setting(const char* name) const {
  char value[64] = "";
  size_t size = sizeof(value);
  rd_kafka_conf_get(rd_kafka_conf(client_->get()), name, value, &size);
  return value;
}

void Producer::Serve(Millis max_wait) {
  lease_.Require();
  client_->Serve(max_wait);
}

void Producer::Send(std::span<const Record> records) {
  Serve();
  while (!records.empty()) {
    while (!Suits(records[0].topic)) FitBatches(RequestDeadline(Fault::kTransient));
    const Topic& topic = topics_.find(records[0].topic)->second;
    size_t sent = TrySendPlain(records, topic);
    if (sent == 0) SendWhenThereIsRoom(records[sent++], topic);
    records = records.subspan(sent);
  }
}

// The library's call for many messages reads the clocks and takes the locks once, but has no timestamps or headers.
size_t Producer::TrySendPlain(std::span<const Record> records, const Topic& topic) {
  constexpr size_t kMostAtOnce = 512;
  if (partitioner_ == KafkaTable::Partitioner::kRoundRobin) return 0;
  messages_.clear();
  for (const Record& record : records.first(std::min(records.size(), kMostAtOnce))) {
    if (record.timestamp != 0 || !record.headers.empty() || record.topic != records[0].topic) break;
    messages_.push_back({.payload = const_cast<char*>(record.value.data()),
                         .len = record.value.size(),
                         .key = const_cast<char*>(record.key.data()),
                         .key_len = record.key.size()});
  }
  if (messages_.empty()) return 0;
  const size_t taken = rd_kafka_produce_batch(topic.handle.get(), PartitionIn(topic), RD_KAFKA_MSG_F_COPY,
                                              messages_.data(), static_cast<int>(messages_.size()));
  // A full queue refuses all the rest, so nothing has overtaken the first that it refused.
  for (size_t i = 0; taken < messages_.size() && i < messages_.size(); ++i) {
    const rd_kafka_resp_err_t code = messages_[i].err;
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR && (code != RD_KAFKA_RESP_ERR__QUEUE_FULL || i < taken))
      Refused(records[i], code);
  }
  return taken;
}

void Producer::SendWhenThereIsRoom(const Record& record, const Topic& topic) {
  const int32_t partition = PartitionIn(topic);
  rd_kafka_resp_err_t code = TrySend(record, topic, partition);
  for (bool was_empty = false; code == RD_KAFKA_RESP_ERR__QUEUE_FULL && !was_empty;) {
    Serve(2ms);
    was_empty = rd_kafka_outq_len(client_->get()) == 0;
    code = TrySend(record, topic, partition);
  }
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR) Refused(record, code);
}

void Producer::Refused(const Record& record, rd_kafka_resp_err_t code) {
  if (code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE || code == RD_KAFKA_RESP_ERR__QUEUE_FULL) throw TooLarge(record);
  throw client_->Failure(code, fmt::format("write to topic {}", record.topic));
}

void Producer::Flush() {
  // A successful delivery makes no report to wake the wait, so it is kept short.
  while (rd_kafka_flush(client_->get(), 2) != RD_KAFKA_RESP_ERR_NO_ERROR) Serve();
  client_->Serve();
}

const Producer::Topic& Producer::FindTopic(std::string_view name, const RequestDeadline& deadline) {
  const std::string topic(name);
  TopicPtr handle(rd_kafka_topic_new(client_->get(), topic.c_str(), nullptr));
  TopicInfo info = client_->DescribeTopic(topic, deadline);
  while (info.error != RD_KAFKA_RESP_ERR_NO_ERROR || info.partitions == 0) {
    const bool unknown = info.error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
    const bool coming = unknown || info.error == RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
    if (coming && deadline.Left() > 1000) {
      client_->Serve(20ms);
      info = client_->DescribeTopic(topic, deadline);
    } else if (unknown) {
      throw Error(Fault::kEnvironment,
                  fmt::format("topic {} does not exist in Kafka at {}, and its brokers did not create it", topic,
                              client_->brokers()),
                  "create it before writing to it");
    } else {
      throw client_->Failure(info.error, fmt::format("write to topic {}", topic), deadline.fault);
    }
  }
  const RequestDeadline briefly(deadline.fault, std::min<Millis>(Millis(deadline.Left()), 2s));
  const TopicRules rules = TopicRules::Of(client_->AskTopicConfiguration(topic, briefly));
  Topic& found = topics_[topic];
  found = {std::move(handle), info.partitions, rules};
  return found;
}

int32_t Producer::PartitionIn(const Topic& topic) {
  if (partitioner_ == KafkaTable::Partitioner::kDefault) return RD_KAFKA_PARTITION_UA;
  if (partitioner_ == KafkaTable::Partitioner::kRoundRobin) ++turn_;
  return static_cast<int32_t>(turn_ % topic.partitions);
}

rd_kafka_resp_err_t Producer::TrySend(const Record& record, const Topic& topic, int32_t partition) {
  rd_kafka_headers_t* headers = record.headers.empty() ? nullptr : MakeHeaders(record.headers);
  const rd_kafka_resp_err_t code =
      rd_kafka_producev(client_->get(), RD_KAFKA_V_RKT(topic.handle.get()), RD_KAFKA_V_PARTITION(partition),
                        RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY), RD_KAFKA_V_KEY(record.key.data(), record.key.size()),
                        RD_KAFKA_V_VALUE(const_cast<char*>(record.value.data()), record.value.size()),
                        RD_KAFKA_V_TIMESTAMP(record.timestamp), RD_KAFKA_V_HEADERS(headers), RD_KAFKA_V_END);
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR && headers != nullptr) rd_kafka_headers_destroy(headers);
  return code;
}

}  // namespace millrace::connectors::kafka
