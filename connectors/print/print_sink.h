#pragma once

#include "connectors/connector.h"
#include "connectors/print/print_table.h"

namespace millrace::connectors {

std::unique_ptr<SinkWriter> Open(const PrintTable& table, const TableWrite& write, const ConnectorContext& context,
                                 ConnectorState state);
std::unique_ptr<SinkWriter> Open(const BlackholeTable& table, const TableWrite& write, const ConnectorContext& context,
                                 ConnectorState state);

}  // namespace millrace::connectors
