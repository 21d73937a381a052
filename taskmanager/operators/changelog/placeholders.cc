#include "taskmanager/operators/changelog/placeholders.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/data/row_encoding.h"
#include "core/error.h"

namespace millrace {
namespace {

constexpr std::string_view kPlaceholder = "__debezium_unavailable_value";
// For an hstore, which is sent as JSON text.
constexpr std::string_view kObjectPlaceholder = R"({"__debezium_unavailable_value":"__debezium_unavailable_value"})";

// An array of numbers has one for each character.
bool SpellsPlaceholder(const Column& numbers, size_t first) {
  for (size_t i = 0; i < kPlaceholder.size(); ++i) {
    const bool is_wide = numbers.layout() == Layout::kInt64;
    if ((is_wide ? numbers.Get<int64_t>(first + i) : numbers.Get<int32_t>(first + i)) != kPlaceholder[i]) return false;
  }
  return true;
}

bool IsPlaceholder(const Column& column, size_t row) {
  if (column.layout() == Layout::kBytes) {
    const std::string_view value = column.GetBytes(row);
    return value == kPlaceholder || value == kObjectPlaceholder;
  }
  if (column.layout() != Layout::kList) return false;
  const Column& items = column.child(0);
  const uint32_t first = column.offsets()[row];
  const uint32_t count = column.offsets()[row + 1] - first;
  if (items.layout() == Layout::kInt32 || items.layout() == Layout::kInt64) {
    return count == kPlaceholder.size() && SpellsPlaceholder(items, first);
  }
  return count == 1 && IsPlaceholder(items, first);
}

}  // namespace

bool Placeholders::AreIn(size_t row) const {
  return std::ranges::any_of(columns_, [&](const ColumnPtr& column) { return IsPlaceholder(*column, row); });
}

std::string Placeholders::Fill(size_t row, std::optional<std::string_view> earlier) const {
  ByteReader in(earlier.value_or(""));
  Buffer filled;
  for (size_t i = 0; i < columns_.size(); ++i) {
    Column old_value(fields_[i].type);
    if (earlier) DecodeValue(in, old_value);
    if (!IsPlaceholder(*columns_[i], row)) {
      EncodeValue(*columns_[i], row, filled);
    } else if (earlier && !IsPlaceholder(old_value, 0)) {
      EncodeValue(old_value, 0, filled);
    } else {
      throw Error(Fault::kData,
                  fmt::format("a change event leaves out the value of column {}, and the job has no earlier row of "
                              "its key to take it from",
                              QuoteIdentifier(fields_[i].name)),
                  "read the table from its snapshot on and without a TTL, or make the database log whole rows: in "
                  "PostgreSQL, ALTER TABLE ... REPLICA IDENTITY FULL");
    }
  }
  return std::string(filled.view());
}

}  // namespace millrace
