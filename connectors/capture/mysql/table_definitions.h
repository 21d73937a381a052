#pragma once

#include <map>

#include "connectors/capture/capture.pb.h"
#include "connectors/capture/capture_table.h"
#include "connectors/capture/mysql/statement_tokens.h"

namespace millrace::connectors::capture::mysql {

using ColumnDefinition = pb::LogPlace::Table::Column;

// Takes what follows a column's name in a statement, or its type as SHOW COLUMNS has it.
ColumnDefinition DefineColumn(std::string name, TokenWalk definition);

// The columns of the selected tables at a place in the binlog. By default the binlog does not name the columns of its
// rows, so the statements in it are followed.
class TableDefinitions {
 public:
  using Name = std::pair<std::string, std::string>;  // The database and the table.
  using Columns = std::vector<ColumnDefinition>;

  TableDefinitions(const CaptureTable& options, const pb::LogPlace& place);

  // Null if it is not known.
  const Columns* Find(const Name& table) const;
  // Returns the tables that the statement has emptied. Throws kData if it has changed rows of a table in a way that the
  // binlog does not spell out.
  std::vector<Name> Apply(std::string_view database, std::string_view sql);

  void Store(pb::LogPlace& place) const;

 private:
  bool IsSelected(const Name& table) const { return options_.Matches(table.first, table.second); }
  std::string Folded(std::string_view name) const { return folds_names_ ? Lowercase(name) : std::string(name); }
  Name TakeName(TokenWalk& in) const;

  void Create(TokenWalk in);
  void Alter(TokenWalk in);
  void Rename(TokenWalk in);
  std::vector<Name> Drop(TokenWalk in);
  void CheckChangeOfRows(TokenWalk in) const;
  void CheckCascades(const Name& table, const TokenWalk& in) const;

  const CaptureTable& options_;
  const bool folds_names_;
  std::map<Name, Columns> tables_;
  std::string database_;  // The default of the statement at hand.
};

// InnoDB changes the rows that a foreign key cascades to, and the binlog says nothing of them.
bool HasCascade(const TokenWalk& statement);
Error CascadeError(std::string_view table);

}  // namespace millrace::connectors::capture::mysql
