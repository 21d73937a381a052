#include "connectors/kafka/kafka_connector.h"

#include "connectors/registry.h"

namespace millrace::connectors {
namespace {

Type HeaderMap() { return Type::Map(Type::String(), Type::Bytes()); }
Type HeaderList() { return Type::Array(Type::Row({{"key", Type::String()}, {"value", Type::Bytes()}})); }

}  // namespace

SourceTraits KafkaTableSource::Traits() const {
  SourceTraits traits;
  traits.changes = table_.upsert ? ChangelogMode::kUpsert : table_.value_format.changes;
  traits.bounded = table_.stop.has_value();
  traits.how_to_bound = "set 'scan.bounded.mode' = 'latest-offset'";
  traits.metadata = {{"topic", Type::String().NotNull()},          {"partition", Type::Int().NotNull()},
                     {"offset", Type::BigInt().NotNull()},         {"timestamp", Type::TimestampLtz(3).NotNull()},
                     {"timestamp-type", Type::String().NotNull()}, {"leader-epoch", Type::Int()},
                     {"headers", HeaderMap().NotNull()},           {"header-list", HeaderList().NotNull()}};
  for (const Field& key : table_.value_format.metadata) {
    traits.metadata.push_back({std::string(kValueMetadataPrefix) + key.name, key.type});
  }
  return traits;
}

SinkTraits KafkaTableSink::Traits() const {
  SinkTraits traits;
  traits.accepts = table_.upsert ? ChangelogMode::kUpsert : table_.value_format.changes;
  traits.metadata = {{"timestamp", Type::TimestampLtz(3)},
                     {"headers", HeaderMap()},
                     {"header-list", HeaderList()},
                     {"topic", Type::String()}};
  traits.publishes_at_checkpoints = table_.delivery == KafkaTable::Delivery::kExactlyOnce;
  return traits;
}

Connector KafkaConnector() {
  return {.name = "kafka", .source = MakeSource<KafkaTableSource>, .sink = MakeSink<KafkaTableSink>};
}

// KafkaTable::Read tells the two connectors apart by the option `connector`.
Connector UpsertKafkaConnector() {
  Connector connector = KafkaConnector();
  connector.name = "upsert-kafka";
  return connector;
}

}  // namespace millrace::connectors
