#include "functions/expr_graph.h"

#include <fmt/format.h>

#include <map>

#include "core/data/row_encoding.h"
#include "core/error.h"
#include "functions/registry.h"
#include "functions/user/user_function.h"

namespace millrace::functions {
namespace {

using Node = ExprGraph::Node;

Node::Form FormOf(const Expr& expr) {
  if (expr.kind == Expr::Kind::kColumn) return Node::Form::kColumn;
  if (expr.kind == Expr::Kind::kLiteral) return Node::Form::kLiteral;
  if (expr.kind == Expr::Kind::kField) return Node::Form::kField;
  if (expr.function == "AND") return Node::Form::kAnd;
  if (expr.function == "OR") return Node::Form::kOr;
  if (expr.function == "CASE") return Node::Form::kCase;
  return expr.function == "COALESCE" ? Node::Form::kCoalesce : Node::Form::kKernel;
}

void AttachKernel(Node& node) {
  if (CallTarget::OfCall(node.expr->function)) {
    node.kernel = CallUserFunction;
    node.varies = true;  // A user's function may keep state, so it is called for every row.
    node.state = {OpenUserFunction(node.expr->function)};
    return;
  }
  const Function* function = Registry::BuiltIn().Find(node.expr->function);
  if (function == nullptr) {
    throw Error(Fault::kUnsupported, fmt::format("this process lacks the function {}", node.expr->function),
                "run the same version of Millrace in the whole cluster");
  }
  node.kernel = function->KernelFor(*node.expr);
  node.varies = function->volatility() != Volatility::kNever;
  node.state.resize(node.args.size() + 1);
}

// Gives equal strings for nodes that compute the same thing.
std::string Identity(const Node& node) {
  Buffer key;
  key.AppendFixed(node.form);
  key.AppendFixed(node.expr->index);
  key.AppendSized(node.expr->function);
  key.AppendSized(node.expr->type.Nullable().ToString());
  if (node.form == Node::Form::kLiteral) EncodeValue(*node.expr->literal, 0, key);
  for (const Node* arg : node.args) key.AppendFixed(arg);
  return std::string(key.view());
}

void MarkUnconditional(Node& node) {
  if (node.unconditional) return;
  node.unconditional = true;
  for (Node* arg : node.args) {
    MarkUnconditional(*arg);
    if (node.form > Node::Form::kKernel) break;
  }
}

}  // namespace

class ExprGraph::Builder {
 public:
  explicit Builder(ExprGraph& graph) : graph_(graph) {}

  Node* Add(const ExprPtr& expr) {
    Node*& known = by_address_[expr.get()];
    if (known != nullptr) return known;
    auto node = std::make_unique<Node>(Node{.expr = expr, .form = FormOf(*expr)});
    for (const ExprPtr& arg : expr->args) node->args.push_back(Add(arg));
    if (node->form == Node::Form::kKernel) AttachKernel(*node);

    // Two calls of RAND() are two numbers.
    known = node->varies ? node.get() : by_identity_.emplace(Identity(*node), node.get()).first->second;
    if (known == node.get()) graph_.nodes_.push_back(std::move(node));
    return known;
  }

 private:
  ExprGraph& graph_;
  std::map<const Expr*, Node*> by_address_;
  std::map<std::string, Node*> by_identity_;
};

ExprGraph::ExprGraph(std::span<const ExprPtr> exprs) {
  Builder builder(*this);
  for (const ExprPtr& expr : exprs) {
    roots_.push_back(builder.Add(expr));
    MarkUnconditional(*roots_.back());
  }
}

}  // namespace millrace::functions
