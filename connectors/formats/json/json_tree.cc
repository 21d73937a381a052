#include "connectors/formats/json/json_tree.h"

#include "connectors/formats/json/json_text.h"
#include "core/text/utf8.h"

namespace millrace::connectors::json {
namespace {

using Kind = Tree::Kind;

Tree CopyOf(const functions::JsonNode& node) {
  Tree tree{node.kind, std::string(node.key), std::string(node.text)};
  tree.items.reserve(node.size);
  for (const functions::JsonNode& item : node) tree.items.push_back(CopyOf(item));
  return tree;
}

void Write(const Tree& tree, Buffer& out) {
  if (tree.kind == Kind::kString) return AppendQuoted(tree.text, out, false);
  if (tree.kind < Kind::kArray) return out.Append(tree.text);
  const bool is_object = tree.kind == Kind::kObject;
  out.Append(is_object ? '{' : '[');
  for (const Tree& item : tree.items) {
    if (&item != tree.items.data()) out.Append(',');
    if (is_object) {
      AppendQuoted(item.key, out, false);
      out.Append(':');
    }
    Write(item, out);
  }
  out.Append(is_object ? '}' : ']');
}

}  // namespace

std::optional<Tree> Tree::Parse(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  functions::JsonDocument document(kMaxDepth);
  const functions::JsonNode* const root = utf8::IsValid(text) ? document.Parse(text) : nullptr;
  if (root == nullptr || document.rest().find_first_not_of(" \t\r\n") != std::string_view::npos) return std::nullopt;
  return CopyOf(*root);
}

const Tree* Tree::Find(std::string_view name) const {
  for (size_t i = 0; kind == Kind::kObject && i < items.size(); ++i) {
    if (items[i].key == name) return &items[i];
  }
  return nullptr;
}

std::string_view Tree::TextOf(std::string_view name) const {
  const Tree* member = Find(name);
  return member != nullptr && member->kind != Kind::kNull ? std::string_view(member->text) : "";
}

std::string Tree::ToString() const {
  Buffer out;
  Write(*this, out);
  return std::string(out.view());
}

}  // namespace millrace::connectors::json
