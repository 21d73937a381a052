#include <fmt/format.h>

#include <map>

#include "core/settings/query_settings.h"
#include "functions/typing.h"
#include "planner/diagnostics.h"
#include "planner/passes/passes.h"
#include "planner/plan/basic/basic_nodes.h"
#include "planner/plan/basic/calc.h"
#include "planner/plan/sink/sink.h"

namespace millrace::planner {
namespace {

// A condition or a demanded projection that is non-deterministic, if there is one.
ExprPtr FindNondeterministic(const Calc& calc, const Demand& demand) {
  ExprList values = Conjuncts(calc.condition());
  for (const uint32_t column : demand.UsedColumns()) values.push_back(calc.projections()[column].value);
  const ExprList nondeterministic = Extract(values, [](const ExprPtr& value) { return !IsDeterministic(*value); });
  return nondeterministic.empty() ? nullptr : nondeterministic[0];
}

NodePtr Store(const Calc& calc, const ExprPtr& nondeterministic, int64_t ttl_millis) {
  const NodePtr& input = calc.input();
  const Key* key = input->properties().UpsertKeyWithin(FirstColumns(input->width()));
  if (key == nullptr) {
    const Origin& cause = input->properties().cause;
    RefuseUnsupported(cause.where,
                      fmt::format("{} over the updates of {}, which have no key,",
                                  Sample(ToSql(nondeterministic, input->columns())), cause.clause),
                      "the value could not be taken back: declare a PRIMARY KEY, or compute the value before the "
                      "updates or in the last SELECT");
  }
  ExprList deterministic = Conjuncts(calc.condition());
  const ExprPtr passes =
      Conjunction(Extract(deterministic, [](const ExprPtr& part) { return !IsDeterministic(*part); }));
  std::vector<Projection> projections = calc.projections();
  ColumnList keys;
  for (Projection& column : PassThrough(*input, key->columns)) {
    keys.push_back(projections.size());
    projections.push_back(std::move(column));
  }
  if (passes) projections.push_back({passes, "$passes"});
  const NodePtr stored = MakeNormalize(
      std::make_shared<Calc>(input, Conjunction(deterministic), std::move(projections)), keys, ttl_millis);
  return std::make_shared<Calc>(stored, passes ? stored->Ref(stored->width() - 1) : nullptr,
                                PassThrough(*stored, FirstColumns(calc.width())));
}

}  // namespace

std::map<const Node*, Demand> FindMatchedColumns(const Plan& plan) {
  std::map<const Node*, Demand> read;
  std::map<const Node*, Demand> matched;
  const std::vector<NodePtr> order = TopologicalOrder(plan);
  for (auto it = order.rbegin(); it != order.rend(); ++it) {
    const Node* node = it->get();
    const std::vector<Demand> needs = node->Needs(read[node]);
    for (size_t i = 0; i < needs.size(); ++i) read[node->input(i).get()].Add(needs[i]);
    if (const ColumnList key = KeyToDeleteBy(*node); !key.empty()) {
      Demand exact_key{std::vector<Usage>(node->input()->width())};
      exact_key.AddColumns(key);
      matched[node->input().get()].Add(exact_key);
    }
    if (!node->NeedsExactRetractions(matched.contains(node))) continue;
    const std::vector<Demand> exact = node->NeedsExactRetractions(false) ? needs : node->Needs(matched[node]);
    for (size_t i = 0; i < exact.size(); ++i) matched[node->input(i).get()].Add(exact[i]);
  }
  return matched;
}

Plan StoreNondeterministicValues(const Plan& plan, const PassContext& context) {
  const int64_t ttl_millis = context.settings.Get(setting::kStateTtl).count();
  std::map<const Node*, Demand> matched = FindMatchedColumns(plan);
  return Transform(plan, [&](const Node& original, const NodePtr& node) {
    const auto* calc = dynamic_cast<const Calc*>(node.get());
    if (calc == nullptr || calc->properties().AppendOnly() || !matched.contains(&original)) return node;
    const ExprPtr nondeterministic = FindNondeterministic(*calc, matched[&original]);
    return nondeterministic ? Store(*calc, nondeterministic, ttl_millis) : node;
  });
}

}  // namespace millrace::planner
