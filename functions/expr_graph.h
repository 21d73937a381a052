#pragma once

#include <any>
#include <memory>
#include <span>
#include <vector>

#include "functions/expr.h"
#include "functions/kernel/call.h"

namespace millrace::functions {

// Expressions made ready to run: equal parts are one node, and each call has its kernel.
class ExprGraph {
 public:
  struct Node {
    // The last four compute an argument only for the rows that reach it.
    enum class Form : uint8_t { kColumn, kLiteral, kField, kKernel, kAnd, kOr, kCase, kCoalesce };

    ExprPtr expr;
    Form form = Form::kKernel;
    std::vector<Node*> args;
    Kernel kernel = nullptr;
    bool varies = false;         // Constant arguments do not make it constant.
    bool unconditional = false;  // Some expression needs it for every row.

    std::vector<std::shared_ptr<void>> state;  // The kernel's.
    std::any state_of_readers;                 // What the calls share that have this node as their first argument.
    ColumnPtr value;                           // The evaluator's.
  };

  explicit ExprGraph(std::span<const ExprPtr> exprs);

  std::span<Node* const> roots() const { return roots_; }

 private:
  class Builder;

  std::vector<std::unique_ptr<Node>> nodes_;
  std::vector<Node*> roots_;
};

}  // namespace millrace::functions
