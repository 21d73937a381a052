#pragma once

#include "connectors/kafka/kafka_table.h"
#include "connectors/table_sink.h"
#include "connectors/table_source.h"

// The connectors `kafka` and `upsert-kafka`. The methods that reach Kafka are defined in source/ and sink/.
namespace millrace::connectors {

class KafkaTableSource final : public TableSource {
 public:
  KafkaTableSource(const TableDefinition& table, Options& options) : table_(KafkaTable::Read(table, options)) {}

  const KafkaTable& table() const { return table_; }

  SourceTraits Traits() const override;
  // Fixes the offsets at which reading starts and stops.
  std::string Prepare(const TableScan& scan, const ConnectorContext& context) const override;
  std::unique_ptr<SourceReader> OpenReader(const TableScan& scan, const ConnectorContext& context,
                                           ConnectorState state) const override;
  void CommitPosition(const ConnectorContext& context, ConnectorState state) const override;
  std::string Misfit(const TableScan& scan, const pb::ConnectorSnapshot& snapshot) const override;
  // The parts of a position are its topics.
  std::optional<PositionFit> FitParts(const TableScan& scan, const ConnectorContext& context,
                                      std::vector<std::string>& snapshots) const override;

 private:
  const KafkaTable table_;
};

class KafkaTableSink final : public TableSink {
 public:
  KafkaTableSink(const TableDefinition& table, Options& options) : table_(KafkaTable::Read(table, options)) {}

  SinkTraits Traits() const override;
  // Checks that the brokers answer, and that the topics exist or can be created.
  std::string Prepare(const TableWrite& write, const ConnectorContext& context) const override;
  std::unique_ptr<SinkWriter> OpenWriter(const TableWrite& write, const ConnectorContext& context,
                                         ConnectorState state) const override;
  std::string Settle(const ConnectorContext& context, const std::string& snapshot) const override;
  void PublishLeftovers(const ConnectorContext& context, ConnectorState state) const override;

 private:
  const KafkaTable table_;
};

}  // namespace millrace::connectors
