#pragma once

#include "connectors/kafka/sink/delivery.h"
#include "connectors/kafka/sink/producer.h"

namespace millrace::connectors::kafka {

// Throws unless the brokers grant transactions to ids with the table's prefix.
void CheckTransactions(const KafkaTable& table, const ConnectorContext& context);

// Publishes this subtask's share of the logs that a checkpoint holds. No new checkpoint can complete before every
// subtask has done so, which keeps old records ahead of new ones whatever the parallelism was.
void DrainLogs(const KafkaTable& table, const ConnectorContext& context, ConnectorState state);

// Waits while the running job publishes what a snapshot holds.
void AwaitPublication(const KafkaTable& table, const ConnectorContext& context, const std::string& snapshot);

// Appends records to a new log, and has a thread publish them once a checkpoint holds them.
std::unique_ptr<Delivery> DeliverExactlyOnce(const KafkaTable& table, const ConnectorContext& context);

}  // namespace millrace::connectors::kafka
