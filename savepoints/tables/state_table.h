#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "savepoints/tables/open_state.h"

// An operator's state as tables with named, typed columns. docs/state.md describes them for users.
namespace millrace::savepoints {

// The key that a query asks for, in the key encoding. Nothing stands for all keys.
using WantedKey = std::optional<std::string>;

struct StateTable {
  std::string suffix;  // Follows the operator's name. Empty for its main table.
  std::vector<Field> fields;

  // The columns by which the operator's input is hashed. Absent if the table cannot be looked up by key.
  std::optional<std::vector<uint32_t>> key;

  // Emits the rows of the open key groups. It may give more than the wanted key's. Null if it can only be written.
  std::function<void(OpenState&, const WantedKey&, Output&)> read;

  bool is_writable = false;
};

// Changes one operator's state. Rows that are written for a key replace all that their table has for that key, so an
// edit makes three passes over its rows: Erase, Write and Settle. The state of a new operator needs only Write.
// `table` is a position in OperatorTables::tables. Write takes the tables from the last to the first.
class StateWriter {
 public:
  virtual ~StateWriter() = default;

  virtual void Erase(size_t table, const ChangeBatch& rows) = 0;
  virtual void FinishErasing() {}

  // Throws kData for a row that the operator could not hold.
  virtual void Write(size_t table, const ChangeBatch& rows) = 0;

  // Brings what follows from the rows up to date, and checks that the tables agree.
  virtual void Settle(size_t /*table*/, const ChangeBatch& /*rows*/) {}

  // Precedes the snapshot.
  virtual void Finish() {}
};

struct OperatorTables {
  std::string kind;  // Begins the names of the tables, such as "join".
  std::vector<StateTable> tables;
  std::function<std::unique_ptr<StateWriter>(OpenState&)> open_writer;  // Null if no table is writable.
};

// Requires an operator that has a layout. What it returns refers to no part of that.
OperatorTables TablesOf(const pb::SavedOperator& saved);

// One table of a checkpoint, under the name that a query gives it, such as "join_2_left".
struct NamedTable {
  std::string name;
  std::string operator_name;  // Such as "join_2".
  const pb::SavedOperator* owner = nullptr;
  size_t position = 0;  // Among the owner's tables.
  StateTable table;
};

// In the order of the job's operators. Throws if the manifest is of a release that did not describe their layouts.
std::vector<NamedTable> ListStateTables(const pb::Manifest& manifest);

}  // namespace millrace::savepoints
