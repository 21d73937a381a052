#pragma once

#include "connectors/connector.h"
#include "connectors/program/program_table.h"

namespace millrace::connectors {

std::unique_ptr<SourceReader> Open(const ProgramTable& table, const TableScan& scan, const ConnectorContext& context,
                                   ConnectorState state);

}  // namespace millrace::connectors
