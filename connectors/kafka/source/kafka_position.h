#pragma once

#include <string>
#include <vector>

#include "connectors/kafka/source/offsets.h"
#include "connectors/source_position.h"

// The stored position of a Kafka source, and how it fits an edited table.
namespace millrace::pb {
class ConnectorSnapshot;
}

namespace millrace::connectors {

// Why the table can use nothing of the snapshot. Empty if it can.
std::string Misfit(const KafkaTable& table, const TableScan& scan, const pb::ConnectorSnapshot& snapshot);

namespace kafka {

std::string StoreSplits(const KafkaTable& table, const std::vector<Split>& splits);
// In the order of their partitions.
std::vector<Split> LoadSplits(ConnectorState state);

// FitPosition, topic by topic, for snapshots that have no Misfit.
PositionFit FitTopics(const KafkaTable& table, std::vector<std::string>& snapshots);

}  // namespace kafka
}  // namespace millrace::connectors
