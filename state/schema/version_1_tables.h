#pragma once

#include <string>

#include "core/data/type.h"
#include "state/schema/table_comparison.h"

// Format version 1 described a table in words, and numbered it by their hash. None of these words may ever change.
namespace millrace {

// A type as version 1 wrote it, without what does not change its encoding.
std::string Version1Encoding(const Type& type);

// Gives tables of version 1 their numbers, and the roles and lineage of the wanted tables and columns of the same
// names. Their rows stay as they are. Does nothing to tables of a later version.
void UpgradeVersion1Tables(TableDescriptions& stored, const TableDescriptions& wanted);

}  // namespace millrace
