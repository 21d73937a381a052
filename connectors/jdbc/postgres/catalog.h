#pragma once

#include "connectors/jdbc/postgres/connection.h"

namespace millrace::connectors::jdbc::postgres {

// Names and types are as the server quotes them, with their schemas, so they can stand in a statement.
struct StoredColumn {
  std::string name;
  std::string quoted;
  std::string type;        // Below any domain and without a length, because a cast to either would cut a value short.
  std::string exact_type;  // The type with its length or precision, to which a stored value is rounded.
  std::string value_type;  // The base type of its values or elements, below any domain.
  char category = 0;       // pg_type.typcategory of the value type.
  bool is_array = false;
  std::string type_schema;    // The schema that holds the value type.
  std::string collation;      // Empty unless it takes different texts for equal.
  std::string own_collation;  // Empty if its type has none.
  bool is_nullable = true;
  bool is_generated = false;
};

// A table or a view, as the server's catalog describes it.
class StoredTable {
 public:
  // As with Flink, the name is written as in SQL, and may have a schema. Throws kEnvironment if there is no such table.
  StoredTable(Connection& connection, const std::string& name);

  static bool Exists(Connection& connection, const std::string& name);

  const std::string& oid() const { return oid_; }
  const std::vector<StoredColumn>& columns() const { return columns_; }
  const std::string& quoted() const { return quoted_; }
  bool takes_copy() const { return takes_copy_; }
  const std::string& description() const { return description_; }
  const std::vector<StoredColumn>& primary_key() const { return primary_key_; }

  // The column with that very name, or else with the name in lower case. Both throw kEnvironment.
  const StoredColumn& Find(const std::string& name) const;
  // Also checks that its values can be read as the field's, or written from them.
  const StoredColumn& Match(const Field& field, Role role) const;

 private:
  std::string oid_;
  std::string quoted_;
  std::string description_;
  bool takes_copy_ = false;
  std::vector<StoredColumn> columns_;
  std::vector<StoredColumn> primary_key_;
};

}  // namespace millrace::connectors::jdbc::postgres
