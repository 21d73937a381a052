#include "connectors/formats/json/json_tree.h"

#include <nlohmann/json.hpp>

#include "connectors/formats/json/json_text.h"

namespace millrace::connectors::json {
namespace {

using Kind = Tree::Kind;

// Takes the events of nlohmann's parser, whose own tree would sort members and round numbers.
class TreeBuilder {
 public:
  bool null() { return Add(Kind::kNull, "null"); }
  bool boolean(bool value) { return Add(Kind::kBoolean, value ? "true" : "false"); }
  bool number_integer(int64_t value) { return Add(Kind::kNumber, std::to_string(value)); }
  bool number_unsigned(uint64_t value) { return Add(Kind::kNumber, std::to_string(value)); }
  bool number_float(double, const std::string& text) { return Add(Kind::kNumber, text); }
  bool string(std::string& text) { return Add(Kind::kString, std::move(text)); }
  bool binary(nlohmann::json::binary_t&) { return false; }
  bool start_object(size_t) { return Open(Kind::kObject); }
  bool start_array(size_t) { return Open(Kind::kArray); }
  bool end_object() { return Close(); }
  bool end_array() { return Close(); }
  bool parse_error(size_t, const std::string&, const std::exception&) { return false; }

  bool key(std::string& name) {
    key_ = std::move(name);
    return true;
  }

  Tree Take() { return std::move(open_.front().items.front()); }

 private:
  bool Add(Kind kind, std::string text) {
    open_.back().items.push_back({kind, std::exchange(key_, {}), std::move(text)});
    return true;
  }

  bool Open(Kind kind) {
    open_.push_back({kind, std::exchange(key_, {})});
    return open_.size() <= Tree::kMaxDepth;
  }

  bool Close() {
    open_[open_.size() - 2].items.push_back(std::move(open_.back()));
    open_.pop_back();
    return true;
  }

  std::vector<Tree> open_{1};
  std::string key_;
};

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
  TreeBuilder builder;
  if (!nlohmann::json::sax_parse(text.begin(), text.end(), &builder)) return std::nullopt;
  return builder.Take();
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
