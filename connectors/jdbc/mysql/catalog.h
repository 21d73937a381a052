#pragma once

#include "connectors/jdbc/mysql/connection.h"
#include "connectors/jdbc/mysql/values.h"

namespace millrace::connectors::jdbc::mysql {

struct StoredColumn {
  // What selects its values in the form that AppendValue takes.
  std::string Selected() const;
  // Whether the server compares its values in the order in which it sorts them, and their text is exact.
  bool IsComparable() const;
  // A value in that form, as SQL that compares as the column does. Requires IsComparable.
  std::string Literal(const Connection& connection, std::string_view text) const;

  std::string name;
  std::string type;  // As the server spells it: "decimal(5,2) unsigned".
  std::string collation;
  StoredType stored;
  bool is_nullable = true;
};

// A table or a view, as SHOW describes it. Every server of the protocol answers that.
class StoredTable {
 public:
  // The database may be empty, for that of the connection. Gives nothing if there is no such table.
  static std::optional<StoredTable> Find(Connection& connection, const std::string& database, const std::string& name);

  const std::string& quoted() const { return quoted_; }
  const std::string& description() const { return description_; }
  const std::vector<StoredColumn>& columns() const { return columns_; }
  // The columns of each unique key, by its name. That of the primary key is PRIMARY.
  const std::map<std::string, std::vector<std::string>>& unique_keys() const { return unique_keys_; }
  std::vector<std::string> PrimaryKey() const;

  // Matches the name in any letter case. Both throw kEnvironment.
  const StoredColumn& Column(const std::string& name) const;
  // Also checks that its values can be read as the field's, or written from them.
  const StoredColumn& Match(const Field& field, Role role) const;

 private:
  std::string quoted_;
  std::string description_;
  std::vector<StoredColumn> columns_;
  std::map<std::string, std::vector<std::string>> unique_keys_;
};

}  // namespace millrace::connectors::jdbc::mysql
