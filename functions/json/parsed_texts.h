#pragma once

#include <memory_resource>
#include <vector>

#include "core/data/column.h"
#include "functions/json/document.h"

namespace millrace::functions {

// The parsed texts of one column, for the calls that all search it. A query often takes ten fields from one payload.
class ParsedTexts {
 public:
  // Each call says once that it is there. Nothing is kept for a single one.
  void AddReader() { ++readers_; }

  // As JsonDocument::Parse, for a text that lies in the column.
  const JsonNode* Parse(const ColumnPtr& column, std::string_view text);

 private:
  static constexpr uint32_t kUnparsed = UINT32_MAX;
  static constexpr uint32_t kMalformed = UINT32_MAX - 1;

  size_t RowOf(std::string_view text);
  std::string_view Keep(std::string_view part, std::string_view text);

  JsonDocument document_;
  size_t readers_ = 0;
  ColumnPtr column_;
  size_t last_row_ = 0;
  std::vector<uint32_t> roots_;  // For each row, its place among the nodes.
  std::vector<JsonNode> nodes_;
  std::pmr::monotonic_buffer_resource unescaped_;
};

}  // namespace millrace::functions
