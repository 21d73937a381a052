#pragma once

#include "connectors/connector.h"
#include "connectors/filesystem/file_table.h"

namespace millrace::connectors {

// Checks that the folder can be written to, and makes it and the sink's mark.
std::string Prepare(const FileTable& table, const TableWrite& write, const ConnectorContext& context);
// Turns a snapshot of a checkpoint that has been committed into one of a savepoint.
std::string SettleFiles(const std::string& snapshot);
std::unique_ptr<SinkWriter> Open(const FileTable& table, const TableWrite& write, const ConnectorContext& context,
                                 ConnectorState state);

}  // namespace millrace::connectors
