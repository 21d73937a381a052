#pragma once

#include <optional>

#include "core/data/batch_size.h"
#include "functions/evaluator.h"
#include "taskmanager/operators/stored_rows.h"

namespace millrace {

// Gathers pairs of a left and a right row in the value encoding, and tests a join's condition on them as columns.
class RowPairs {
 public:
  // The condition may be absent.
  RowPairs(const OperatorContext& context, const ExprPtr& condition);

  void Add(std::string_view left, std::string_view right) {
    rows_.Add(left, right);
    bytes_ += left.size() + right.size();
  }
  bool IsFull() const { return rows_.size() >= kBatchRows || bytes_ >= kBatchBytes; }

  struct Tested {
    ChangeBatch all;
    std::vector<uint32_t> passed;
  };
  // Also forgets the pairs.
  Tested Test();

 private:
  std::vector<Type> types_;
  std::optional<Evaluator> condition_;
  EncodedRows rows_;
  size_t bytes_ = 0;
};

// A row of NULLs, in the value encoding.
std::string EncodeNulls(std::span<const Type> types);

}  // namespace millrace
