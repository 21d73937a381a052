#pragma once

#include <librdkafka/rdkafka.h>

#include <memory>
#include <span>

#include "connectors/formats/codec.h"
#include "connectors/kafka/kafka_table.h"

namespace millrace::connectors::kafka {

using Messages = std::span<const rd_kafka_message_t* const>;

// As AppendHeader writes them.
Buffer HeadersOf(const rd_kafka_message_t& message);

// Makes a scan's rows of the keys, values and metadata of messages.
class RecordDecoder {
 public:
  RecordDecoder(const KafkaTable& table, const TableScan& scan, size_t max_record_bytes);

  // For when a job is submitted.
  void Check();
  // Stops once its batch is full. It takes at least one message, and `ends` tells how many.
  Decoded Decode(Messages messages);

 private:
  // Where a column of the scan comes from: its position in what each decoder gives, if it is there.
  struct Origin {
    std::optional<uint32_t> in_key;
    std::optional<uint32_t> in_value;
    std::optional<Field> metadata;
  };
  // For each row of the result, its row among the keys and among the values, or kNoRow.
  struct Pairing {
    std::vector<uint32_t> keys;
    std::vector<uint32_t> values;
  };

  Decoded DecodeKeys(Messages messages);
  Pairing Pair(Messages messages, const Decoded& keys, const Decoded& values, Decoded& result) const;
  Decoded Join(Messages messages, Decoded keys, Decoded values) const;

  bool upsert_;
  std::vector<Origin> origins_;
  std::unique_ptr<Decoder> key_decoder_;  // Null if nothing is needed of the keys.
  std::unique_ptr<Decoder> value_decoder_;
  std::vector<Message> parts_;
};

}  // namespace millrace::connectors::kafka
