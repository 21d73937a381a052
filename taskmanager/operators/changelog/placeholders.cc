#include "taskmanager/operators/changelog/placeholders.h"

#include <fmt/format.h>

#include <algorithm>

#include "connectors/formats/cdc/event_marks.h"
#include "core/data/row_encoding.h"
#include "core/error.h"

namespace millrace {
namespace {

using connectors::cdc::kPlaceholder;

// For an hstore, which is sent as JSON text.
constexpr std::string_view kObjectPlaceholder = R"({"__debezium_unavailable_value":"__debezium_unavailable_value"})";

// An array of numbers, or of other values of a fixed width, has one for each character.
bool SpellsPlaceholder(const Column& numbers, size_t first) {
  return VisitFixedWidth(numbers.layout(), [&]<typename T>(T) {
    const auto is_same = [](char character, T number) { return static_cast<T>(character) == number; };
    return std::equal(kPlaceholder.begin(), kPlaceholder.end(), numbers.values<T>() + first, is_same);
  });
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
  if (items.layout() < Layout::kBytes) return count == kPlaceholder.size() && SpellsPlaceholder(items, first);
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
