#include "functions/kernel/adapter.h"

namespace millrace::functions {

RowSet RowsToCompute(const Call& call, std::span<const Parameter> parameters) {
  RowSet rows = call.wanted;
  const Parameter* parameter = parameters.data();
  for (const Operand& arg : call.args) {
    if (!parameter->takes_null) rows.RemoveNulls(*arg.column);
    if (parameter->count == Parameter::Count::kOne) ++parameter;
  }
  return rows;
}

}  // namespace millrace::functions
