#pragma once

#include <string>

#include "core/change_batch.h"

// Values in PostgreSQL's text format.
namespace millrace::connectors::jdbc::postgres {

// The rows as COPY takes them.
void AppendCopyRows(const ChangeBatch& batch, std::span<const Field> fields, Buffer& out);
// For each column, the text of a text[] that holds its values.
std::vector<std::string> AsArrays(const ChangeBatch& batch, std::span<const Field> fields);

// Throws kData if the text is not a value of the column's type.
void AppendValue(std::string_view text, std::string_view name, Column& out);

}  // namespace millrace::connectors::jdbc::postgres
