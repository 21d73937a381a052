#include "functions/display.h"

#include "core/error.h"
#include "functions/casts/to_text.h"

namespace millrace {

ColumnPtr Display(const ColumnPtr& values, const Type& type, const TimeZone& zone) {
  return type.IsString() ? values : functions::ToText(*values, type, functions::TextStyle::Tableau(zone));
}

std::string DisplayRow(const ChangeBatch& rows, size_t row) {
  constexpr size_t kMostBytes = 300;
  std::string text;
  for (const ColumnPtr& column : rows.Slice(row, row + 1).columns) {
    const ColumnPtr shown = Display(column, column->type(), TimeZone());
    text.append(text.empty() ? "" : ", ").append(shown->IsNull(0) ? "NULL" : shown->GetBytes(0).substr(0, kMostBytes));
  }
  return "(" + Sample(text, kMostBytes) + ")";
}

}  // namespace millrace
