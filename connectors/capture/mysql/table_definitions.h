#pragma once

#include <map>

#include "connectors/capture/changes.h"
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

  struct Statement {
    std::string_view database;
    std::string_view sql;     // In UTF-8.
    bool has_escapes = true;  // Whether a backslash begins one.
    int64_t millis = 0;
  };

  TableDefinitions(const Selection& selection, const pb::LogPlace& place);

  // Null if it is not known.
  const Columns* Find(const Name& table) const;
  // Returns the tables that the statement has emptied. Throws kData if it has changed rows of a table in a way that the
  // binlog does not spell out.
  std::vector<Name> Apply(const Statement& statement);

  void Store(pb::LogPlace& place) const;

 private:
  bool IsSelected(const Name& table) const { return options_.Matches(table.first, table.second); }
  std::string Folded(std::string_view name) const { return folds_names_ ? Lowercase(name) : std::string(name); }
  Name TakeName(TokenWalk& in) const;

  void Create(TokenWalk in);
  void Alter(TokenWalk in, int64_t millis);
  void Rename(TokenWalk in);
  std::vector<Name> Drop(TokenWalk in);
  void CheckChangeOfRows(TokenWalk in) const;
  void CheckCascades(const Name& table, const TokenWalk& in) const;

  const Selection& selection_;
  const CaptureTable& options_;
  const bool folds_names_;
  std::map<Name, Columns> tables_;
  std::map<Name, int64_t> described_millis_;  // As in pb::LogPlace::Table.
  std::string database_;                      // The default of the statement at hand.
};

// InnoDB changes the rows that a foreign key cascades to, and the binlog says nothing of them.
bool HasCascade(const TokenWalk& statement);
Error CascadeError(std::string_view table);

}  // namespace millrace::connectors::capture::mysql
