#include <algorithm>

#include "core/text/number_text.h"
#include "functions/json/path.h"

namespace millrace::functions {
namespace {

using Kind = JsonNode::Kind;

// A scalar's kind and text, or only the kind of a container.
struct Comparand {
  Kind kind;
  std::string text;
};

std::optional<Comparand> Resolve(const JsonOperand& operand, const JsonNode& current, const JsonNode& root) {
  if (operand.kind == JsonOperand::Kind::kLiteral) return Comparand{operand.literal_kind, operand.literal};
  JsonMatches matches;
  const bool found = matches.Search(operand.steps, operand.kind == JsonOperand::Kind::kRoot ? root : current, root);
  if (!found || matches.nodes().empty()) return std::nullopt;
  if (matches.is_list()) return Comparand{Kind::kArray};
  return Comparand{matches.nodes()[0]->kind, std::string(matches.nodes()[0]->text)};
}

// A string equals the number that it spells, but has no order with it.
std::partial_ordering Compare(const std::optional<Comparand>& left, const std::optional<Comparand>& right) {
  if (!left || !right || left->kind > Kind::kString || right->kind > Kind::kString)
    return std::partial_ordering::unordered;
  if (left->kind == Kind::kNumber || right->kind == Kind::kNumber) {
    const auto whole = std::pair(ParseInteger<int64_t>(left->text), ParseInteger<int64_t>(right->text));
    const auto real = std::pair(ParseDouble(left->text), ParseDouble(right->text));
    if (!real.first || !real.second) return std::partial_ordering::unordered;
    const std::partial_ordering order =
        whole.first && whole.second ? *whole.first <=> *whole.second : *real.first <=> *real.second;
    return std::is_eq(order) || left->kind == right->kind ? order : std::partial_ordering::unordered;
  }
  if (left->kind != right->kind) return std::partial_ordering::unordered;
  return left->kind == Kind::kNull ? std::partial_ordering::equivalent : left->text <=> right->text;
}

bool Holds(const JsonFilter& filter, const JsonNode& current, const JsonNode& root) {
  using enum JsonFilter::Kind;
  const auto part_holds = [&](const JsonFilter& part) { return Holds(part, current, root); };
  if (filter.kind == kOr) return std::any_of(filter.parts.begin(), filter.parts.end(), part_holds);
  if (filter.kind == kAnd) return std::all_of(filter.parts.begin(), filter.parts.end(), part_holds);
  if (filter.kind == kNot) return !part_holds(filter.parts[0]);
  const std::optional<Comparand> left = Resolve(filter.operands[0], current, root);
  if (filter.kind == kExists) return left.has_value();
  const std::partial_ordering order = Compare(left, Resolve(filter.operands[1], current, root));
  if (filter.kind == kEqual || filter.kind == kUnequal) return std::is_eq(order) == (filter.kind == kEqual);
  if (std::is_eq(order)) return filter.kind == kLessOrEqual || filter.kind == kGreaterOrEqual;
  return filter.kind == kLess || filter.kind == kLessOrEqual ? std::is_lt(order) : std::is_gt(order);
}

void AddRange(const JsonNode& array, int64_t begin, int64_t end, std::vector<const JsonNode*>& out) {
  int64_t position = 0;
  for (const JsonNode& element : array) {
    if (position >= end) return;
    if (position++ >= begin) out.push_back(&element);
  }
}

}  // namespace

bool JsonMatches::Search(const std::vector<JsonStep>& steps, const JsonNode& start, const JsonNode& root) {
  is_list_ = false;
  nodes_.assign(1, &start);
  if (!lengths_.empty()) lengths_.clear();
  bool fits = true;
  for (const JsonStep& step : steps) {
    previous_.swap(nodes_);
    nodes_.clear();
    for (const JsonNode* node : previous_) {
      if (step.descends) {
        Descend(step, *node, root);
      } else if (!Apply(step, *node, root) && !is_list_) {
        fits = false;
      }
    }
    is_list_ |= !step.PicksOne();
  }
  return fits && (is_list_ || !nodes_.empty());
}

void JsonMatches::Descend(const JsonStep& step, const JsonNode& node, const JsonNode& root) {
  // A filter looks at an array's elements, which the descent would show it a second time.
  if (step.kind != JsonStep::Kind::kFilter || node.kind == Kind::kObject) Apply(step, node, root);
  for (const JsonNode& child : node) Descend(step, child, root);
}

bool JsonMatches::Apply(const JsonStep& step, const JsonNode& node, const JsonNode& root) {
  const auto from_start = [&](int64_t position) { return position < 0 ? position + node.size : position; };
  switch (step.kind) {
    case JsonStep::Kind::kMember: {
      const JsonNode* const member = node.Member(step.name);
      if (member != nullptr) nodes_.push_back(member);
      return member != nullptr;
    }
    case JsonStep::Kind::kAll:
      AddRange(node, 0, node.size, nodes_);
      return true;
    case JsonStep::Kind::kPositions:
      if (node.kind != Kind::kArray) return false;
      for (const int64_t position : step.positions)
        AddRange(node, from_start(position), from_start(position) + 1, nodes_);
      return true;
    case JsonStep::Kind::kSlice:
      if (node.kind != Kind::kArray) return false;
      AddRange(node, from_start(step.positions[0]), from_start(step.positions[1]), nodes_);
      return true;
    case JsonStep::Kind::kFilter:
      if (node.kind == Kind::kObject && Holds(step.filter[0], node, root)) nodes_.push_back(&node);
      for (const JsonNode& element : node) {
        if (node.kind == Kind::kArray && Holds(step.filter[0], element, root)) nodes_.push_back(&element);
      }
      return !node.IsScalar();
    case JsonStep::Kind::kLength:
      if (!node.IsScalar()) AddLength(node.size);
      return !node.IsScalar();
  }
  return false;
}

void JsonMatches::AddLength(size_t length) {
  auto& [text, node] = lengths_.emplace_back(std::to_string(length), JsonNode{.kind = Kind::kNumber});
  node.text = text;
  nodes_.push_back(&node);
}

}  // namespace millrace::functions
