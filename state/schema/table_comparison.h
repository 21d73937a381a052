#pragma once

#include <string>
#include <vector>

#include "proto/convert.h"
#include "proto/state.pb.h"
#include "state/schema/table_spec.h"

// Compares a table that a checkpoint holds with the one that a job, perhaps an edited one, wants.
namespace millrace {

using TableDescriptions = Repeated<pb::TableDescription>;

// Whether values of the two columns have the same bytes. Nullability, lengths and the names of fields do not count.
bool HaveSameEncoding(const pb::StateColumn& left, const pb::StateColumn& right);

// Whether the two are one table, though perhaps with other columns.
bool IsSameTable(const pb::TableDescription& stored, const pb::TableDescription& wanted);

// For each wanted table, the position of the stored one that is the same.
inline constexpr int kNoTable = -1;
std::vector<int> PairTables(const TableDescriptions& stored, const TableDescriptions& wanted);

// Takes each stored table or column that the job does not have for the one of the same name that it has instead, by
// giving it that one's lineage. Returns the names of the columns that it has changed.
std::vector<std::string> MatchByName(TableDescriptions& stored, const TableDescriptions& wanted);

struct TableChange {
  std::string obstacle;  // Why the stored rows cannot be kept. If there is none, the rest applies.
  ColumnMap map;
  std::vector<std::string> kept;
  std::vector<std::string> added;  // The names of new columns, except for optional ones.
  std::vector<std::string> dropped;
};

// Requires IsSameTable.
TableChange CompareTables(const pb::TableDescription& stored, const pb::TableDescription& wanted);

}  // namespace millrace
