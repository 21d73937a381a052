#include "connectors/kafka/source/record_decoder.h"

#include <algorithm>

#include "connectors/formats/map_keys.h"
#include "connectors/kafka/record.h"
#include "connectors/support/fields.h"
#include "core/text/utf8.h"
#include "core/time/datetime.h"

namespace millrace::connectors::kafka {
namespace {

// Adds the column to the projection, under the name that it has in the format, if the format holds it.
std::optional<uint32_t> Want(const Field& column, uint32_t position, const std::vector<uint32_t>& held,
                             const Format& format, Projection& projection) {
  const auto found = std::find(held.begin(), held.end(), position);
  if (found == held.end()) return std::nullopt;
  projection.columns.push_back({format.columns[found - held.begin()].name, column.type});
  return projection.columns.size() - 1;
}

template <typename Visit>
void ForEachHeader(const rd_kafka_message_t& message, Visit visit) {
  rd_kafka_headers_t* headers = nullptr;
  const bool has_headers = rd_kafka_message_headers(&message, &headers) == RD_KAFKA_RESP_ERR_NO_ERROR;
  for (size_t i = 0; has_headers && i < rd_kafka_header_cnt(headers); ++i) {
    const char* name = nullptr;
    const void* value = nullptr;
    size_t size = 0;
    rd_kafka_header_get_all(headers, i, &name, &value, &size);
    visit(name, Message(static_cast<const char*>(value), size));
  }
}

void AppendHeaders(const rd_kafka_message_t& message, Column& out) {
  const bool as_map = out.type().kind() == TypeKind::kMap;
  Column& entries = as_map ? out : out.mutable_child(0);
  ForEachHeader(message, [&](std::string_view name, Message value) {
    utf8::AppendRepaired(name, entries.mutable_child(0).mutable_data());
    entries.mutable_child(0).FinishBytes();
    if (IsAbsent(value)) {
      entries.mutable_child(1).AppendNull();
    } else {
      entries.mutable_child(1).AppendBytes(value);
    }
    if (!as_map) entries.FinishRow();
  });
  if (as_map) {
    FinishMap(out);
  } else {
    out.FinishList();
  }
}

void AppendTimestampType(const rd_kafka_message_t& message, Column& out) {
  rd_kafka_timestamp_type_t type = RD_KAFKA_TIMESTAMP_NOT_AVAILABLE;
  rd_kafka_message_timestamp(&message, &type);
  out.AppendBytes(type == RD_KAFKA_TIMESTAMP_CREATE_TIME       ? "CreateTime"
                  : type == RD_KAFKA_TIMESTAMP_LOG_APPEND_TIME ? "LogAppendTime"
                                                               : "NoTimestampType");
}

void AppendLeaderEpoch(const rd_kafka_message_t& message, Column& out) {
  if (const int32_t epoch = rd_kafka_message_leader_epoch(&message); epoch >= 0) return out.Append<int32_t>(epoch);
  out.AppendNull();
}

ColumnPtr ReadMetadata(const Field& key, Messages messages, RowList message_of_row) {
  Column out(key.type);
  const auto fill = [&](auto append) {
    for (const uint32_t message : message_of_row) append(*messages[message], out);
  };
  using In = const rd_kafka_message_t&;
  if (key.name == "topic") fill([](In in, Column& to) { to.AppendBytes(rd_kafka_topic_name(in.rkt)); });
  if (key.name == "partition") fill([](In in, Column& to) { to.Append<int32_t>(in.partition); });
  if (key.name == "offset") fill([](In in, Column& to) { to.Append<int64_t>(in.offset); });
  if (key.name == "timestamp") {
    fill([](In in, Column& to) {
      AppendTimestamp(Timestamp::FromMillis(rd_kafka_message_timestamp(&in, nullptr)), to);
    });
  }
  if (key.name == "timestamp-type") fill(AppendTimestampType);
  if (key.name == "leader-epoch") fill(AppendLeaderEpoch);
  if (key.name == "headers" || key.name == "header-list") fill(AppendHeaders);
  return Share(std::move(out));
}

// A column that is in both is read from the value, or from the key where there is no value.
ColumnPtr Merge(const Column& keys, RowList key_rows, const Column& values, RowList value_rows) {
  Column both(values.type());
  both.AppendRange(values, 0, values.size());
  both.AppendRange(keys, 0, keys.size());
  std::vector<uint32_t> rows(value_rows.begin(), value_rows.end());
  for (size_t i = 0; i < rows.size(); ++i) {
    if (rows[i] == kNoRow) rows[i] = static_cast<uint32_t>(values.size()) + key_rows[i];
  }
  return Gather(both, rows);
}

}  // namespace

Buffer HeadersOf(const rd_kafka_message_t& message) {
  Buffer headers;
  ForEachHeader(message, [&](std::string_view name, Message value) { AppendHeader(name, value, headers); });
  return headers;
}

RecordDecoder::RecordDecoder(const KafkaTable& table, const TableScan& scan, size_t max_record_bytes)
    : upsert_(table.upsert) {
  Projection of_key{.max_record_bytes = max_record_bytes};
  Projection of_value{.max_record_bytes = max_record_bytes, .stops_when_full = true};
  for (const Field& column : scan.columns) {
    const uint32_t position = *FindField(scan.table.columns, column.name);
    Origin origin{.in_value = Want(column, position, table.value_columns, table.value_format, of_value)};
    if (upsert_ || !origin.in_value)
      origin.in_key = Want(column, position, table.key_columns, *table.key_format, of_key);
    origins_.push_back(origin);
  }
  for (const Field& key : scan.metadata) {
    if (key.name.starts_with(kValueMetadataPrefix)) {
      origins_.push_back({.in_value = of_value.columns.size() + of_value.metadata.size()});
      of_value.metadata.push_back({key.name.substr(kValueMetadataPrefix.size()), key.type});
    } else {
      origins_.push_back({.metadata = key});
    }
  }
  if (upsert_ || !of_key.columns.empty()) key_decoder_ = MakeDecoder(*table.key_format, of_key);
  value_decoder_ = MakeDecoder(table.value_format, of_value);
}

void RecordDecoder::Check() {
  if (key_decoder_) key_decoder_->Check();
  value_decoder_->Check();
}

Decoded RecordDecoder::Decode(Messages messages) {
  parts_.clear();
  for (const auto* message : messages) parts_.emplace_back(static_cast<const char*>(message->payload), message->len);
  Decoded result = value_decoder_->Decode(parts_);
  messages = messages.first(result.ends.size());
  if (key_decoder_ != nullptr) {
    result = Join(messages, DecodeKeys(messages), std::move(result));
  } else {
    std::vector<ColumnPtr> columns;
    for (const Origin& origin : origins_) {
      columns.push_back(origin.in_value ? result.changes.columns[*origin.in_value] : nullptr);
    }
    result.changes.columns = std::move(columns);
  }
  std::vector<uint32_t> message_of_row;
  for (size_t i = 0; i < origins_.size(); ++i) {
    if (!origins_[i].metadata) continue;
    if (message_of_row.empty()) message_of_row = result.MessageOfEachRow();
    result.changes.columns[i] = ReadMetadata(*origins_[i].metadata, messages, message_of_row);
  }
  return result;
}

Decoded RecordDecoder::DecodeKeys(Messages messages) {
  parts_.clear();
  for (const auto* message : messages) parts_.emplace_back(static_cast<const char*>(message->key), message->key_len);
  Decoded keys = key_decoder_->Decode(parts_);
  for (Rejection& rejection : keys.rejected) rejection.error = rejection.error.Within("key");
  return keys;
}

RecordDecoder::Pairing RecordDecoder::Pair(Messages messages, const Decoded& keys, const Decoded& values,
                                           Decoded& result) const {
  Pairing pairing;
  const auto add = [&](uint32_t key, uint32_t value, RowKind kind) {
    pairing.keys.push_back(key);
    pairing.values.push_back(value);
    if (upsert_ || !values.changes.kinds.empty()) result.changes.kinds.push_back(kind);
  };
  auto rejection = result.rejected.begin();
  for (uint32_t i = 0; i < messages.size(); ++i) {
    if (rejection != result.rejected.end() && rejection->message == i) {
      ++rejection;
    } else if (upsert_ && messages[i]->payload == nullptr) {
      for (uint32_t key = keys.Begin(i); key < keys.ends[i]; ++key) add(key, kNoRow, RowKind::kDelete);
    } else {
      for (uint32_t value = values.Begin(i); value < values.ends[i]; ++value) {
        const RowKind kind = upsert_ ? RowKind::kUpdateAfter : values.changes.kind(value);
        if (keys.Begin(i) == keys.ends[i]) add(kNoRow, value, kind);
        for (uint32_t key = keys.Begin(i); key < keys.ends[i]; ++key) add(key, value, kind);
      }
    }
    result.ends.push_back(static_cast<uint32_t>(pairing.keys.size()));
  }
  return pairing;
}

Decoded RecordDecoder::Join(Messages messages, Decoded keys, Decoded values) const {
  Decoded result{.tolerated = keys.tolerated + values.tolerated};
  std::set_union(keys.rejected.begin(), keys.rejected.end(), values.rejected.begin(), values.rejected.end(),
                 std::back_inserter(result.rejected),
                 [](const Rejection& a, const Rejection& b) { return a.message < b.message; });
  const Pairing pairing = Pair(messages, keys, values, result);
  result.changes.rows = pairing.keys.size();
  for (const Origin& origin : origins_) {
    const Column* key = origin.in_key ? keys.changes.columns[*origin.in_key].get() : nullptr;
    const Column* value = origin.in_value ? values.changes.columns[*origin.in_value].get() : nullptr;
    ColumnPtr& column = result.changes.columns.emplace_back();
    if (key != nullptr && value != nullptr) {
      column = Merge(*key, pairing.keys, *value, pairing.values);
    } else if (!origin.metadata) {
      column = key != nullptr ? Gather(*key, pairing.keys) : Gather(*value, pairing.values);
    }
  }
  return result;
}

}  // namespace millrace::connectors::kafka
