#pragma once

#include "connectors/iceberg/spec/schema.h"
#include "functions/expr.h"

namespace millrace::connectors::iceberg {

// For each field of the schema, its value in terms of the declared columns, which are matched by name. Throws
// kEnvironment for a column that the table lacks or cannot hold exactly, and for a required field that has no column.
std::vector<ExprPtr> ValuesOfFields(const Schema& schema, std::span<const Field> columns);

}  // namespace millrace::connectors::iceberg
