#include "functions/json/document.h"

#include <boost/json/basic_parser_impl.hpp>
#include <cctype>
#include <functional>
#include <string>
#include <vector>

#include "core/data/buffer.h"
#include "functions/casts/from_text.h"
#include "functions/surrogates.h"

namespace millrace::functions {
namespace {

using Kind = JsonNode::Kind;
using Code = boost::system::error_code;
using Text = boost::json::string_view;

// Takes the events of Boost.JSON's parser. Its own tree would round numbers and drop repeated names.
class NodeBuilder {
 public:
  static constexpr size_t max_array_size = SIZE_MAX;
  static constexpr size_t max_object_size = SIZE_MAX;
  static constexpr size_t max_string_size = SIZE_MAX;
  static constexpr size_t max_key_size = SIZE_MAX;

  void Start(std::string_view text) {
    text_ = text;
    key_ = {};
    nodes_.clear();
    open_.clear();
    unescaped_.Clear();
    unescaped_.Reserve(text.size());  // No string grows, so none moves.
  }
  const JsonNode& root() const { return nodes_[0]; }

  bool on_null(Code&) { return Add(Kind::kNull, "null"); }
  bool on_bool(bool value, Code&) { return Add(Kind::kBoolean, value ? "true" : "false"); }
  bool on_int64(int64_t, Text text, Code&) { return Add(Kind::kNumber, text); }
  bool on_uint64(uint64_t, Text text, Code&) { return Add(Kind::kNumber, text); }
  bool on_double(double, Text text, Code&) { return Add(Kind::kNumber, text); }
  bool on_string_part(Text part, size_t, Code&) { return AddPart(part); }
  bool on_string(Text last_part, size_t size, Code&) { return Add(Kind::kString, WholeString(last_part, size)); }
  bool on_key_part(Text part, size_t, Code&) { return AddPart(part); }
  bool on_key(Text last_part, size_t size, Code&) {
    key_ = WholeString(last_part, size);
    return true;
  }
  bool on_array_begin(Code&) { return Open(Kind::kArray); }
  bool on_array_end(size_t size, Code&) { return Close(size); }
  bool on_object_begin(Code&) { return Open(Kind::kObject); }
  bool on_object_end(size_t size, Code&) { return Close(size); }

  bool on_document_begin(Code&) { return true; }
  bool on_document_end(Code&) { return true; }
  // The parser never calls these handlers, since it gets the whole text and comments are off.
  bool on_number_part(Text, Code&) { return true; }
  bool on_comment_part(Text, Code&) { return true; }
  bool on_comment(Text, Code&) { return true; }

 private:
  bool Add(Kind kind, std::string_view text) {
    nodes_.push_back({.kind = kind, .text = text, .key = std::exchange(key_, {})});
    return true;
  }

  bool Open(Kind kind) {
    open_.push_back(nodes_.size());
    return Add(kind, {});
  }

  bool Close(size_t size) {
    JsonNode& node = nodes_[open_.back()];
    node.size = static_cast<uint32_t>(size);
    node.extent = static_cast<uint32_t>(nodes_.size() - open_.back());
    open_.pop_back();
    return true;
  }

  bool AddPart(std::string_view part) {
    unescaped_.Append(part);
    return true;
  }

  // A string without escapes is not copied.
  std::string_view WholeString(std::string_view last_part, size_t size) {
    const std::less<const char*> precedes;
    const bool is_in_text = precedes(text_.data(), last_part.data()) && precedes(last_part.data(), text_.end());
    if (is_in_text && last_part.size() == size) return last_part;
    AddPart(last_part);
    return unescaped_.view().substr(unescaped_.size() - size);
  }

  std::string_view text_;
  std::string_view key_;
  std::vector<JsonNode> nodes_;
  std::vector<size_t> open_;  // The arrays and objects that have not ended.
  Buffer unescaped_;
};

boost::json::parse_options OptionsFor(size_t max_depth) {
  boost::json::parse_options options;
  options.max_depth = max_depth;
  options.numbers = boost::json::number_precision::none;
  options.allow_invalid_utf8 = true;
  return options;
}

// What the \uXXXX at that place stands for, or 0.
char32_t EscapedUnit(std::string_view text, size_t at) {
  return at + 6 <= text.size() && text.substr(at, 2) == "\\u" ? ParseHex(text.substr(at + 2, 4)).value_or(0) : 0;
}

// Java takes half of a surrogate pair, and writes it as a question mark. The parser would refuse it.
// Returns the text, or a copy in `mended` with that character's escape in place of each half.
std::string_view WithoutLoneSurrogates(std::string_view text, std::string& mended) {
  mended.clear();
  for (size_t at = text.find('\\'); at != std::string_view::npos; at = text.find('\\', at + 2)) {
    const char32_t unit = EscapedUnit(text, at);
    if (IsHighSurrogate(unit) && IsLowSurrogate(EscapedUnit(text, at + 6))) {
      at += 6;
    } else if (IsHighSurrogate(unit) || IsLowSurrogate(unit)) {
      if (mended.empty()) mended = text;
      mended.replace(at + 2, 4, "003F");
    }
  }
  return mended.empty() ? text : mended;
}

}  // namespace

const JsonNode* JsonNode::Member(std::string_view name) const {
  const JsonNode* found = nullptr;
  for (const JsonNode& member : *this) {
    if (kind == Kind::kObject && member.key == name) found = &member;
  }
  return found;
}

struct JsonDocument::Parser {
  explicit Parser(size_t max_depth) : events(OptionsFor(max_depth)) {}

  boost::json::basic_parser<NodeBuilder> events;
  std::string mended_text;
};

JsonDocument::JsonDocument(size_t max_depth) : parser_(std::make_unique<Parser>(max_depth)) {}

JsonDocument::~JsonDocument() = default;

const JsonNode* JsonDocument::Parse(std::string_view text) {
  if (text.empty()) return nullptr;
  text = WithoutLoneSurrogates(text, parser_->mended_text);
  parser_->events.reset();
  parser_->events.handler().Start(text);
  Code failure;
  const size_t taken = parser_->events.write_some(/*more=*/false, text.data(), text.size(), failure);
  if (failure) return nullptr;
  // The parser also takes the spaces after the value.
  rest_ = text.substr(text.find_last_not_of(" \t\r\n", taken - 1) + 1);
  const JsonNode& root = parser_->events.handler().root();
  if (root.kind >= Kind::kString || rest_.empty()) return &root;
  // A number must end at a space, and a word wherever a name would.
  const auto next = static_cast<unsigned char>(rest_[0]);
  const bool goes_on = root.kind == Kind::kNumber ? next > ' ' : std::isalnum(next) != 0 || next == '_';
  return goes_on ? nullptr : &root;
}

}  // namespace millrace::functions
