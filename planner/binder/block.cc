#include "planner/binder/block.h"

namespace millrace::planner {

ExprPtr MakeMarker(std::string_view marker, uint32_t index, Type type, ExprList args) {
  const Expr call{.kind = Expr::Kind::kCall, .type = std::move(type), .index = index, .function = std::string(marker)};
  return WithArgs(call, std::move(args));
}

bool HasMarker(const Expr& expr, std::string_view marker) {
  return AnyPart(expr, [&](const Expr& part) { return IsCall(part, marker); });
}

ExprPtr OuterQuery::Find(const ast::Path& path, size_t& parts) {
  Value found;
  if (const std::optional<ColumnMatch> match = FindColumn(relation_, path)) {
    parts = match->parts;
    found = {relation_.node->Ref(match->index), relation_.node, match->index};
  } else if (const ExprPtr marker = parent_ != nullptr ? parent_->Find(path, parts) : nullptr) {
    found = parent_->values_[marker->index];
    found.value = marker;
  } else {
    return nullptr;
  }
  uint32_t index = 0;
  while (index < values_.size() && !SameExpr(*values_[index].value, *found.value)) ++index;
  if (index == values_.size()) values_.push_back(found);
  return MakeMarker(kOuterMarker, index, found.value->type);
}

}  // namespace millrace::planner
