#pragma once

#include "connectors/connector.h"
#include "connectors/filesystem/file_table.h"

namespace millrace::connectors {

// Fixes the list of files, so that a job does not read what it writes to the same table.
std::string Prepare(const FileTable& table, const TableScan& scan, const ConnectorContext& context);
std::unique_ptr<SourceReader> Open(const FileTable& table, const TableScan& scan, const ConnectorContext& context,
                                   ConnectorState state);

}  // namespace millrace::connectors
