#pragma once

#include <string>

#include "connectors/connector.h"
#include "connectors/formats/codec.h"
#include "core/data/row_encoding.h"

namespace millrace::connectors {

inline Format FormatOf(std::vector<Field> columns, const OptionMap& values) {
  Options options(values, Role::kSource);
  return ReadFormat(options, "format", std::move(columns));
}

// Equal for two batches exactly if their rows are.
inline std::string Encoded(const ChangeBatch& batch) {
  Buffer out;
  out.AppendVarint(batch.rows);
  for (size_t row = 0; row < batch.rows; ++row) {
    for (const ColumnPtr& column : batch.columns) EncodeValue(*column, row, out);
  }
  return std::string(out.view());
}

inline ChangeBatch Numbers(int32_t begin, int32_t end) {
  std::vector<Column> columns = MakeColumns(std::vector{Type::Int()});
  for (int32_t number = begin; number < end; ++number) columns[0].Append<int32_t>(number);
  return TakeBatch(columns, end - begin);
}

inline std::string ErrorOf(const std::function<void()>& work) try {
  work();
  return "no error";
} catch (const Error& error) {
  return Describe(error);
}

}  // namespace millrace::connectors
