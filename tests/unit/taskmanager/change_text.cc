#include "tests/unit/taskmanager/change_text.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include "connectors/formats/cdc/event_marks.h"
#include "core/check.h"
#include "core/time/datetime.h"
#include "tests/unit/functions/sample_data.h"

namespace millrace {
namespace {

bool IsTimestamp(const Type& type) {
  return type.kind() == TypeKind::kTimestamp || type.kind() == TypeKind::kTimestampLtz;
}

RowKind ParseKind(std::string_view name) {
  constexpr RowKind kKinds[] = {RowKind::kInsert, RowKind::kUpdateBefore, RowKind::kUpdateAfter, RowKind::kDelete};
  const RowKind* kind = std::ranges::find(kKinds, name, ShortName);
  CHECK(kind != std::end(kKinds), "a change begins with +I, -U, +U or -D");
  return *kind;
}

ColumnPtr ParseColumn(const std::vector<std::vector<std::string>>& rows, size_t position, const Type& type) {
  std::vector<const char*> texts;
  for (const auto& row : rows) texts.push_back(row[position] == "null" ? nullptr : row[position].c_str());
  if (!IsTimestamp(type)) return ColumnOf(type, texts);
  Column times(type);
  for (const char* text : texts) AppendTimestamp(Timestamp::FromMillis(std::stoll(text)), times);
  return Share(std::move(times));
}

// A change whose values are all NULL truncates. No change has a position, or any other mark.
ColumnPtr ParseMark(const std::vector<std::vector<std::string>>& rows, const Field& mark) {
  Column marks(mark.type);
  for (const auto& row : rows) {
    if (mark.name.ends_with(connectors::cdc::kTruncateMark)) {
      marks.Append<uint8_t>(std::ranges::count(row, "null") == std::ssize(row));
    } else if (mark.name.ends_with(connectors::cdc::kPositionMark)) {
      marks.AppendBytes("");
    } else {
      marks.AppendNull();
    }
  }
  return Share(std::move(marks));
}

}  // namespace

ChangeBatch ParseChanges(std::string_view text, std::span<const Field> written, std::span<const Field> read) {
  ChangeBatch batch;
  std::vector<std::vector<std::string>> rows;
  for (const std::string_view padded : absl::StrSplit(text, ']', absl::SkipWhitespace())) {
    const std::string_view change = absl::StripAsciiWhitespace(padded);
    batch.kinds.push_back(ParseKind(change.substr(0, change.find('['))));
    rows.push_back(absl::StrSplit(change.substr(change.find('[') + 1), ", "));
    CHECK(rows.back().size() == written.size(), "a change must have a value for each column of its table");
  }
  batch.rows = rows.size();
  if (std::ranges::count(batch.kinds, RowKind::kInsert) == std::ssize(rows)) batch.kinds.clear();
  for (const Field& field : read) {
    if (connectors::cdc::IsMark(field.name)) {
      batch.columns.push_back(ParseMark(rows, field));
      continue;
    }
    const auto found = std::ranges::find(written, field.name, &Field::name);
    CHECK(found != written.end(), "the source reads " + field.name + ", which is no column of its table");
    batch.columns.push_back(ParseColumn(rows, found - written.begin(), field.type));
  }
  return batch;
}

std::vector<std::string> FormatRows(const ChangeBatch& batch, std::span<const Type> types) {
  std::vector<std::vector<std::string>> values(batch.rows);
  for (size_t column = 0; column < types.size(); ++column) {
    const ColumnPtr texts = Display(batch.columns[column], types[column], {});
    for (size_t row = 0; row < batch.rows; ++row) {
      if (texts->IsNull(row)) {
        values[row].emplace_back("null");
      } else if (IsTimestamp(types[column])) {
        values[row].push_back(std::to_string(GetTimestamp(*batch.columns[column], row).ToMillis()));
      } else {
        values[row].emplace_back(texts->GetBytes(row));
      }
    }
  }
  std::vector<std::string> rows;
  for (const auto& row : values) rows.push_back("[" + absl::StrJoin(row, ", ") + "]");
  return rows;
}

}  // namespace millrace
