#pragma once

#include "core/data/column.h"
#include "include/millrace/abi.h"

// In the module `arrow`, for ImportColumn of arrow_bridge.h.
extern "C" void MillraceImportColumn(const ArrowArray& array, millrace::Column& out);
