#pragma once

#include <memory>
#include <string>

#include "connectors/connector.h"
#include "jobmanager/job/savepoints.h"

// Reads one table of a checkpoint for a query.
namespace millrace::savepoints {

// The position at which the scan starts. It holds all of the manifest that the table needs, so the reader depends on
// nothing but the checkpoint's files. Throws if the checkpoint has no such table.
std::string StartOfStateScan(const SavedState& state, const std::string& table, const TableScan& scan);

std::unique_ptr<SourceReader> OpenStateReader(const std::string& table, const TableScan& scan,
                                              const ConnectorContext& context, ConnectorState position);

}  // namespace millrace::savepoints
