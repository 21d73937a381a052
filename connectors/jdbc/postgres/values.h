#pragma once

#include <string>

#include "core/data/change_batch.h"
#include "core/time/time_zone.h"

// Values in PostgreSQL's text format, for a session in the given zone.
namespace millrace::connectors::jdbc::postgres {

// The rows as COPY takes them.
void AppendCopyRows(const ChangeBatch& batch, std::span<const Field> fields, const TimeZone& zone, Buffer& out);
// For each column, the text of a text[] that holds its values.
std::vector<std::string> AsArrays(const ChangeBatch& batch, std::span<const Field> fields, const TimeZone& zone);

// Throws kData if the text is not a value of the column's type.
void AppendValue(std::string_view text, std::string_view name, const TimeZone& zone, Column& out);

}  // namespace millrace::connectors::jdbc::postgres
