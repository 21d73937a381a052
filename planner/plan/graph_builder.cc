#include "planner/plan/graph_builder.h"

namespace millrace::planner {

OperatorDraft DraftOf(const Node& node, std::string kind, std::string detail, bool update_before) {
  return {.kind = std::move(kind),
          .detail = std::move(detail),
          .columns = node.columns(),
          .properties = node.properties(),
          .update_before = update_before};
}

OperatorId GraphBuilder::Add(OperatorDraft draft, const google::protobuf::Message& spec) {
  draft.SetSpec(spec);
  return plan_.Add(std::move(draft));
}

}  // namespace millrace::planner
