#pragma once

#include <string>

#include "core/settings/settings.h"
#include "planner/physical/physical_plan.h"
#include "planner/plan/node.h"

namespace millrace::planner {

// A draft with a node's columns and properties.
OperatorDraft DraftOf(const Node& node, std::string kind, std::string detail, bool update_before);

// Collects the physical plan, to which each node of a logical plan adds one operator.
class GraphBuilder {
 public:
  GraphBuilder(const Settings& settings, uint32_t default_parallelism)
      : settings_(settings), plan_{.default_parallelism = default_parallelism} {}

  const Settings& settings() const { return settings_; }
  const OperatorDraft& operator[](OperatorId id) const { return plan_[id]; }
  // For an operator that keeps state by `keys`.
  uint32_t ParallelismFor(const ColumnList& keys) const { return keys.empty() ? 1 : default_parallelism(); }
  uint32_t default_parallelism() const { return plan_.default_parallelism; }

  OperatorId Add(OperatorDraft draft, const google::protobuf::Message& spec);
  void NoteUnboundedSource() { plan_.bounded = false; }
  // An expression calls CURRENT_WATERMARK, so that every move of a watermark can be seen.
  void NoteReadingOfWatermarks() { reads_watermarks_ = true; }
  bool reads_watermarks() const { return reads_watermarks_; }
  void NotePublishingAtCheckpoints() { plan_.publishes_at_checkpoints = true; }

  PhysicalPlan Finish() { return std::move(plan_); }

 private:
  const Settings& settings_;
  PhysicalPlan plan_;
  bool reads_watermarks_ = false;
};

}  // namespace millrace::planner
