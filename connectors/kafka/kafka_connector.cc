#include "connectors/kafka/sink/exactly_once.h"
#include "connectors/kafka/sink/kafka_sink.h"
#include "connectors/kafka/source/consumer.h"
#include "connectors/kafka/source/kafka_position.h"
#include "connectors/kafka/source/kafka_source.h"
#include "connectors/registry.h"

namespace millrace::connectors {
namespace {

class KafkaTableSource final : public TableSource {
 public:
  KafkaTableSource(const TableDefinition& table, Options& options) : table_(KafkaTable::Read(table, options)) {}

  SourceTraits Traits() const override {
    SourceTraits traits;
    table_.Describe(traits);
    return traits;
  }

  std::string Prepare(const TableScan& scan, const ConnectorContext& context) const override {
    return connectors::Prepare(table_, scan, context);
  }

  std::unique_ptr<SourceReader> OpenReader(const TableScan& scan, const ConnectorContext& context,
                                           ConnectorState state) const override {
    return Open(table_, scan, context, state);
  }

  std::string Misfit(const TableScan& scan, const pb::ConnectorSnapshot& snapshot) const override {
    return connectors::Misfit(table_, scan, snapshot);
  }

  std::optional<PositionFit> FitParts(const TableScan&, const ConnectorContext&,
                                      std::vector<std::string>& snapshots) const override {
    PositionFit fit = kafka::FitTopics(table_, snapshots);
    if (fit.starts_empty.empty() && fit.dropped.empty()) return std::nullopt;
    return fit;
  }

  void CommitPosition(const ConnectorContext& context, ConnectorState state) const override {
    if (!kafka::CommitsOffsets(table_)) return;
    // The consumer waits for the answer as it closes.
    kafka::Consumer(table_, context.memory_bytes).Commit(kafka::LoadSplits(state));
  }

 private:
  const KafkaTable table_;
};

class KafkaTableSink final : public TableSink {
 public:
  KafkaTableSink(const TableDefinition& table, Options& options) : table_(KafkaTable::Read(table, options)) {}

  SinkTraits Traits() const override {
    SinkTraits traits;
    table_.Describe(traits);
    return traits;
  }

  std::string Prepare(const TableWrite& write, const ConnectorContext& context) const override {
    return connectors::Prepare(table_, write, context);
  }

  std::unique_ptr<SinkWriter> OpenWriter(const TableWrite& write, const ConnectorContext& context,
                                         ConnectorState state) const override {
    return Open(table_, write, context, state);
  }

  std::string Settle(const ConnectorContext& context, const std::string& snapshot) const override {
    if (!snapshot.empty()) kafka::AwaitPublication(table_, context, snapshot);
    return {};
  }

  void PublishLeftovers(const ConnectorContext& context, ConnectorState state) const override {
    kafka::DrainLogs(table_, context, state);
  }

 private:
  const KafkaTable table_;
};

}  // namespace

Connector KafkaConnector() {
  return {.name = "kafka", .source = MakeSource<KafkaTableSource>, .sink = MakeSink<KafkaTableSink>};
}

Connector UpsertKafkaConnector() {
  return {.name = "upsert-kafka", .source = MakeSource<KafkaTableSource>, .sink = MakeSink<KafkaTableSink>};
}

}  // namespace millrace::connectors
