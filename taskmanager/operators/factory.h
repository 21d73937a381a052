#pragma once

#include <google/protobuf/any.pb.h>

#include <functional>
#include <memory>

#include "taskmanager/operators/operator.h"

namespace millrace {

namespace pb {
class JobGraph;
class Node;
}  // namespace pb

// For any node but a source.
std::unique_ptr<Operator> MakeOperator(const pb::Node& node, const OperatorContext& context);

// The columns on each port of a node.
std::vector<std::vector<Field>> InputColumnsOf(const pb::JobGraph& graph, const pb::Node& node);

// Gives null for a spec of another kind.
using OperatorMaker = std::function<std::unique_ptr<Operator>(const google::protobuf::Any&, const OperatorContext&)>;
void AddOperatorMaker(OperatorMaker maker);

// A constant of this type at namespace scope, beside an operator, makes that operator known:
//   const OperatorRegistration<pb::LimitSpec> kLimitRegistration(MakeOperator);
template <typename Spec>
struct OperatorRegistration {
  explicit OperatorRegistration(std::unique_ptr<Operator> (*make)(const Spec&, const OperatorContext&)) {
    AddOperatorMaker([make](const google::protobuf::Any& packed, const OperatorContext& context) {
      Spec spec;
      return packed.UnpackTo(&spec) ? make(spec, context) : nullptr;
    });
  }
};

}  // namespace millrace
