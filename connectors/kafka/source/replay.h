#pragma once

#include <string>

#include "connectors/connector.h"

// For a job that reads again what another job has read of Kafka, and must stop exactly where that one stands.
namespace millrace::connectors::kafka {

// Whether the table is an unbounded one of `kafka` or `upsert-kafka`. The rest requires that it is.
bool IsReplayable(const TableDefinition& table);

// Whether the position is one in any of the table's topics.
bool SharesTopic(const TableDefinition& table, ConnectorState position);

// The position from which the table rebuilds the state of a job that stands at `reached`: where that job began, unless
// the table's startup options have been edited. Throws if the topics no longer hold all that lies between.
std::string StartOfReplay(const TableDefinition& table, ConnectorState reached);

// The position `reached`, and for the table's topics that it does not have, their present ends.
std::string EndOfReplay(const TableDefinition& table, ConnectorState reached);

// Whether the position has come to the fence in every partition.
bool HasReached(ConnectorState position, const std::string& fence);

}  // namespace millrace::connectors::kafka
