#include <algorithm>
#include <map>

#include "functions/typing.h"
#include "planner/passes/passes.h"
#include "planner/plan/basic/basic_nodes.h"
#include "planner/plan/basic/calc.h"
#include "planner/plan/scan.h"

// Tells each scan which of its rows the job needs. The filter and the limit stay where they are, so a source may return
// more rows than that, and no operator's state changes its meaning.
//
//   Filter(dt = 1 AND n > 0) over Scan(t)       the scan gets  dt = 1
//   Filter(dt = 1), Filter(dt = 2) over one     the scan gets  dt = 1 OR dt = 2
//   Limit(10) over Project over Scan(t)         the scan gets  a limit of 10
namespace millrace::planner {
namespace {

using Consumers = std::map<const Node*, std::vector<const Node*>>;

// Each projection that a condition is taken through can multiply its size.
constexpr int kMostCalcs = 3;
constexpr size_t kDeepestFilter = 100;

// A source may evaluate it in the job manager, which runs no user's code.
bool SourceCanEvaluate(const Expr& condition, const ScanParts& parts) {
  const auto is_beyond_source = [&](const Expr& part) {
    if (part.kind == Expr::Kind::kCall) return DisplayName(part.function) != part.function;
    if (part.kind != Expr::Kind::kColumn) return false;
    return part.index >= parts.scan.columns.size() ||
           std::ranges::count(parts.traits.filter_columns, parts.scan.columns[part.index].name) == 0;
  };
  return IsDeterministic(condition) && !ColumnsRead(condition).empty() && !AnyPart(condition, is_beyond_source);
}

// Conditions over the scan's columns that every row must meet which the consumers of `node` keep. `values` are the
// columns of `node` in terms of the scan's, or null where the source could not compute one.
ExprList FiltersAbove(const Node& node, const ExprList& values, const ScanParts& parts, Consumers& consumers,
                      int calcs) {
  const auto over_scan = [&](const ExprPtr& expr) -> ExprPtr {
    for (const uint32_t column : ColumnsRead(*expr)) {
      if (!values[column] || Depth(*expr) + Depth(*values[column]) > kDeepestFilter) return nullptr;
    }
    const ExprPtr substituted = Substitute(expr, values);
    return SourceCanEvaluate(*substituted, parts) ? substituted : nullptr;
  };
  if (calcs == kMostCalcs) return {};
  ExprList alternatives;
  for (const Node* consumer : consumers[&node]) {
    const auto* calc = dynamic_cast<const Calc*>(consumer);
    if (calc == nullptr) return {};
    ExprList outputs;
    for (const Projection& projection : calc->projections()) outputs.push_back(over_scan(projection.value));
    ExprList conditions = FiltersAbove(*calc, outputs, parts, consumers, calcs + 1);
    for (const ExprPtr& condition : Conjuncts(calc->condition())) {
      if (const ExprPtr pushed = over_scan(condition)) conditions.push_back(pushed);
    }
    if (conditions.empty()) return {};
    alternatives.push_back(Conjunction(std::move(conditions)));
  }
  if (alternatives.empty()) return {};
  return Conjuncts(alternatives.size() == 1 ? alternatives[0] : MakeCall("OR", std::move(alternatives)));
}

std::optional<uint64_t> LimitOf(const Node& scan, Consumers& consumers) {
  const Node* node = &scan;
  while (consumers[node].size() == 1) {
    node = consumers[node][0];
    const auto* calc = dynamic_cast<const Calc*>(node);
    if (calc == nullptr || calc->condition()) return RowsReadByLimit(*node);
  }
  return std::nullopt;
}

}  // namespace

Plan PushIntoScans(const Plan& plan, const PassContext&) {
  Consumers consumers;
  for (const NodePtr& node : TopologicalOrder(plan)) {
    for (const NodePtr& input : node->inputs()) consumers[input.get()].push_back(node.get());
  }
  return Transform(plan, [&](const Node& original, const NodePtr& node) {
    std::optional<ScanParts> parts = PartsOfScan(*node);
    // A change may move a row into what a filter keeps, so an operator that applies changes by key needs them all.
    if (!parts || parts->traits.changes != ChangelogMode::kAppend) return node;
    ExprList columns;
    for (uint32_t column = 0; column < node->width(); ++column) columns.push_back(node->Ref(column));
    if (!parts->traits.filter_columns.empty())
      parts->scan.filters = FiltersAbove(original, columns, *parts, consumers, 0);
    if (parts->traits.takes_limit) parts->scan.limit = LimitOf(original, consumers);
    if (parts->scan.filters.empty() && !parts->scan.limit) return node;
    return MakeScan(std::move(parts->scan), std::move(parts->traits), std::move(parts->time), parts->where);
  });
}

}  // namespace millrace::planner
