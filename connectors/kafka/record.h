#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "connectors/formats/codec.h"
#include "connectors/kafka/kafka_table.h"

namespace millrace::connectors::kafka {

// A message on its way to Kafka. It owns none of its bytes.
struct Record {
  std::string_view topic;
  Message key;
  Message value;
  int64_t timestamp = 0;     // 0 for the time at which it is sent.
  std::string_view headers;  // As AppendHeader writes them.

  size_t size() const { return key.size() + value.size() + headers.size(); }

  // Part of the stored format of an exactly-once sink.
  void Store(Buffer& out) const;
  static Record Load(ByteReader& in);
};

// The value may be absent.
void AppendHeader(std::string_view name, Message value, Buffer& headers);
std::pair<std::string_view, Message> ReadHeader(ByteReader& headers);

// Makes records of a sink's rows.
class RecordEncoder {
 public:
  RecordEncoder(const KafkaTable& table, const TableWrite& write);

  // For when a job is submitted.
  void Check();
  // The records last until the next call, and no longer than the batch.
  std::span<const Record> Encode(const ChangeBatch& batch);

 private:
  void EncodeValues(const ChangeBatch& batch);
  void EncodeHeaders(const ChangeBatch& batch);
  std::string_view TopicOf(const ChangeBatch& batch, size_t row);

  const KafkaTable table_;
  std::unique_ptr<Encoder> key_encoder_;
  std::unique_ptr<Encoder> value_encoder_;
  // Positions of metadata in a batch.
  std::optional<uint32_t> topic_;
  std::optional<uint32_t> timestamp_;
  std::vector<uint32_t> header_columns_;

  EncodedMessages keys_;
  EncodedMessages values_;
  EncodedMessages headers_;
  std::string checked_topic_;
  std::vector<Record> records_;
};

}  // namespace millrace::connectors::kafka
