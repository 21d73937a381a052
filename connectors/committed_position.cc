#include "connectors/committed_position.h"

#include "connectors/description.h"
#include "connectors/kafka/source/consumer.h"
#include "connectors/kafka/source/kafka_position.h"

namespace millrace {

void CommitPosition(const TableScan& scan, const ConnectorContext& context, ConnectorState state) {
  const connectors::Description description =
      connectors::DescribeTable(scan.table, connectors::Role::kSource, &context.lease);
  const auto* table = std::get_if<connectors::KafkaTable>(&description.connector);
  if (table == nullptr || !connectors::kafka::CommitsOffsets(*table)) return;
  // The consumer waits for the answer as it closes.
  connectors::kafka::Consumer(*table, context.memory_bytes).Commit(connectors::kafka::LoadSplits(state));
}

}  // namespace millrace
