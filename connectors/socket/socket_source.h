#pragma once

#include "connectors/connector.h"
#include "connectors/socket/socket_table.h"

namespace millrace::connectors {

// Connects, and reads until the other side closes the connection. There is no Prepare, because a server such as
// `nc -l` takes only one connection.
std::unique_ptr<SourceReader> Open(const SocketTable& table, const TableScan& scan, const ConnectorContext& context,
                                   ConnectorState state);

}  // namespace millrace::connectors
