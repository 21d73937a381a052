#pragma once

#include "connectors/connector.h"

namespace millrace {

// For a job that ends with no last checkpoint, once its tasks have stopped. Takes a sink's state in the newest
// completed checkpoint, and publishes the output that only the job's own folder holds. Tries for as long as the lease
// is held.
void PublishLeftoverOutput(const TableWrite& write, const ConnectorContext& context, ConnectorState state);

}  // namespace millrace
