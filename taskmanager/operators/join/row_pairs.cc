#include "taskmanager/operators/join/row_pairs.h"

#include <numeric>

namespace millrace {

RowPairs::RowPairs(const OperatorContext& context, const ExprPtr& condition) : types_(context.inputs[0]) {
  types_.insert(types_.end(), context.inputs[1].begin(), context.inputs[1].end());
  if (condition) condition_.emplace(std::span(&condition, 1), context.eval);
}

RowPairs::Tested RowPairs::Test() {
  Tested tested{{DecodeValues(rows_, types_), rows_.size()}};
  if (condition_ && rows_.size() > 0) {
    tested.passed = TrueRows(*condition_->Evaluate(tested.all)[0]);
  } else {
    tested.passed.resize(rows_.size());
    std::iota(tested.passed.begin(), tested.passed.end(), 0);
  }
  rows_.Clear();
  bytes_ = 0;
  return tested;
}

std::string EncodeNulls(std::span<const Type> types) {
  Buffer bytes;
  for (Column& column : MakeColumns(types)) {
    column.AppendNull();
    EncodeValue(column, 0, bytes);
  }
  return std::string(bytes.view());
}

}  // namespace millrace
