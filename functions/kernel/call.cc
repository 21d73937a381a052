#include "functions/kernel/call.h"

#include <fmt/format.h>

#include "core/error.h"

namespace millrace::functions {

void ThrowBadValue(std::string message, std::string hint) {
  throw Error(Fault::kData, std::move(message), std::move(hint));
}

void CheckResultSize(uint64_t bytes, std::string_view function) {
  if (bytes > Type::kMaxLength) ThrowBadValue(fmt::format("the result of {} would be longer than 2 GiB", function));
}

ColumnPtr ConstantNull(const Type& type) {
  Column column(type);
  column.AppendNull();
  return Share(std::move(column));
}

ColumnPtr Expand(const ColumnPtr& column, size_t rows) {
  return column->size() == rows ? column : Gather(*column, std::vector<uint32_t>(rows, 0));
}

void AddArgumentNulls(const Call& call, Column& out) {
  for (const Operand& arg : call.args) {
    if (arg.column->size() == out.size()) {
      out.AddNullsOf(*arg.column);
    } else if (arg.column->IsNull(0)) {
      for (size_t row = 0; row < out.size(); ++row) out.SetNull(row);
    }
  }
}

}  // namespace millrace::functions
