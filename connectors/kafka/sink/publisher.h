#pragma once

#include <functional>
#include <optional>

#include "connectors/kafka/sink/output_log.h"
#include "connectors/kafka/sink/producer.h"

namespace millrace::connectors::kafka {

// How many records of the log are published, or nothing if Kafka has no marker for it.
std::optional<uint64_t> ReadMarker(const KafkaProperties& properties, const OutputLog& log,
                                   const RequestDeadline& deadline);

// Copies one log to Kafka. Each transaction also moves the log's marker, the count of its published records, so Kafka
// itself says where to go on after any failure. Every call outlasts a short outage, and then throws kTransient. After
// it has thrown, it must not be used again. Used by one thread.
class Publisher {
 public:
  Publisher(Destination destination, const OutputLog& log, ConnectorContext context);
  ~Publisher();

  // For when a job is submitted: throws unless the brokers grant transactions under the id.
  void Check();
  // Sets the marker of a log that has nothing to publish: to 0 at first, and now and then so that it does not expire.
  void Confirm(uint64_t count);
  // Publishes what Kafka lacks of these segments, which follow each other.
  void Publish(std::span<const Segment> segments);
  // Sends the record in a transaction that it then aborts. Throws kData if Kafka refuses the record.
  void Try(const Record& record);

 private:
  void WithRetries(const std::function<void()>& work);
  void Connect(const RequestDeadline& deadline);
  // Returns whether a new producer may take the old one's place.
  bool Disconnect();

  void CheckMarker(std::span<const Segment> segments) const;
  // Adds the topics that the producer does not suit to the destination, so that the next one will. Returns whether any.
  bool AddUnsuitedTopics(std::span<const Record> records);
  void PublishRest(const Segment& segment);
  void Begin();
  void Commit(uint64_t marker);
  // Repeats a transactional call for as long as the library says that it may yet succeed.
  void Call(std::string_view action, const RequestDeadline& deadline,
            const std::function<rd_kafka_error_t*(int)>& call);

  Destination destination_;
  const OutputLog log_;
  ConnectorContext context_;
  std::optional<Producer> producer_;
  std::optional<uint64_t> marker_;  // As the producer has read or committed it.
  bool in_transaction_ = false;
};

}  // namespace millrace::connectors::kafka
