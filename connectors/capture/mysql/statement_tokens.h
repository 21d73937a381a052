#pragma once

#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace millrace::connectors::capture::mysql {

struct StatementToken {
  enum class Kind : uint8_t { kWord, kQuoted, kSign };

  // Whether it is that keyword or sign, which is given in small letters.
  bool Is(std::string_view word) const;

  Kind kind = Kind::kSign;
  std::string text;  // Without its quotes and escapes.
};

// The first tokens of a statement in MySQL's SQL. The content of a /*! comment counts, as it does for the server.
std::vector<StatementToken> TokenizeStatement(std::string_view sql, size_t most = SIZE_MAX, bool has_escapes = true);

// Walks through tokens. Past their end it finds an empty sign.
class TokenWalk {
 public:
  explicit TokenWalk(std::span<const StatementToken> tokens) : rest_(tokens) {}

  bool AtEnd() const { return rest_.empty(); }
  const StatementToken& Peek() const;
  const StatementToken& Next();
  // Passes the words if they all come next.
  bool Accept(std::initializer_list<std::string_view> words);
  bool Accept(std::string_view word) { return Accept({word}); }
  bool AcceptAny(std::initializer_list<std::string_view> words);
  // Whether the words come anywhere in the rest.
  bool Has(std::initializer_list<std::string_view> words) const;
  // The rest, or as much as a bracket that has been passed encloses, cut at the commas outside further brackets.
  std::vector<TokenWalk> Items();
  // The rest without what lies in brackets.
  std::vector<StatementToken> OutsideBrackets() const;

 private:
  std::span<const StatementToken> rest_;
};

}  // namespace millrace::connectors::capture::mysql
