#include <map>

#include "core/error.h"
#include "functions/evaluator.h"
#include "functions/registry.h"

namespace millrace {
namespace {

class Folder {
 public:
  struct Folded {
    ExprPtr expr;
    bool constant = false;  // A constant whose computation fails stays an expression.
  };

  explicit Folder(const EvalContext& context) : context_(context) {}

  Folded Fold(const ExprPtr& expr) {
    if (expr->kind == Expr::Kind::kColumn) return {expr, false};
    if (expr->kind == Expr::Kind::kLiteral) return {expr, true};
    Folded& known = folded_[expr.get()];
    if (known.expr) return known;

    bool constant = IsStable(*expr);
    std::vector<ExprPtr> args;
    for (const ExprPtr& arg : expr->args) {
      Folded folded = Fold(arg);
      constant &= folded.constant;
      args.push_back(std::move(folded.expr));
    }
    const ExprPtr rebuilt = args == expr->args ? expr : WithArgs(*expr, std::move(args));
    known = {constant ? Compute(rebuilt) : rebuilt, constant};
    return known;
  }

 private:
  bool IsStable(const Expr& expr) const {
    if (expr.kind != Expr::Kind::kCall) return true;
    const functions::Function* function = functions::Registry::BuiltIn().Find(expr.function);
    if (function == nullptr) return false;
    return function->volatility() == functions::Volatility::kNever ||
           (function->volatility() == functions::Volatility::kClock && context_.query_start);
  }

  ExprPtr Compute(const ExprPtr& expr) const {
    Column value(expr->type);
    try {
      value.AppendFrom(*Evaluator({&expr, 1}, context_).Evaluate({.rows = 1})[0], 0);
    } catch (const Error& error) {
      if (error.fault() != Fault::kData) throw;
      return expr;
    }
    const Type type = expr->type.WithNullable(expr->type.nullable() || value.IsNull(0));
    return std::make_shared<const Expr>(Expr{.type = type, .literal = Share(std::move(value))});
  }

  const EvalContext& context_;
  std::map<const Expr*, Folded> folded_;
};

}  // namespace

ExprPtr FoldConstants(const ExprPtr& expr, const EvalContext& context) { return Folder(context).Fold(expr).expr; }

}  // namespace millrace
