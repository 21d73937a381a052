#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "planner/plan/properties.h"

namespace google::protobuf {
class Message;
}

// The physical plan says how a job runs: by which operators, at which parallelism, and where rows move between
// subtasks.
namespace millrace::planner {

// A position in a physical plan.
using OperatorId = uint32_t;

// Differs from every parallelism that a table can set, so a plan for it is right for all.
inline constexpr uint32_t kAnyParallelism = UINT32_MAX;

struct Edge {
  OperatorId from = 0;
  uint32_t port = 0;
  std::optional<ColumnList> keys;  // Rows that are equal in these must reach the owner of their key group.
};

// One node of a physical plan. It becomes a node of the job graph, unless it is an exchange.
struct OperatorDraft {
  std::string kind;
  std::string detail;  // For people.
  // With `kind`, the words by which savepoints of format version 1 know it. A newer operator has none.
  std::string version_1_name;
  std::string version_1_filter;
  std::string state;  // What it stores, for EXPLAIN.
  std::vector<PlanColumn> columns;
  Properties properties;
  bool update_before = true;
  uint32_t parallelism = 1;
  std::vector<Edge> inputs;
  std::optional<ColumnList> hashed_by;  // Output columns whose key group each row's subtask owns.
  bool merges_partials = false;         // It is an aggregate whose calls can all be computed in parts.
  // A message from proto/operators/. An exchange has none: it hashes by `hashed_by`, or else deals batches in turn.
  std::shared_ptr<const google::protobuf::Message> spec;

  bool IsExchange() const { return spec == nullptr; }
  std::string Label() const { return detail.empty() ? kind : kind + " " + detail; }

  // Null if the spec is of another type.
  template <typename Spec>
  const Spec* SpecAs() const {
    return dynamic_cast<const Spec*>(spec.get());
  }
  void SetSpec(const google::protobuf::Message& message);
};

struct PhysicalPlan {
  std::vector<OperatorDraft> operators;  // Each comes after its inputs.
  uint32_t default_parallelism = 1;
  bool bounded = true;
  bool publishes_at_checkpoints = false;

  const OperatorDraft& operator[](OperatorId id) const { return operators[id]; }
  OperatorId Add(OperatorDraft draft);
  // Whether rows already are where a consumer of that parallelism needs them.
  bool IsInPlace(const Edge& edge, uint32_t parallelism) const;
};

// Copies a plan from the sources on. `rewrite` gets each operator, with its inputs in the new plan, just before it is
// added to that. It may change the operator, and add others for it to read.
PhysicalPlan Transform(const PhysicalPlan& plan, const std::function<void(OperatorDraft&, PhysicalPlan&)>& rewrite);

// The end of a description of state.
std::string DescribeTtl(int64_t ttl_millis);

}  // namespace millrace::planner
