#include "functions/json/parsed_texts.h"

#include <functional>

#include "core/check.h"

namespace millrace::functions {
namespace {

// About what a full batch of ordinary JSON has. The texts past it are parsed by each call.
constexpr size_t kMostKeptNodes = 64 << 10;

bool LiesWithin(std::string_view part, std::string_view whole) {
  const std::less_equal<const char*> is_not_after;
  return is_not_after(whole.data(), part.data()) &&
         is_not_after(part.data() + part.size(), whole.data() + whole.size());
}

}  // namespace

const JsonNode* ParsedTexts::Parse(const ColumnPtr& column, std::string_view text) {
  if (readers_ < 2 || text.empty()) return document_.Parse(text);
  if (column != column_) {
    column_ = column;
    last_row_ = 0;
    roots_.assign(column->size(), kUnparsed);
    nodes_.clear();
    unescaped_.release();
  }
  uint32_t& place = roots_[RowOf(text)];
  if (place != kUnparsed) return place == kMalformed ? nullptr : &nodes_[place];
  const JsonNode* const root = document_.Parse(text);
  if (root == nullptr) {
    place = kMalformed;
  } else if (nodes_.size() + root->extent <= kMostKeptNodes) {
    place = nodes_.size();
    for (JsonNode node : std::span(root, root->extent)) {
      node.text = Keep(node.text, text);
      node.key = Keep(node.key, text);
      nodes_.push_back(node);
    }
  }
  return root;
}

// A call goes through the rows in order.
size_t ParsedTexts::RowOf(std::string_view text) {
  CHECK(LiesWithin(text, column_->data()), "a text is not of its column");
  const size_t offset = text.data() - column_->data().data();
  if (offset < column_->offsets()[last_row_]) last_row_ = 0;
  while (column_->offsets()[last_row_ + 1] <= offset) ++last_row_;
  return last_row_;
}

// What had escapes lies in the document's own memory, which the next text overwrites.
std::string_view ParsedTexts::Keep(std::string_view part, std::string_view text) {
  if (part.empty() || LiesWithin(part, text)) return part;
  auto* copy = static_cast<char*>(unescaped_.allocate(part.size(), 1));
  return {copy, CopyBytes(part, copy)};
}

}  // namespace millrace::functions
