#pragma once

#include "connectors/connector.h"
#include "connectors/datagen/datagen_table.h"

namespace millrace::connectors {

std::string Prepare(const DatagenTable& table, const TableScan& scan, const ConnectorContext& context);
std::unique_ptr<SourceReader> Open(const DatagenTable& table, const TableScan& scan, const ConnectorContext& context,
                                   ConnectorState state);

}  // namespace millrace::connectors
