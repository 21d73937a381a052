#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/data/buffer.h"

namespace millrace::connectors::jdbc {

// The answer to a statement, with each value in the database's text.
class TextRows {
 public:
  explicit TextRows(size_t columns = 0) : columns_(columns) {}

  size_t columns() const { return columns_; }
  size_t rows() const { return columns_ == 0 ? 0 : cells_.size() / columns_; }
  size_t bytes() const { return text_.size(); }
  bool IsNull(size_t row, size_t column) const { return cells_[row * columns_ + column].is_null; }
  // Empty for NULL.
  std::string_view Text(size_t row, size_t column) const {
    const Cell& cell = cells_[row * columns_ + column];
    return {text_.data() + cell.begin, cell.size};
  }
  std::vector<std::string> FirstColumn() const {
    std::vector<std::string> texts;
    for (size_t row = 0; row < rows(); ++row) texts.emplace_back(Text(row, 0));
    return texts;
  }

  // Cells are added row by row.
  void Add(std::string_view text) {
    cells_.push_back({text_.size(), static_cast<uint32_t>(text.size()), false});
    text_.Append(text);
  }
  void AddNull() { cells_.push_back({text_.size(), 0, true}); }

  uint64_t changed_rows = 0;  // By an INSERT, an UPDATE or a DELETE.

 private:
  struct Cell {
    size_t begin;
    uint32_t size;
    bool is_null;
  };

  size_t columns_;
  std::vector<Cell> cells_;
  Buffer text_;
};

// A connection of any dialect. A call throws kTransient if the connection is lost, and it must then be replaced.
class Session {
 public:
  virtual ~Session() = default;

  // Outside a transaction, the statement is one of its own.
  virtual TextRows Query(const std::string& sql) = 0;
  // The text between quotes, as a string or as a name.
  virtual std::string Literal(std::string_view text) const = 0;
  virtual std::string Identifier(std::string_view name) const = 0;
};

}  // namespace millrace::connectors::jdbc
