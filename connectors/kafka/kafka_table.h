#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "connectors/formats/format.h"
#include "connectors/kafka/properties.h"
#include "connectors/support/bad_record_options.h"

namespace millrace::connectors {

// Where reading starts or stops.
struct OffsetRule {
  enum class Mode : uint8_t { kGroup, kEarliest, kLatest, kTimestamp, kSpecific };

  Mode mode = Mode::kEarliest;
  int64_t timestamp = 0;
  std::map<int32_t, int64_t> offsets;  // By partition.
};

// A table of the `kafka` or the `upsert-kafka` connector.
struct KafkaTable {
  enum class Partitioner : uint8_t { kDefault, kFixed, kRoundRobin };
  enum class Delivery : uint8_t { kNone, kAtLeastOnce, kExactlyOnce };

  static KafkaTable Read(const TableDefinition& table, Options& options);

  bool Includes(std::string_view topic) const;

  bool upsert = false;
  std::vector<std::string> topics;  // Empty if there is a pattern.
  std::optional<Pattern> topic_pattern;
  KafkaProperties properties;

  std::optional<Format> key_format;
  Format value_format;
  // For each column of the format, its position in the table.
  std::vector<uint32_t> key_columns;
  std::vector<uint32_t> value_columns;

  OffsetRule start;
  std::optional<OffsetRule> stop;
  Millis discovery_interval = 0ms;  // 0 for never.
  bool fail_on_data_loss = true;
  BadRecordOptions bad_records;

  Partitioner partitioner = Partitioner::kDefault;
  Delivery delivery = Delivery::kAtLeastOnce;
  std::string transactional_id_prefix;
  // With both above 0, only the last change of each key is kept until one of them is reached.
  int64_t buffered_rows = 0;
  Millis buffered_time = 0ms;
};

// The metadata keys of a value's format begin with this.
inline constexpr std::string_view kValueMetadataPrefix = "value.";

}  // namespace millrace::connectors
