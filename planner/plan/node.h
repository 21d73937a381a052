#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "planner/physical/physical_plan.h"
#include "planner/plan/demand.h"
#include "planner/plan/expr_tools.h"
#include "planner/plan/properties.h"

namespace millrace::planner {

class GraphBuilder;
class Node;
using NodePtr = std::shared_ptr<const Node>;

// The sinks of a job. A node may have several consumers.
using Plan = std::vector<NodePtr>;

// A longer chain of nodes is refused, so that code may recurse over a plan.
inline constexpr size_t kMaxPlanDepth = 2000;

// A node in place of another, and where each column of the other now is.
struct Rewired {
  NodePtr node;
  ColumnList positions;  // kNoColumn for one that is gone.

  ColumnList Map(const ColumnList& columns) const { return Translate(columns, positions).value(); }
  ExprPtr Map(const ExprPtr& expr) const;
};

// Puts conditions on a node, as far down as they go.
using FilterFunction = std::function<NodePtr(const NodePtr&, ExprList)>;

// One node of a logical plan, which says what is computed. Immutable: its constructor derives its columns and
// properties, and passes build new nodes.
class Node {
 public:
  Node(const Node&) = delete;
  virtual ~Node() = default;

  const std::vector<NodePtr>& inputs() const { return inputs_; }
  const NodePtr& input(size_t index = 0) const { return inputs_[index]; }
  const std::vector<PlanColumn>& columns() const { return columns_; }
  size_t width() const { return columns_.size(); }
  const Properties& properties() const { return properties_; }
  ExprPtr Ref(uint32_t column) const { return MakeColumnRef(column, columns_[column].type); }

  // Equal for two nodes of one class only if they compute the same from the same inputs. Absent if never shared.
  virtual std::optional<std::string> Fingerprint() const = 0;

  // What it computes or expects of its inputs' columns, which are counted side by side. Their types are verified.
  virtual ExprList Expressions() const { return {}; }

  // What it needs of each input to meet `demand`.
  virtual std::vector<Demand> Needs(const Demand& demand) const = 0;
  // The same operator over other inputs, which hold what it needs. It may leave out what is not demanded.
  virtual Rewired Rebuild(std::span<const Rewired> inputs, const Demand& demand) const = 0;
  // The same operator over inputs with the same columns.
  NodePtr WithInputs(const std::vector<NodePtr>& inputs) const;

  // Takes those of the deterministic `conditions` on its output that it can apply earlier, and gives a node that does.
  // Gives nothing if it takes none.
  virtual NodePtr AcceptFilter(ExprList& /*conditions*/, const FilterFunction& /*filter*/) const { return nullptr; }
  // A better way to compute the same, now that filters are in place; or nothing.
  virtual NodePtr Specialize() const { return nullptr; }

  // Whether its inputs must send the -U of an update, given whether its own consumers need that.
  virtual bool NeedsUpdateBefore(bool consumers_need) const = 0;
  // Whether a retraction that reaches it must equal the row that it takes back, given whether its consumers need that.
  virtual bool NeedsExactRetractions(bool consumers_need) const { return NeedsUpdateBefore(consumers_need); }
  // Throws Error if it cannot take the kinds of change that its inputs emit.
  virtual void CheckInputChanges() const {}
  // Chooses the one operator that computes it, and adds that to the physical plan.
  virtual OperatorId Lower(GraphBuilder& graph, std::span<const OperatorId> inputs, bool update_before) const = 0;

 protected:
  explicit Node(std::vector<NodePtr> inputs);

  // A demand for nothing of an input but the watermarks that `demand` asks for.
  Demand NothingOf(size_t input, const Demand& demand) const;

  // AcceptFilter for a node whose first columns are these of its one input, and whose rows depend on no others.
  NodePtr PushFilterOnColumns(const ColumnList& passed, ExprList& conditions, const FilterFunction& filter) const;

  std::vector<PlanColumn> columns_;
  Properties properties_;

 private:
  std::vector<NodePtr> inputs_;
  size_t depth_ = 1;
};

// Every node once, each after its inputs.
std::vector<NodePtr> TopologicalOrder(const Plan& plan);

// How many inputs of other nodes each node is.
std::map<const Node*, size_t> CountConsumers(const Plan& plan);

// Rebuilds a plan from the sources on. `rewrite` gets each node as it was, and as it is over its new inputs.
Plan Transform(const Plan& plan, const std::function<NodePtr(const Node& original, const NodePtr& node)>& rewrite);

// Removes from `conditions` those that pass `test`, and returns them.
ExprList Extract(ExprList& conditions, const std::function<bool(const ExprPtr&)>& test);

}  // namespace millrace::planner
