#pragma once

#include <functional>
#include <span>
#include <string>

#include "core/time/time_zone.h"
#include "functions/expr.h"

namespace millrace::connectors::jdbc {

// What a database can be asked about one of the scan's columns.
struct FilterColumn {
  std::string quoted;
  bool keeps_nulls = true;  // Whether a value is read as NULL only if it is NULL there.
  // The SQL for a constant of the column's declared kind. Null if the database compares such values otherwise.
  std::function<std::string(const Column& value)> literal;
};

// The conditions of a WHERE, each after an AND, that pass at least the rows which the filters pass. The job applies the
// filters again, so a part that the database might judge otherwise is left out or widened:
//   n < 5 AND f(n)           n < 5
//   name = 'a'               name = 'a', which may also find 'A'
//   name < 'a'               nothing, since collations differ
//   price <= 1.5             price <= 1.6, since 1.54 is read as 1.5 in a DECIMAL(9, 1)
std::string PushedConditions(std::span<const ExprPtr> filters, std::span<const FilterColumn> columns,
                             const TimeZone& zone);

}  // namespace millrace::connectors::jdbc
