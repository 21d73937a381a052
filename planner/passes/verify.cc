#include "planner/passes/verify.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/check.h"

namespace millrace::planner {
namespace {

bool AreWithin(const ColumnList& columns, size_t width) {
  return std::ranges::all_of(columns, [&](uint32_t column) { return column < width; });
}

// A pass may learn that a value is never NULL, and a source may give NULL for one that is declared NOT NULL.
bool SameType(const Type& a, const Type& b) { return a.Nullable() == b.Nullable(); }

bool SameTypes(const Node& a, const Node& b) {
  return std::ranges::equal(a.columns(), b.columns(), SameType, &PlanColumn::type, &PlanColumn::type);
}

void VerifyProperties(const Properties& properties, size_t width) {
  for (const Key& key : properties.keys) CHECK(AreWithin(key.columns, width), "a key has a column that its node lacks");
  CHECK(properties.updates || !properties.lone_update_before, "a node without updates emits -U");
}

void VerifyExpressions(const Node& node) {
  std::vector<PlanColumn> columns;
  for (const NodePtr& input : node.inputs())
    columns.insert(columns.end(), input->columns().begin(), input->columns().end());
  for (const ExprPtr& expression : node.Expressions()) {
    AnyPart(*expression, [&](const Expr& part) {
      if (part.kind != Expr::Kind::kColumn) return false;
      CHECK(part.index < columns.size(), "an expression reads a column that its input lacks");
      const PlanColumn& column = columns[part.index];
      CHECK(SameType(part.type, column.type),
            fmt::format("'{}' is {}, and is read as {}", column.name, column.type.ToString(), part.type.ToString()));
      return false;
    });
  }
}

void VerifyNode(const Node& node) {
  VerifyProperties(node.properties(), node.width());
  VerifyExpressions(node);
  // Demand checks each column that the node names.
  const std::vector<Demand> needs = node.Needs(Demand::Everything(node.width()));
  CHECK(needs.size() == node.inputs().size(), "a node has no demand for one of its inputs");
  for (size_t i = 0; i < needs.size(); ++i) {
    CHECK(needs[i].columns.size() == node.input(i)->width(), "a demand is not as wide as its input");
  }
  if (node.inputs().empty()) return;
  const NodePtr rebuilt = node.WithInputs(node.inputs());
  CHECK(SameTypes(*rebuilt, node), "a node's columns do not follow from its inputs");
  CHECK(rebuilt->properties().updates == node.properties().updates &&
            rebuilt->properties().deletes == node.properties().deletes,
        "a node's kinds of change do not follow from its inputs");
}

}  // namespace

void Verify(const Plan& plan, const Plan& before) {
  for (const NodePtr& node : TopologicalOrder(plan)) VerifyNode(*node);
  CHECK(plan.size() == before.size(), "the number of results has changed");
  for (size_t i = 0; i < plan.size(); ++i) {
    CHECK(SameTypes(*plan[i], *before[i]), "the columns of a result have changed");
  }
}

void Verify(const PhysicalPlan& plan) {
  for (OperatorId id = 0; id < plan.operators.size(); ++id) {
    const OperatorDraft& draft = plan[id];
    VerifyProperties(draft.properties, draft.columns.size());
    CHECK(!draft.hashed_by || AreWithin(*draft.hashed_by, draft.columns.size()),
          draft.kind + " is hashed by a column that it lacks");
    for (const Edge& edge : draft.inputs) {
      CHECK(edge.from < id, draft.kind + " comes before its input");
      CHECK(!edge.keys || AreWithin(*edge.keys, plan[edge.from].columns.size()),
            draft.kind + " has a key that its input lacks");
    }
    CHECK(!draft.IsExchange() || draft.hashed_by || draft.parallelism == 1 || draft.properties.AppendOnly(),
          "an exchange deals changes in turn");
  }
}

}  // namespace millrace::planner
