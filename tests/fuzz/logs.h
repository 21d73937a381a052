#pragma once

#include <functional>
#include <string_view>

#include "connectors/table.h"
#include "core/data/change_batch.h"

namespace millrace {

// Decodes the messages of a database's log, each of which follows its length in two bytes. `format` is pgoutput or
// binlog.
ChangeBatch DecodeLog(std::string_view format, std::string_view input, std::span<const Field> columns);

}  // namespace millrace
