#include "planner/parser/split_script.h"

#include <algorithm>
#include <optional>

#include "planner/parser/token_stream.h"
#include "planner/sql_session.h"

namespace millrace {
namespace {

struct Script {
  std::vector<ScriptStatement> statements;
  bool quits = false;
};

Script Split(std::string_view script) {
  if (script.size() >= UINT32_MAX) return {{{.text = std::string(script)}}};
  std::vector<ScriptStatement> statements;
  bool quits = false;
  uint32_t line = 1;
  uint32_t counted = 0;
  std::optional<uint32_t> begin;  // Where the open statement begins.
  std::string previous;           // The keyword of its last token.
  size_t tokens = 0;
  bool in_statement_set = false;
  planner::ForEachToken(script, [&](planner::Token token) {
    // The parser will refuse this statement, so no time is spent on finding its end.
    const bool takes_the_rest = tokens > planner::kMaxTokens;
    if (takes_the_rest) token = {.span = {0, static_cast<uint32_t>(script.size())}};
    if (token.kind != planner::Token::Kind::kEnd && (token.keyword != ";" || in_statement_set)) {
      if (!begin) begin = token.span.begin;
      if (previous == "STATEMENT" && token.keyword == "SET") in_statement_set = true;
      if ((previous == ";" || previous == "BEGIN") && token.keyword == "END") in_statement_set = false;
      previous = std::move(token.keyword);
      ++tokens;
    } else if (tokens == 1 && (previous == "QUIT" || previous == "EXIT")) {
      quits = true;
    } else if (begin) {
      line += std::count(script.begin() + counted, script.begin() + *begin, '\n');
      counted = *begin;
      statements.push_back({std::string(script.substr(*begin, token.span.end - *begin)), line, *begin});
      begin.reset();
      previous.clear();
      tokens = 0;
    }
    return !takes_the_rest && !quits;
  });
  return {std::move(statements), quits};
}

}  // namespace

std::vector<ScriptStatement> SplitScript(std::string_view script) { return Split(script).statements; }

bool ScriptQuits(std::string_view script) { return Split(script).quits; }

}  // namespace millrace
