#include "planner/physical/physical_plan.h"

#include <fmt/format.h>
#include <google/protobuf/message.h>

namespace millrace::planner {

void OperatorDraft::SetSpec(const google::protobuf::Message& message) {
  const std::shared_ptr<google::protobuf::Message> copy(message.New());
  copy->CopyFrom(message);
  spec = copy;
}

OperatorId PhysicalPlan::Add(OperatorDraft draft) {
  operators.push_back(std::move(draft));
  return operators.size() - 1;
}

bool PhysicalPlan::IsInPlace(const Edge& edge, uint32_t parallelism) const {
  const OperatorDraft& producer = operators[edge.from];
  return producer.parallelism == parallelism && (parallelism == 1 || !edge.keys || edge.keys == producer.hashed_by);
}

PhysicalPlan Transform(const PhysicalPlan& plan, const std::function<void(OperatorDraft&, PhysicalPlan&)>& rewrite) {
  PhysicalPlan result = plan;
  std::vector<OperatorId> new_ids;
  for (OperatorDraft& draft : std::exchange(result.operators, {})) {
    for (Edge& edge : draft.inputs) edge.from = new_ids[edge.from];
    rewrite(draft, result);
    new_ids.push_back(result.Add(std::move(draft)));
  }
  return result;
}

std::string DescribeTtl(int64_t ttl_millis) {
  return ttl_millis == 0 ? ", kept for ever" : fmt::format(", kept for {} s", ttl_millis / 1000.0);
}

}  // namespace millrace::planner
