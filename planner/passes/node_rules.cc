// The passes that only ask each node for a rule of its own.

#include "planner/passes/passes.h"
#include "planner/plan/window/window.h"

namespace millrace::planner {

Plan Specialize(const Plan& plan, const PassContext&) {
  return Transform(plan, [](const Node&, const NodePtr& node) {
    const NodePtr better = node->Specialize();
    return better ? better : node;
  });
}

Plan CheckChangelogs(const Plan& plan, const PassContext&) {
  for (const NodePtr& node : TopologicalOrder(plan)) node->CheckInputChanges();
  return plan;
}

Plan ExpandSessionWindows(const Plan& plan, const PassContext&) {
  return Transform(plan, [](const Node&, const NodePtr& node) {
    const Windowing* windowing = WindowingOf(*node);
    const bool has_sessions = windowing != nullptr && windowing->window.kind == Window::Kind::kSession;
    return has_sessions ? ExpandSessions(node->input(), *windowing) : node;
  });
}

}  // namespace millrace::planner
