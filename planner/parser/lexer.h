#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/error.h"

namespace millrace::planner {

struct Token {
  enum class Kind : uint8_t { kWord, kQuotedName, kString, kBinary, kNumber, kSymbol, kInvalid, kEnd };

  Kind kind = Kind::kEnd;
  SourceSpan span;
  std::string text;     // Without quotes and escapes. For kInvalid, what is wrong.
  std::string keyword;  // A word in capitals, or a symbol. Otherwise empty.
  SourceSpan hints;     // The inside of a /*+ ... */ comment just before the token, if there is one.
};

inline bool IsName(const Token& token) {
  return token.kind == Token::Kind::kWord || token.kind == Token::Kind::kQuotedName;
}

// The tokens of a range of `sql`, ending with kEnd. Never fails: what makes no token becomes kInvalid.
std::vector<Token> Tokenize(std::string_view sql, SourceSpan range);

}  // namespace millrace::planner
