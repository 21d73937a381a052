#include <algorithm>
#include <map>
#include <set>

#include "functions/typing.h"
#include "planner/passes/passes.h"
#include "planner/plan/basic/calc.h"

namespace millrace::planner {
namespace {

ExprList ValuesOf(const std::vector<Projection>& projections) {
  ExprList values;
  for (const Projection& projection : projections) values.push_back(projection.value);
  return values;
}

bool IsIdentity(const std::vector<Projection>& projections, const Node& input) {
  if (projections.size() != input.width()) return false;
  for (uint32_t i = 0; i < projections.size(); ++i) {
    const Expr& value = *projections[i].value;
    if (value.kind != Expr::Kind::kColumn || value.index != i) return false;
    if (projections[i].time != TimeAttribute::kNone && projections[i].time != input.columns()[i].time) return false;
  }
  return true;
}

// Whether `outer` can be computed straight from the input of `inner`, with nothing computed twice.
bool CanMerge(const std::vector<Projection>& outer, const std::vector<Projection>& inner) {
  std::vector<bool> read(inner.size());
  for (const Projection& projection : outer) {
    const size_t depth = Depth(*projection.value);
    for (const uint32_t column : ColumnsRead(*projection.value)) {
      const Expr& value = *inner[column].value;
      if ((read[column] && !IsTrivial(value)) || depth + Depth(value) > kMaxExprDepth) return false;
      read[column] = true;
    }
  }
  return true;
}

// Shortens each CASE whose conditions a filter has settled, as when a view picks one kind of event from a table whose
// computed column looks at every kind. The other branches' columns then need not be read.
class CaseResolver {
 public:
  CaseResolver(const ExprPtr& filter, const EvalContext& context) : context_(context) {
    for (const ExprPtr& condition : Conjuncts(filter)) {
      if (!IsCall(*condition, "=")) continue;
      const bool literal_first = condition->args[0]->kind == Expr::Kind::kLiteral;
      const ExprPtr& column = condition->args[literal_first];
      const ExprPtr& literal = condition->args[!literal_first];
      const bool exact = (column->type.IsString() && literal->type.IsString()) ||
                         (column->type.IsInteger() && column->type.kind() == literal->type.kind());
      if (column->kind == Expr::Kind::kColumn && literal->kind == Expr::Kind::kLiteral && exact) {
        known_[column->index] = literal;
      }
    }
  }

  ExprPtr Resolve(const ExprPtr& expr) const {
    if (known_.empty()) return expr;
    return Replace(expr, [&](const ExprPtr& part) { return IsCall(*part, "CASE") ? ResolveCase(*part) : nullptr; });
  }

 private:
  ExprPtr Decide(const ExprPtr& condition) const {
    const ExprPtr substituted = Replace(condition, [&](const ExprPtr& part) {
      const auto found = known_.find(part->index);
      return part->kind == Expr::Kind::kColumn && found != known_.end() ? found->second : nullptr;
    });
    return FoldConstants(substituted, context_);
  }

  ExprPtr ResolveCase(const Expr& choice) const {
    ExprList args;
    size_t at = 0;
    for (; at + 1 < choice.args.size(); at += 2) {
      const ExprPtr decided = Decide(choice.args[at]);
      if (IsLiteral(*decided, true)) break;
      if (decided->kind != Expr::Kind::kLiteral)
        args.insert(args.end(), {choice.args[at], Resolve(choice.args[at + 1])});
    }
    args.push_back(Resolve(choice.args[std::min(at + 1, choice.args.size() - 1)]));
    return args.size() == 1 ? MakeCast(args[0], choice.type) : WithArgs(choice, std::move(args));
  }

  const EvalContext& context_;
  std::map<uint32_t, ExprPtr> known_;
};

class Simplifier {
 public:
  explicit Simplifier(const EvalContext& context) : context_(context) {}

  Plan Run(const Plan& plan) {
    std::map<const Node*, size_t> consumers = CountConsumers(plan);
    return Transform(plan, [&](const Node& original, const NodePtr& node) {
      const NodePtr simplified = SimplifyNode(node);
      if (consumers[&original] > 1) shared_.insert(simplified);
      return simplified;
    });
  }

 private:
  NodePtr SimplifyNode(const NodePtr& node) {
    if (const auto* calc = dynamic_cast<const Calc*>(node.get())) {
      return PushProjection(PushFilter(calc->input(), {Conjuncts(calc->condition())}), calc->projections());
    }
    ExprList none;
    const NodePtr tidied = node->AcceptFilter(none, filter_);
    return tidied ? tidied : node;
  }

  // A node with other consumers must stay as it is, or it would be computed twice.
  const Calc* AsOwnCalc(const NodePtr& node) const {
    return shared_.contains(node) ? nullptr : dynamic_cast<const Calc*>(node.get());
  }

  NodePtr PushFilter(NodePtr node, const ExprList& unfolded) {
    ExprList conditions;
    for (const ExprPtr& condition : unfolded) {
      for (const ExprPtr& part : Conjuncts(FoldConstants(condition, context_))) conditions.push_back(part);
    }
    if (conditions.empty()) return node;
    const ExprList pinned = Extract(conditions, [](const ExprPtr& condition) { return !IsDeterministic(*condition); });
    if (const Calc* calc = AsOwnCalc(node)) {
      node = PushThroughCalc(node, *calc, conditions);
    } else if (const NodePtr filtered = shared_.contains(node) ? nullptr : node->AcceptFilter(conditions, filter_)) {
      node = filtered;
    }
    conditions.insert(conditions.end(), pinned.begin(), pinned.end());
    return Filter(node, Conjunction(std::move(conditions)));
  }

  NodePtr PushThroughCalc(const NodePtr& node, const Calc& calc, ExprList& conditions) {
    const ExprList values = ValuesOf(calc.projections());
    const ExprList movable = Extract(conditions, [&](const ExprPtr& condition) {
      const ColumnList read = ColumnsRead(*condition);
      const size_t depth = Depth(*condition);
      return std::all_of(read.begin(), read.end(), [&](uint32_t column) {
        return IsTrivial(*values[column]) && depth + Depth(*values[column]) < kMaxExprDepth;
      });
    });
    if (movable.empty()) return node;
    ExprList below = Conjuncts(calc.condition());
    for (const ExprPtr& condition : movable) below.push_back(Substitute(condition, values));
    return PushProjection(PushFilter(calc.input(), below), calc.projections());
  }

  NodePtr PushProjection(NodePtr node, std::vector<Projection> projections) {
    ExprPtr condition;
    for (const Calc* calc = AsOwnCalc(node); calc != nullptr && !condition; calc = AsOwnCalc(node)) {
      if (!CanMerge(projections, calc->projections())) break;
      const ExprList values = ValuesOf(calc->projections());
      for (Projection& projection : projections) projection.value = Substitute(projection.value, values);
      condition = calc->condition();
      node = NodePtr(calc->input());
    }
    const CaseResolver resolver(condition, context_);
    for (Projection& projection : projections) {
      projection.value = FoldConstants(resolver.Resolve(projection.value), context_);
    }
    if (!condition && IsIdentity(projections, *node)) return node;
    return std::make_shared<Calc>(std::move(node), std::move(condition), std::move(projections));
  }

  const EvalContext& context_;
  std::set<NodePtr> shared_;
  const FilterFunction filter_ = [this](const NodePtr& node, const ExprList& conditions) {
    return PushFilter(node, conditions);
  };
};

}  // namespace

Plan Simplify(const Plan& plan, const PassContext& context) { return Simplifier(context.eval).Run(plan); }

}  // namespace millrace::planner
