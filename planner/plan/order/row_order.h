#pragma once

#include <string>
#include <vector>

#include "planner/plan/basic/basic_nodes.h"
#include "planner/plan/graph_builder.h"

namespace millrace::pb {
class RowOrder;
}

namespace millrace::planner {

// PARTITION BY and ORDER BY, over the columns of a node's input.
struct RowOrder {
  enum class Clock : uint8_t { kArrival, kEventTime, kAtEnd, kNone };  // As in the job graph.

  ColumnList partition;
  std::vector<SortKey> keys;
  bool batch = false;

  // How the rows of this input can be had in order.
  Clock ClockOver(const Node& input) const;
  // Of the first key.
  TimeAttribute TimeOver(const Node& input) const;

  void AddTo(Demand& needs, const Node& input) const;
  RowOrder Rewire(const Rewired& input) const;
  std::string Fingerprint() const;
  std::string Describe(const Node& input) const;
  void ToProto(const Node& input, pb::RowOrder& out) const;

  // For a node that passes its input's columns on: applies the conditions that read only the partition to its input.
  NodePtr FilterPartitions(const Node& node, ExprList& conditions, const FilterFunction& filter) const;
  // A draft of an operator that keeps its state by the partition.
  OperatorDraft Draft(const Node& node, std::string kind, const std::string& detail, const GraphBuilder& graph,
                      OperatorId input, bool update_before) const;
};

}  // namespace millrace::planner
