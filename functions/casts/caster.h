#pragma once

#include <string_view>
#include <vector>

#include "core/data/column.h"
#include "core/time/time_zone.h"

namespace millrace::functions {

bool CanCast(const Type& from, const Type& to);

// A string that could not be read as its target type.
struct CastFailure {
  uint32_t row;
  std::string_view text;  // In the column that was cast.
  const Type* type;       // The target, or a part of it.
};

struct CastResult {
  ColumnPtr values;  // NULL where the cast failed.
  std::vector<CastFailure> failures;
};

// Requires CanCast. Returns the column itself if no value changes.
CastResult CastColumn(const ColumnPtr& values, const Type& from, const Type& to, const TimeZone& zone);

}  // namespace millrace::functions
