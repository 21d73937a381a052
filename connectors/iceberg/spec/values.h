#pragma once

#include <optional>
#include <string>

#include "core/data/column.h"

// Iceberg's binary form of a single value, which bounds and partitions have. A column has the SQL type of its field.
namespace millrace::connectors::iceberg {

// Requires a value that is neither NULL nor nested.
void AppendValueBytes(const Column& column, size_t row, Buffer& out);
// Also takes the bytes of a type that the column's was promoted from. Returns false if they are of no such value.
bool ParseValueBytes(std::string_view bytes, Column& out);

// An int or a long.
std::optional<int64_t> IntegerIn(std::string_view bytes);
// A decimal is in two's complement, with the most significant byte first, in the fewest bytes.
void AppendDecimalBytes(Int128 value, Buffer& out);
std::optional<Int128> DecimalIn(std::string_view bytes);

// Compares two values of a primitive type other than a float.
bool IsLess(std::string_view left, std::string_view right, const Type& type);

}  // namespace millrace::connectors::iceberg
