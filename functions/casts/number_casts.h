#pragma once

#include "core/data/column.h"

namespace millrace::functions {

// Between any two of BOOLEAN and the numeric types, and from an integer to an interval. A value that does not fit a
// decimal becomes NULL. Every other conversion is Java's.
ColumnPtr CastNumber(const ColumnPtr& values, const Type& from, const Type& to);

}  // namespace millrace::functions
