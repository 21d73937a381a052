#pragma once

#include <parquet/schema.h>

#include "connectors/formats/columnar/stored_column.h"

namespace millrace::connectors::columnar {

// A Parquet file stores only the leaves of its columns. With each value of a leaf go two levels: the definition level
// counts the optional and repeated fields above it that are present, and the repetition level says in which of the
// lists above it the value begins a new element. For an optional list of optional numbers:
//   row          NULL   []   [NULL,  7]
//   definition   0      1     2      3
//   repetition   0      0     0      1
struct Levels {
  int16_t present = 0;  // The least definition level at which the column is not NULL. A list's elements need one more.
  int16_t repetition = 0;  // The number of lists above the column. A list's further elements have one more.
  int first_leaf = 0;
};

// The columns of a file, with the older spellings of lists and maps understood.
class FileSchema {
 public:
  explicit FileSchema(const parquet::SchemaDescriptor& schema);

  const StoredColumn& root() const { return root_; }
  const Levels& LevelsOf(const StoredColumn& column) const { return levels_[column.id]; }

 private:
  StoredColumn ReadField(const parquet::schema::Node& node, Levels above, size_t depth);
  StoredColumn ReadValue(const parquet::schema::Node& node, Levels levels, size_t depth);
  uint32_t Add(Levels levels);

  std::vector<Levels> levels_;
  int leaves_ = 0;
  StoredColumn root_;
};

// The digits after the second that a TIME or a TIMESTAMP is counted in.
int DigitsOf(const parquet::LogicalType& type);

}  // namespace millrace::connectors::columnar
