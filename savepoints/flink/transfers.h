#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "proto/job_graph.pb.h"
#include "savepoints/flink/flink_values.h"
#include "savepoints/tables/operator_tables.h"

// How the state of each kind of Flink's operators becomes that of ours. Each function throws NoMatch unless the two
// nodes are one operator of the script. Their inputs are known to come from the same places.
namespace millrace::savepoints {

// One of our nodes that has keyed state.
struct OurNode {
  const pb::Node& node;
  const pb::SavedOperator& saved;
  std::vector<Stream> inputs;        // That of an aggregate in two phases is the input of its local phase.
  std::vector<uint32_t> local_keys;  // The keys of that phase, which are the first columns of its output.
  TimeZone zone;
};

struct Transfer {
  Terms output;                        // Of our node, in the leaves of Flink's plan.
  std::set<std::string> taken_states;  // Those of Flink's keyed states that it has accounted for.
  Watermark watermark = kNoWatermark;
  std::function<void(OpenState&, StateWriter*)> write;
};

// transfer_aggregates.cc and transfer_windows.cc
Transfer TransferOf(const pb::GroupAggregateSpec& spec, const OurNode& ours, const FlinkNode& theirs);
Transfer TransferOf(const pb::WindowAggregateSpec& spec, const OurNode& ours, const FlinkNode& theirs);

// The watermark up to which Flink's operator has closed its windows.
Watermark WatermarkOfWindows(const FlinkOperator& saved);

// transfer_joins.cc
Transfer TransferOf(const pb::JoinSpec& spec, const OurNode& ours, const FlinkNode& theirs);
Transfer TransferOf(const pb::IntervalJoinSpec& spec, const OurNode& ours, const FlinkNode& theirs);

// transfer_rows.cc
Transfer TransferOf(const pb::TopNSpec& spec, const OurNode& ours, const FlinkNode& theirs);
Transfer TransferOf(const pb::OverSpec& spec, const OurNode& ours, const FlinkNode& theirs);
Transfer TransferOf(const pb::NormalizeSpec& spec, const OurNode& ours, const FlinkNode& theirs);
Transfer TransferOf(const pb::MaterializeSpec& spec, const OurNode& ours, const FlinkNode& theirs);

// Throws NoMatch, with no reason, unless the condition holds. It is for what tells operators apart.
inline void RequireAlike(bool are_alike) {
  if (!are_alike) throw NoMatch();
}

}  // namespace millrace::savepoints
