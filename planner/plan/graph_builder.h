#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/settings/settings.h"
#include "planner/plan/node.h"

namespace google::protobuf {
class Message;
}
namespace millrace::pb {
class JobGraph;
}

namespace millrace::planner {

struct Edge {
  OperatorId from = 0;
  uint32_t port = 0;
  std::optional<ColumnList> keys;  // Rows that are equal in these must reach the owner of their key group.
};

// One node of a job graph, as a plan node describes it.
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

  std::string Label() const { return detail.empty() ? kind : kind + " " + detail; }
};

// A draft with a node's columns and properties.
OperatorDraft DraftOf(const Node& node, std::string kind, std::string detail, bool update_before);
// The end of a description of state.
std::string DescribeTtl(int64_t ttl_millis);

// Cuts operators into stages as they are added, and describes their state.
class GraphBuilder {
 public:
  // Differs from every parallelism that a table can set, so a plan for it is right for all.
  static constexpr uint32_t kAnyParallelism = UINT32_MAX;

  explicit GraphBuilder(const Settings& settings);
  GraphBuilder(const Settings& settings, uint32_t default_parallelism);
  ~GraphBuilder();

  const Settings& settings() const { return settings_; }
  const OperatorDraft& operator[](OperatorId id) const { return drafts_[id]; }
  // For an operator that keeps state by `keys`.
  uint32_t ParallelismFor(const ColumnList& keys) const { return keys.empty() ? 1 : default_parallelism_; }
  uint32_t default_parallelism() const { return default_parallelism_; }
  // Whether rows already are where a consumer of that parallelism needs them.
  bool IsInPlace(const Edge& edge, uint32_t parallelism) const;

  OperatorId Add(OperatorDraft draft, const google::protobuf::Message& spec);
  void NoteUnboundedSource();
  // An expression calls CURRENT_WATERMARK, so that every move of a watermark can be seen.
  void NoteReadingOfWatermarks() { reads_watermarks_ = true; }
  bool reads_watermarks() const { return reads_watermarks_; }
  void NotePublishingAtCheckpoints();

  // Requires that every operator has been added.
  std::shared_ptr<const pb::JobGraph> Finish(std::string_view default_name);
  // Takes the same plan as it was lowered for kAnyParallelism, to which the job changes when it is rescaled.
  void SetScalable(GraphBuilder& scalable);
  std::string Explain() const;

 private:
  ColumnList KeysToKeepOrder(OperatorId producer) const;

  const Settings& settings_;
  uint32_t default_parallelism_;
  bool reads_watermarks_ = false;
  std::vector<OperatorDraft> drafts_;
  std::shared_ptr<pb::JobGraph> graph_;
};

// Gives each node the ids that it had in format version 1.
void AssignVersion1Ids(const std::vector<OperatorDraft>& drafts, pb::JobGraph& graph);

}  // namespace millrace::planner
