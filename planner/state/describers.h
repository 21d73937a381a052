#pragma once

#include <functional>

#include "planner/state/state_builder.h"

namespace millrace::pb {
class AggregateCall;
class SourceSpec;
}  // namespace millrace::pb

// A describer says of one kind of operator what it stores, what that depends on, and how it computes its output.
namespace millrace::planner {

// Returns false for a node of another kind.
using Describer = std::function<bool(const pb::Node&, StateBuilder&)>;
void AddDescriber(Describer describer);

// A constant of this type at namespace scope makes a describer known, from any file of the planner:
//   const DescriberRegistration<pb::LimitSpec> kLimit(Describe);
template <typename Spec>
struct DescriberRegistration {
  explicit DescriberRegistration(void (*describe)(const Spec&, StateBuilder&)) {
    AddDescriber([describe](const pb::Node& node, StateBuilder& state) {
      Spec spec;
      if (!node.spec().UnpackTo(&spec)) return false;
      describe(spec, state);
      return true;
    });
  }
};

// The accumulator of a call over these columns.
pb::StateColumn DescribeCall(const pb::AggregateCall& call, const StateColumns& input);
// Adds the tables that some calls have besides their accumulators, and returns those.
StateColumns DescribeCalls(const Repeated<pb::AggregateCall>& calls, bool input_retracts, int64_t ttl_millis,
                           StateBuilder& state);

// The columns that a scan gives: the table's, and then its metadata.
StateColumns ColumnsOfScan(const pb::SourceSpec& scan);

}  // namespace millrace::planner
