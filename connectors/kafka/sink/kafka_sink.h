#pragma once

#include "connectors/connector.h"
#include "connectors/kafka/kafka_table.h"

namespace millrace::connectors {

// Checks that the brokers answer, and that the topics exist or can be created.
std::string Prepare(const KafkaTable& table, const TableWrite& write, const ConnectorContext& context);
std::unique_ptr<SinkWriter> Open(const KafkaTable& table, const TableWrite& write, const ConnectorContext& context,
                                 ConnectorState state);

}  // namespace millrace::connectors
