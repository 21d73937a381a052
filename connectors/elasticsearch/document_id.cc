#include "connectors/elasticsearch/document_id.h"

#include <fmt/format.h>

#include "core/error.h"
#include "core/time/datetime.h"
#include "functions/casts/to_text.h"

namespace millrace::connectors::elasticsearch {
namespace {

// Java's LocalTime leaves out seconds that are zero, and writes a fraction in groups of three digits.
void AppendLocalTime(Timestamp time, Buffer& out) {
  const int32_t second = time.second_of_day();
  out.Append(fmt::format("{:02}:{:02}", second / 3600, second / 60 % 60));
  if (second % 60 == 0 && time.nanos == 0) return;
  std::string rest = fmt::format(":{:02}.{:09}", second % 60, time.nanos);
  while (rest.ends_with("000")) rest.resize(rest.size() - 3);
  if (rest.ends_with('.')) rest.pop_back();
  out.Append(rest);
}

// Java's Duration gives each part its own sign, as in PT-1H-0.5S.
void AppendJavaDuration(int64_t millis, Buffer& out) {
  const int64_t hours = millis / 3'600'000;
  const int64_t minutes = millis / 60'000 % 60;
  const int64_t rest = millis % 60'000;
  out.Append("PT");
  if (hours != 0) out.Append(fmt::format("{}H", hours));
  if (minutes != 0) out.Append(fmt::format("{}M", minutes));
  if (rest != 0 || millis == 0) out.Append(fmt::format("{}S", static_cast<double>(rest) / 1000));
}

void AppendAsJavaDoes(const Column& column, size_t row, const Type& type, Buffer& out) {
  if (column.IsNull(row)) return out.Append("null");
  if (type.IsTimestamp()) {
    const Timestamp value = GetTimestamp(column, row);
    FormatDate(value.days(), out);
    out.Append('T');
    AppendLocalTime(value, out);
  } else if (type.kind() == TypeKind::kTime) {
    AppendLocalTime(Timestamp::FromMillis(column.Get<int32_t>(row)), out);
  } else if (type.kind() == TypeKind::kIntervalYearMonth) {
    const int32_t months = column.Get<int32_t>(row);
    out.Append(months == 0 ? "P0D" : fmt::format("P{}M", months));
  } else if (type.kind() == TypeKind::kIntervalDayTime) {
    AppendJavaDuration(column.Get<int64_t>(row), out);
  } else {
    functions::AppendScalarText(column, row, type, {}, out);
  }
}

}  // namespace

DocumentIds::DocumentIds(const TableDefinition& table, std::string delimiter)
    : key_(table.primary_key), delimiter_(std::move(delimiter)) {
  for (const uint32_t position : key_) {
    const Field& column = table.columns[position];
    if (column.type.IsNested() || column.type.IsBinary()) {
      throw Error(Fault::kQuery,
                  fmt::format("column {} of type {} cannot be a part of a document's id", QuoteIdentifier(column.name),
                              column.type.ToString()),
                  "make the primary key of strings, numbers, booleans, dates or times");
    }
    types_.push_back(column.type);
  }
}

std::string DocumentIds::IdOf(const ChangeBatch& batch, size_t row) const {
  Buffer id;
  for (size_t i = 0; i < key_.size(); ++i) {
    if (i > 0) id.Append(delimiter_);
    AppendAsJavaDoes(*batch.columns[key_[i]], row, types_[i], id);
  }
  return std::string(id.view());
}

}  // namespace millrace::connectors::elasticsearch
