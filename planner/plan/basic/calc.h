#pragma once

#include "planner/plan/node.h"

namespace millrace::planner {

struct Projection {
  ExprPtr value;
  std::string name;
  TimeAttribute time = TimeAttribute::kNone;
  std::optional<Origin> time_lost;  // If the value is computed from a time attribute.
};

// Filters, then projects.
class Calc : public Node {
 public:
  // The condition may be absent.
  Calc(NodePtr input, ExprPtr condition, std::vector<Projection> projections);

  const ExprPtr& condition() const { return condition_; }
  const std::vector<Projection>& projections() const { return projections_; }

  std::optional<std::string> Fingerprint() const override;
  ExprList Expressions() const override;
  std::vector<Demand> Needs(const Demand& demand) const override;
  Rewired Rebuild(std::span<const Rewired> inputs, const Demand& demand) const override;
  bool NeedsUpdateBefore(bool consumers_need) const override { return consumers_need; }
  OperatorId Lower(GraphBuilder& graph, std::span<const OperatorId> inputs, bool update_before) const override;

 private:
  // For each input column, an output that is the same, or with `widened` one that is as distinct.
  ColumnList PositionsOfInputs(bool widened) const;
  std::string Describe() const;

  ExprPtr condition_;
  std::vector<Projection> projections_;
};

// A column that is passed on, and PROCTIME(), are time attributes. Nothing else is.
Projection ProjectionOf(const Node& input, ExprPtr value, std::string name);
std::vector<Projection> PassThrough(const Node& input, const ColumnList& columns);
std::vector<Projection> PassThrough(const Node& input);

NodePtr Project(NodePtr input, std::vector<Projection> projections);
NodePtr SelectColumns(NodePtr input, const ColumnList& columns);
// Gives the input itself if the condition is absent.
NodePtr Filter(NodePtr input, ExprPtr condition);

// Adds computed columns after those of a node.
class ColumnAppender {
 public:
  explicit ColumnAppender(NodePtr input) : input_(std::move(input)), projections_(PassThrough(*input_)) {}

  // The position of a column with this value, which is added unless it is there.
  uint32_t Add(const ExprPtr& value);
  NodePtr Finish() const;

 private:
  NodePtr input_;
  std::vector<Projection> projections_;
};

}  // namespace millrace::planner
