#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/data/column.h"
#include "core/time/datetime.h"

// The columns that a file has, and how they are read into those of a table.
namespace millrace::connectors::columnar {

// A file whose columns are nested more deeply is refused, so that code may recurse over them.
inline constexpr size_t kDeepestNesting = 100;
void CheckNesting(size_t depth);

struct StoredColumn {
  // An ARRAY, a MAP or a ROW.
  static StoredColumn Nested(std::string name, uint32_t id, TypeKind kind, std::vector<StoredColumn> children);

  std::string name;
  uint32_t id = 0;  // The library's own number for it.
  // The SQL type that holds its values, if there is one. That of a ROW leaves out the fields that have none.
  std::optional<Type> type;
  std::vector<StoredColumn> children;
  std::optional<int32_t> field_id;  // Iceberg's number for it.
};

// A column of the table, or a part of one, with what the file has for it.
struct ColumnMatch {
  std::string name;  // For messages, such as "address.city".
  Type type;
  const StoredColumn* stored = nullptr;  // Null for a field that the file lacks, which is NULL.
  std::vector<ColumnMatch> children;     // One for each child of the type, unless the file has only NULLs.

  // Each appends a value of the stored type, and throws kData if the column cannot hold it.
  // A number is a boolean, an integer, an unscaled decimal, a date in days, or a time in milliseconds.
  void AppendNumber(Int128 value, Column& out) const;
  void AppendBytes(std::string_view value, Column& out) const;
  void AppendFloating(double value, Column& out) const;
  void AppendTime(Timestamp value, Column& out) const;
};

// Finds each field among those of a stored ROW, by its name, or else by that name in another letter case. Throws kData
// if what it finds cannot be read as the field's type.
std::vector<ColumnMatch> MatchFields(const StoredColumn& row, std::span<const Field> fields);

}  // namespace millrace::connectors::columnar
