#include "taskmanager/operators/factory.h"

#include "core/error.h"
#include "proto/convert.h"
#include "proto/job_graph.pb.h"

namespace millrace {
namespace {

std::vector<OperatorMaker>& Makers() {
  static std::vector<OperatorMaker> makers;
  return makers;
}

}  // namespace

void AddOperatorMaker(OperatorMaker maker) { Makers().push_back(std::move(maker)); }

std::unique_ptr<Operator> MakeOperator(const pb::Node& node, const OperatorContext& context) {
  for (const OperatorMaker& make : Makers()) {
    if (auto made = make(node.spec(), context)) return made;
  }
  throw Error(Fault::kEnvironment, "this task manager has no operator " + node.spec().type_url(),
              "run the release that planned the job, or a later one");
}

std::vector<std::vector<Field>> InputColumnsOf(const pb::JobGraph& graph, const pb::Node& node) {
  std::vector<std::vector<Field>> ports;
  for (const pb::Input& input : node.inputs()) {
    ports.resize(std::max<size_t>(ports.size(), input.port() + 1));
    ports[input.port()] = FromProto(graph.nodes(static_cast<int>(input.node())).output());
  }
  return ports;
}

}  // namespace millrace
