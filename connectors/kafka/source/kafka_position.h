#pragma once

#include <string>
#include <vector>

#include "connectors/connector.h"
#include "connectors/kafka/source/offsets.h"

// The stored position of a Kafka source.
namespace millrace::connectors::kafka {

std::string StoreSplits(const KafkaTable& table, const std::vector<Split>& splits);
// In the order of their partitions.
std::vector<Split> LoadSplits(ConnectorState state);

}  // namespace millrace::connectors::kafka
