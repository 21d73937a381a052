#pragma once

#include "connectors/table.h"
#include "proto/operators/table_io.pb.h"

namespace millrace {

pb::SourceSpec ToProto(const TableScan& scan);
TableScan FromProto(const pb::SourceSpec& spec);

pb::SinkSpec ToProto(const TableWrite& write);
TableWrite FromProto(const pb::SinkSpec& spec);

}  // namespace millrace
