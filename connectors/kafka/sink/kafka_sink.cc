#include "connectors/kafka/kafka_connector.h"
#include "connectors/kafka/sink/delivery.h"
#include "connectors/kafka/sink/exactly_once.h"
#include "connectors/kafka/sink/producer.h"
#include "connectors/kafka/sink/upsert_buffer.h"

namespace millrace::connectors {
namespace kafka {
namespace {

// The library's default, and Java's, is 5 ms. With none at all, so many requests are sent that rows wait longer.
OptionMap LingerWithin(Millis buffer_timeout) {
  return {{"linger.ms", std::to_string(std::clamp(buffer_timeout, 1ms, 5ms).count())}};
}

// Sends records as they come. At least once, if it waits for their acknowledgements at each barrier.
class DirectDelivery final : public Delivery {
 public:
  DirectDelivery(const KafkaTable& table, const ConnectorContext& context)
      : waits_at_barriers_(table.delivery != KafkaTable::Delivery::kNone),
        producer_(Destination::Of(table), context, RequestDeadline(Fault::kTransient),
                  LingerWithin(context.buffer_timeout)) {}

  void Send(std::span<const Record> records) override { producer_.Send(records); }
  void Idle() override { producer_.client().Serve(); }
  void EndOfInput() override { producer_.Flush(); }
  std::string Snapshot(CheckpointId) override {
    if (waits_at_barriers_) producer_.Flush();
    return {};
  }

 private:
  const bool waits_at_barriers_;
  Producer producer_;
};

class Sink final : public SinkWriter {
 public:
  Sink(const KafkaTable& table, const TableWrite& write, std::unique_ptr<Delivery> delivery)
      : most_buffered_(table.buffered_rows),
        buffered_time_(table.buffered_time),
        encoder_(table, write),
        delivery_(std::move(delivery)) {}

  void Write(const ChangeBatch& batch) override {
    const std::span<const Record> records = encoder_.Encode(batch);
    if (most_buffered_ == 0) return delivery_->Send(records);
    for (const Record& record : records) {
      if (buffer_.size() == 0) buffer_due_ = SteadyTime::Now() + buffered_time_;
      buffer_.Add(record);
      if (buffer_.size() >= most_buffered_) SendBuffered();
    }
    if (SteadyTime::Now() >= buffer_due_) SendBuffered();
  }

  void Idle() override {
    if (SteadyTime::Now() >= buffer_due_) SendBuffered();
    delivery_->Idle();
  }

  void EndOfInput() override {
    SendBuffered();
    delivery_->EndOfInput();
  }

  std::string Snapshot(CheckpointId id) override {
    SendBuffered();
    return delivery_->Snapshot(id);
  }

  void CheckpointComplete(CheckpointId id) override { delivery_->CheckpointComplete(id); }
  CheckpointId PublishedThrough(CheckpointId complete) override { return delivery_->PublishedThrough(complete); }

 private:
  void SendBuffered() {
    if (buffer_.size() > 0) delivery_->Send(buffer_.Records());
    buffer_.Clear();
    buffer_due_ = SteadyTime::Never();
  }

  const size_t most_buffered_;
  const Millis buffered_time_;
  RecordEncoder encoder_;
  std::unique_ptr<Delivery> delivery_;
  UpsertBuffer buffer_;
  SteadyTime buffer_due_ = SteadyTime::Never();
};

}  // namespace
}  // namespace kafka

std::string KafkaTableSink::Prepare(const TableWrite& write, const ConnectorContext& context) const {
  kafka::RecordEncoder encoder(table_, write);
  const kafka::RequestDeadline deadline(Fault::kEnvironment);
  kafka::Producer(kafka::Destination::Of(table_), context, deadline).CheckLeaders(deadline);
  if (table_.delivery == KafkaTable::Delivery::kExactlyOnce) kafka::CheckTransactions(table_, context);
  encoder.Check();
  return {};
}

std::unique_ptr<SinkWriter> KafkaTableSink::OpenWriter(const TableWrite& write, const ConnectorContext& context,
                                                       ConnectorState state) const {
  kafka::DrainLogs(table_, context, state);  // The table may have had another guarantee at the checkpoint.
  return std::make_unique<kafka::Sink>(table_, write,
                                       table_.delivery == KafkaTable::Delivery::kExactlyOnce
                                           ? kafka::DeliverExactlyOnce(table_, context)
                                           : std::make_unique<kafka::DirectDelivery>(table_, context));
}

std::string KafkaTableSink::Settle(const ConnectorContext& context, const std::string& snapshot) const {
  if (!snapshot.empty()) kafka::AwaitPublication(table_, context, snapshot);
  return {};
}

void KafkaTableSink::PublishLeftovers(const ConnectorContext& context, ConnectorState state) const {
  kafka::DrainLogs(table_, context, state);
}

}  // namespace millrace::connectors
