#pragma once

#include "core/data/column.h"

namespace millrace::connectors {

// Finishes a map with string keys whose entries have been appended. Of two equal keys, the last gives the value.
void FinishMap(Column& maps);

// The position among the entries of the map in `row` that has this key, or kNoRow.
uint32_t FindMapKey(const Column& maps, size_t row, std::string_view key);

}  // namespace millrace::connectors
