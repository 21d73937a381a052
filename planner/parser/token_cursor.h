#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "planner/parser/ast.h"
#include "planner/parser/lexer.h"

namespace millrace::planner {

// The most levels that a statement's syntax tree may have, so that code may recurse over one. A chain of AND, OR, ||
// or one set operator is one level, as is any list.
inline constexpr uint32_t kMaxNesting = 400;

// A position in the tokens of a statement, and the means to move on or to complain. A `phrase` is a run of keywords
// and symbols with spaces between them, such as "GROUP BY" or "TABLE (", and must outlive the cursor.
class TokenCursor {
 public:
  TokenCursor(std::string_view sql, SourceSpan range);

  // One level of the tree, for as long as its children are being parsed.
  class Level {
   public:
    explicit Level(TokenCursor& cursor);
    Level(const Level&) = delete;
    ~Level();
    // Says that all that was parsed at this level has become the child of a new node.
    void Wrap();

   private:
    TokenCursor& cursor_;
    uint32_t height_of_siblings_;
  };

  std::string_view sql() const { return sql_; }
  size_t position() const { return at_; }
  const Token& Peek(size_t ahead = 0) const { return tokens_[std::min(at_ + ahead, tokens_.size() - 1)]; }
  const Token& Take();
  SourceSpan SpanFrom(SourceSpan first) const { return {first.begin, tokens_[at_ - 1].span.end}; }
  // The tokens from `first` to here, with keywords in capitals and names in backticks.
  std::string NormalizedSql(size_t first) const;

  bool At(std::string_view phrase) const { return Match(phrase) > 0; }
  bool Accept(std::string_view phrase);
  void Expect(std::string_view phrase);
  // The first of the phrases that comes next, which is taken; or nothing.
  std::string_view AcceptAny(std::initializer_list<std::string_view> phrases);
  std::string_view ExpectAny(std::initializer_list<std::string_view> phrases);

  // Whether a name comes next. Only the words that would make a statement ambiguous are reserved.
  bool AtName(size_t ahead = 0) const;
  // Whether a query begins `ahead` tokens on, perhaps in parentheses.
  bool AtQuery(size_t ahead = 0) const;
  ast::Name ExpectName(std::string_view what);
  ast::Path ExpectPath(std::string_view what);
  std::vector<ast::Name> ExpectNameList();  // In parentheses.
  ast::Name ExpectString(std::string_view what);
  uint64_t ExpectCount(std::string_view what);

  [[noreturn]] void Fail(std::string_view expected) const;

 private:
  size_t Match(std::string_view phrase) const;
  std::string SuggestKeyword() const;
  void CheckNesting() const;

  std::string_view sql_;
  std::vector<Token> tokens_;
  std::vector<size_t> closing_;  // For an opening parenthesis, the position of its partner or of the end.
  std::vector<bool> is_name_;
  size_t at_ = 0;
  std::vector<std::string_view> tried_;  // The phrases that were looked for at this position.
  uint32_t depth_ = 0;
  uint32_t height_ = 0;  // The height of the innermost level's tallest finished child.
};

bool IsOneOf(std::string_view word, std::initializer_list<std::string_view> words);

}  // namespace millrace::planner
