#pragma once

#include <string>

#include "connectors/connector.h"
#include "savepoints/flink/flink_savepoint.h"

namespace millrace::savepoints {

// The position at which the scan goes on where Flink's Kafka source has stopped. Throws NoMatch for any other source.
std::string PositionOfFlinkSource(const FlinkOperator& saved, const TableScan& scan);

}  // namespace millrace::savepoints
