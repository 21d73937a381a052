#pragma once

#include "connectors/connector.h"
#include "connectors/filesystem/file_table.h"

namespace millrace::connectors {

// Reads the files that the source's coordinator hands it, one after the other.
std::unique_ptr<SourceReader> Open(const FileTable& table, const TableScan& scan, const ConnectorContext& context,
                                   ConnectorState state);

}  // namespace millrace::connectors
