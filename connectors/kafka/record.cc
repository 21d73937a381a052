#include "connectors/kafka/record.h"

#include <fmt/format.h>

#include "core/time/datetime.h"

namespace millrace::connectors::kafka {
namespace {

void StoreMessage(Message message, Buffer& out) {
  out.AppendVarint(IsAbsent(message) ? 0 : message.size() + 1);
  out.Append(message);
}

Message LoadMessage(ByteReader& in) {
  const uint64_t size = in.ReadVarint();
  return size == 0 ? Message() : in.Read(size - 1);
}

int64_t TimestampOf(const Column& column, size_t row) {
  if (column.IsNull(row)) return 0;
  const int64_t millis = GetTimestamp(column, row).ToMillis();
  // librdkafka would put the time of sending in place of 0.
  if (millis <= 0) {
    throw Error(Fault::kData, "cannot stamp a Kafka message with a time before 1970-01-01 00:00:00.001 UTC",
                "write a later time, or NULL for the time at which the message is sent");
  }
  return millis;
}

}  // namespace

void Record::Store(Buffer& out) const {
  out.AppendSized(topic);
  StoreMessage(key, out);
  StoreMessage(value, out);
  out.AppendVarint(timestamp);
  out.AppendSized(headers);
}

Record Record::Load(ByteReader& in) {
  return {.topic = in.ReadSized(),
          .key = LoadMessage(in),
          .value = LoadMessage(in),
          .timestamp = static_cast<int64_t>(in.ReadVarint()),
          .headers = in.ReadSized()};
}

void AppendHeader(std::string_view name, Message value, Buffer& headers) {
  headers.AppendSized(name);
  StoreMessage(value, headers);
}

std::pair<std::string_view, Message> ReadHeader(ByteReader& headers) {
  return {headers.ReadSized(), LoadMessage(headers)};
}

RecordEncoder::RecordEncoder(const KafkaTable& table, const TableWrite& write)
    : table_(table),
      key_encoder_(table.key_format ? MakeEncoder(*table.key_format) : nullptr),
      value_encoder_(MakeEncoder(table.value_format)) {
  auto position = static_cast<uint32_t>(write.table.columns.size());
  for (const Field& key : write.metadata) {
    if (key.name == "topic") topic_ = position;
    if (key.name == "timestamp") timestamp_ = position;
    if (key.name == "headers" || key.name == "header-list") header_columns_.push_back(position);
    ++position;
  }
  if (!topic_ && table.topics.size() != 1) {
    throw Error(Fault::kQuery, "a sink with several topics, or a pattern, needs a column that picks each row's topic",
                "add the column `topic` STRING METADATA");
  }
}

void RecordEncoder::Check() {
  if (key_encoder_) key_encoder_->Check();
  value_encoder_->Check();
}

std::span<const Record> RecordEncoder::Encode(const ChangeBatch& batch) {
  keys_.Clear();
  if (key_encoder_) key_encoder_->Encode({.columns = batch.Select(table_.key_columns), .rows = batch.rows}, keys_);
  EncodeValues(batch);
  EncodeHeaders(batch);
  records_.clear();
  for (size_t row = 0, next_value = 0; row < batch.rows; ++row) {
    if (table_.upsert && batch.kind(row) == RowKind::kUpdateBefore) continue;
    const bool tombstone = table_.upsert && batch.kind(row) == RowKind::kDelete;
    records_.push_back({.topic = TopicOf(batch, row),
                        .key = key_encoder_ ? keys_[row] : Message(),
                        .value = tombstone ? Message() : values_[next_value++],
                        .timestamp = timestamp_ ? TimestampOf(*batch.columns[*timestamp_], row) : 0,
                        .headers = header_columns_.empty() ? "" : headers_[row]});
  }
  return records_;
}

// An upsert table has no value for a retraction, which may carry its key alone.
void RecordEncoder::EncodeValues(const ChangeBatch& batch) {
  ChangeBatch values{.columns = batch.Select(table_.value_columns), .rows = batch.rows, .kinds = batch.kinds};
  if (table_.upsert && !batch.kinds.empty()) {
    std::vector<uint32_t> kept;
    for (uint32_t row = 0; row < batch.rows; ++row) {
      if (!IsRetraction(batch.kinds[row])) kept.push_back(row);
    }
    if (kept.size() < batch.rows) values = values.Gather(kept);
  }
  values_.Clear();
  value_encoder_->Encode(values, values_);
}

void RecordEncoder::EncodeHeaders(const ChangeBatch& batch) {
  headers_.Clear();
  for (size_t row = 0; !header_columns_.empty() && row < batch.rows; ++row) {
    for (const uint32_t position : header_columns_) {
      const Column& list = *batch.columns[position];
      const Column& entries = list.child_count() == 2 ? list : list.child(0);
      for (uint32_t entry = list.offsets()[row]; entry < list.offsets()[row + 1]; ++entry) {
        if (entries.child(0).IsNull(entry) || entries.child(1).IsNull(entry)) continue;
        const std::string_view value = entries.child(1).GetBytes(entry);
        AppendHeader(entries.child(0).GetBytes(entry), value.empty() ? "" : value, headers_.bytes());
      }
    }
    headers_.Finish();
  }
}

std::string_view RecordEncoder::TopicOf(const ChangeBatch& batch, size_t row) {
  if (!topic_ || batch.columns[*topic_]->IsNull(row)) {
    if (table_.topics.size() == 1) return table_.topics.front();
    throw Error(Fault::kData, "a row's topic is NULL, and the table has no single topic to send it to");
  }
  const std::string_view topic = batch.columns[*topic_]->GetBytes(row);
  if (topic != checked_topic_ || topic.empty()) {
    if (topic.empty() || !table_.Includes(topic)) {
      throw Error(Fault::kData, fmt::format("a row's topic, '{}', is not one that the option '{}' allows",
                                            Sample(topic), table_.topic_pattern ? "topic-pattern" : "topic"));
    }
    checked_topic_ = topic;
  }
  return topic;
}

}  // namespace millrace::connectors::kafka
