#pragma once

#include "state/database.h"
#include "state/schema/table_spec.h"

namespace millrace {

// Moves every row of a restored table to its new layout. Requires that the two have different ids, so that rows can be
// moved while they are read. Throws if there is an obstacle.
void MigrateTable(Database& database, KeyGroupRange range, const pb::TableDescription& stored, const TableSpec& wanted);
void DeleteTable(Database& database, KeyGroupRange range, const pb::TableDescription& stored);

}  // namespace millrace
