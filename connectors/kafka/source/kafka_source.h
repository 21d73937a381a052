#pragma once

#include "connectors/connector.h"
#include "connectors/kafka/kafka_table.h"

namespace millrace::connectors {

// Fixes the offsets at which reading starts and stops.
std::string Prepare(const KafkaTable& table, const TableScan& scan, const ConnectorContext& context);
std::unique_ptr<SourceReader> Open(const KafkaTable& table, const TableScan& scan, const ConnectorContext& context,
                                   ConnectorState state);

}  // namespace millrace::connectors
