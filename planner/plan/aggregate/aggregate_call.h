#pragma once

#include "functions/aggregate.h"
#include "planner/plan/node.h"

namespace millrace::pb {
class AggregateCall;
}

namespace millrace::planner {

// An aggregate function over columns of a node's input.
struct AggregateCall {
  std::string function;
  ColumnList args;
  std::optional<uint32_t> filter;
  bool distinct = false;
  Type result;
  Retraction retraction = Retraction::kUnsupported;
  bool mergeable = false;
  std::string identity;  // What it computes, in SQL. It names the result and the stored state.
  SourceSpan where;

  PlanColumn ResultColumn(const Node& input) const;
  ColumnList ColumnsRead() const;
  AggregateCall Rewire(const Rewired& input) const;
  std::string Fingerprint() const;
  void ToProto(const Node& input, pb::AggregateCall& out) const;
};

// A call that is yet to be given its columns and its identity.
AggregateCall CallOf(const AggregateSignature& signature, SourceSpan where);

}  // namespace millrace::planner
