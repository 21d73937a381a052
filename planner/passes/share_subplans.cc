#include <fmt/format.h>

#include <map>
#include <typeinfo>

#include "planner/passes/passes.h"

namespace millrace::planner {

Plan ShareSubplans(const Plan& plan, const PassContext&) {
  std::map<std::string, NodePtr> known;
  return Transform(plan, [&](const Node& original, const NodePtr& node) {
    const std::optional<std::string> fingerprint = node->Fingerprint();
    if (!fingerprint) return node;
    std::string key = typeid(original).name();
    for (const NodePtr& input : node->inputs()) key += fmt::format(" {}", static_cast<const void*>(input.get()));
    return known.try_emplace(key + ":" + *fingerprint, node).first->second;
  });
}

}  // namespace millrace::planner
