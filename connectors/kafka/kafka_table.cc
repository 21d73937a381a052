#include "connectors/kafka/kafka_table.h"

#include <fmt/format.h>

#include <algorithm>

#include "connectors/support/fields.h"
#include "core/error.h"
#include "core/text/number_text.h"

namespace millrace::connectors {
namespace {

using Mode = OffsetRule::Mode;

bool IsTopicName(std::string_view name) {
  constexpr size_t kLongest = 249;
  return name.size() <= kLongest && std::all_of(name.begin(), name.end(), [](char c) {
           return IsDigit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '.' || c == '_' || c == '-';
         });
}

void ReadTopics(Options& options, KafkaTable& table) {
  table.topic_pattern = Pattern::FromOption(options, "topic-pattern");
  if (table.topic_pattern) {
    if (options.Text("topic")) RejectOption("topic", "cannot be set together with 'topic-pattern'");
    return;
  }
  for (std::string& topic : SplitList(options.Required("topic"), ';')) {
    if (!IsTopicName(topic)) {
      RejectOption("topic", fmt::format("holds '{}', which is not the name of a topic", Sample(topic)),
                   "put ';' between several topics, and use 'topic-pattern' for a regular expression");
    }
    if (!table.Includes(topic)) table.topics.push_back(std::move(topic));
  }
  if (table.topics.empty()) RejectOption("topic", "is empty");
}

std::string_view OnlyTopic(const KafkaTable& table) {
  return table.topics.size() == 1 ? std::string_view(table.topics[0]) : "";
}

std::vector<uint32_t> ReadKeyColumns(const TableDefinition& definition, Options& options) {
  const std::vector<std::string> names = options.List("key.fields");
  if (names.empty() == options.Text("key.format").has_value()) {
    RejectOption(names.empty() ? "key.format" : "key.fields",
                 names.empty() ? "needs 'key.fields', which lists the columns of the key" : "needs a 'key.format'");
  }
  std::vector<uint32_t> positions;
  for (const std::string& name : names) {
    const std::optional<uint32_t> position = FindField(definition.columns, name);
    if (!position) {
      std::vector<std::string> columns;
      for (const Field& column : definition.columns) columns.push_back(column.name);
      RejectOption("key.fields", fmt::format("names '{}', which is not a physical column of the table", Sample(name)),
                   name.find(',') != std::string::npos ? "put ';' between the names" : SuggestName(name, columns));
    }
    positions.push_back(*position);
  }
  return positions;
}

void ReadKeyFormat(const TableDefinition& definition, Options& options, bool value_has_key, KafkaTable& table) {
  const std::string prefix = options.Text("key.fields-prefix").value_or("");
  if (!prefix.empty() && value_has_key) {
    RejectOption("key.fields-prefix", "needs 'value.fields-include' = 'EXCEPT_KEY'");
  }
  if (table.key_columns.empty()) return;
  std::vector<Field> fields;
  for (const uint32_t position : table.key_columns) {
    const Field& column = definition.columns[position];
    if (!column.name.starts_with(prefix)) {
      RejectOption("key.fields-prefix", fmt::format("is not how the key's column '{}' begins", column.name));
    }
    fields.push_back({column.name.substr(prefix.size()), column.type});
  }
  table.key_format = ReadFormat(options, "key.format", std::move(fields), OnlyTopic(table));
  if (table.key_format->changes != ChangelogMode::kAppend) RejectOption("key.format", "must be an insert-only format");
}

void ReadFormats(const TableDefinition& definition, Options& options, KafkaTable& table) {
  if (table.upsert && definition.primary_key.empty()) {
    throw Error(Fault::kQuery, "an upsert-kafka table needs a PRIMARY KEY, which becomes the key of its messages",
                "add PRIMARY KEY (...) NOT ENFORCED to its columns");
  }
  table.key_columns = table.upsert ? definition.primary_key : ReadKeyColumns(definition, options);
  const bool value_has_key = options.Choice("value.fields-include", {"ALL", "EXCEPT_KEY"}) == "ALL";
  ReadKeyFormat(definition, options, value_has_key, table);

  std::vector<Field> fields;
  for (uint32_t position = 0; position < definition.columns.size(); ++position) {
    if (!value_has_key && std::count(table.key_columns.begin(), table.key_columns.end(), position) > 0) continue;
    table.value_columns.push_back(position);
    fields.push_back(definition.columns[position]);
  }
  bool long_name = table.upsert || options.Text("value.format");
  if (long_name && !table.upsert && options.Text("format")) {
    options.Warn("value.format", "option 'value.format' has no effect, since 'format' is set");
    long_name = false;
  }
  table.value_format = ReadFormat(options, long_name ? "value.format" : "format", std::move(fields), OnlyTopic(table));

  const bool inserts_only = table.value_format.changes == ChangelogMode::kAppend;
  if (table.upsert && !inserts_only) RejectOption("value.format", "must be an insert-only format");
  if (!table.upsert && inserts_only && !definition.primary_key.empty()) {
    throw Error(Fault::kQuery,
                fmt::format("a kafka table in the {} format cannot have a PRIMARY KEY", table.value_format.name),
                "use the upsert-kafka connector, or remove the key");
  }
}

std::map<int32_t, int64_t> ParseSpecificOffsets(const std::string& key, const std::string& text) {
  const auto number_after = [](std::string_view name, std::string_view item) {
    return item.starts_with(name) ? ParseInteger<int64_t>(TrimBlanks(item.substr(name.size()))).value_or(-1) : -1;
  };
  std::map<int32_t, int64_t> offsets;
  for (const std::string& pair : SplitList(text, ';')) {
    const std::vector<std::string> items = SplitList(pair, ',');
    const int64_t partition = items.size() == 2 ? number_after("partition:", items[0]) : -1;
    if (partition < 0 || partition > INT32_MAX || number_after("offset:", items[1]) < 0) {
      RejectOption(key, fmt::format("holds '{}', which is not a partition and an offset", Sample(pair)),
                   "write 'partition:0,offset:42;partition:1,offset:300'");
    }
    offsets[static_cast<int32_t>(partition)] = number_after("offset:", items[1]);
  }
  return offsets;
}

// `prefix` is "scan.startup." or "scan.bounded.".
OffsetRule ReadOffsetRule(Options& options, const std::string& prefix, std::string_view mode, const KafkaTable& table) {
  const std::string timestamp = prefix + "timestamp-millis";
  const std::string specific = prefix + "specific-offsets";
  options.Text(timestamp);
  options.Text(specific);
  if (options.role() == Role::kSink || mode == "earliest-offset" || mode == "unbounded") return {};
  if (mode == "latest-offset") return {.mode = Mode::kLatest};
  if (mode == "timestamp") {
    return {.mode = Mode::kTimestamp, .timestamp = options.RequiredInt(timestamp, 0)};
  }
  if (mode == "specific-offsets") {
    if (table.topics.size() != 1) RejectOption(specific, "needs a table with exactly one topic");
    return {.mode = Mode::kSpecific, .offsets = ParseSpecificOffsets(specific, options.Required(specific))};
  }
  if (table.properties.group.empty()) {
    RejectMissingOption("properties.group.id",
                        "name a consumer group, or set 'scan.startup.mode' to 'earliest-offset' or 'latest-offset'",
                        fmt::format("is required while '{}mode' is 'group-offsets'", prefix));
  }
  return {.mode = Mode::kGroup};
}

void ReadScan(Options& options, KafkaTable& table) {
  if (!table.upsert) {
    const std::string_view mode = options.Choice(
        "scan.startup.mode", {"group-offsets", "earliest-offset", "latest-offset", "timestamp", "specific-offsets"});
    table.start = ReadOffsetRule(options, "scan.startup.", mode, table);
  }
  const std::string_view mode = options.Choice(
      "scan.bounded.mode", {"unbounded", "latest-offset", "group-offsets", "timestamp", "specific-offsets"});
  table.stop = ReadOffsetRule(options, "scan.bounded.", mode, table);
  if (mode == "unbounded") table.stop.reset();
  table.discovery_interval = options.Duration("scan.topic-partition-discovery.interval")
                                 .value_or(table.properties.discovery_interval.value_or(5min));
  table.fail_on_data_loss = options.Bool("scan.fail-on-data-loss", true);
  table.bad_records = BadRecordOptions::Read(options, options.WithPrefix("properties."));
  if (!table.bad_records.topic.empty() && table.bad_records.properties.brokers == table.properties.brokers &&
      table.Includes(table.bad_records.topic)) {
    RejectOption("bad-records.topic", "names a topic that the table reads");
  }
}

void ReadPartitioner(Options& options, KafkaTable& table) {
  constexpr std::string_view kKey = "sink.partitioner";
  const std::string text = options.Text(kKey).value_or("");
  if (options.role() != Role::kSink) return;
  if (text.find('.') != std::string::npos) RefuseValue(kKey, text, "Millrace does not load Java classes");
  const std::string_view choice = options.Choice(kKey, {"default", "fixed", "round-robin"});
  if (choice == "fixed") table.partitioner = KafkaTable::Partitioner::kFixed;
  if (choice == "round-robin") {
    if (table.key_format) RejectOption(kKey, "cannot be 'round-robin' for messages that have a key");
    table.partitioner = KafkaTable::Partitioner::kRoundRobin;
  }
}

void ReadDelivery(Options& options, KafkaTable& table) {
  const std::string_view key = options.Text("sink.semantic") && !options.Text("sink.delivery-guarantee")
                                   ? "sink.semantic"
                                   : "sink.delivery-guarantee";
  const std::string_view choice = options.Choice(key, {"at-least-once", "exactly-once", "none"});
  if (choice == "none") table.delivery = KafkaTable::Delivery::kNone;
  options.Text("sink.transactional-id-prefix");
  if (choice == "exactly-once" && options.role() == Role::kSink) {
    table.delivery = KafkaTable::Delivery::kExactlyOnce;
    table.transactional_id_prefix = options.Required("sink.transactional-id-prefix");
  }
  options.Ignore(Role::kSink, "sink.transaction-naming-strategy",
                 "a subtask keeps one transactional id for as long as it runs");
}

void ReadBuffering(Options& options, KafkaTable& table) {
  table.buffered_rows = options.Int("sink.buffer-flush.max-rows", 0).value_or(0);
  table.buffered_time = options.Duration("sink.buffer-flush.interval").value_or(0ms);
  if ((table.buffered_rows > 0) != (table.buffered_time > 0ms)) {
    RejectOption("sink.buffer-flush.max-rows", "and 'sink.buffer-flush.interval' must both be above 0, or both be 0");
  }
}

}  // namespace

KafkaTable KafkaTable::Read(const TableDefinition& definition, Options& options) {
  KafkaTable table;
  table.upsert = Lowercase(options.Required("connector")) == "upsert-kafka";
  ReadTopics(options, table);
  table.properties = KafkaProperties::Read(options);
  ReadFormats(definition, options, table);
  ReadScan(options, table);
  if (table.upsert) {
    ReadBuffering(options, table);
  } else {
    ReadPartitioner(options, table);
  }
  ReadDelivery(options, table);
  return table;
}

bool KafkaTable::Includes(std::string_view topic) const {
  return topic_pattern ? topic_pattern->Matches(topic) : std::count(topics.begin(), topics.end(), topic) > 0;
}

}  // namespace millrace::connectors
