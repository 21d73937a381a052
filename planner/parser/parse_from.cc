#include "planner/diagnostics.h"
#include "planner/parser/grammar.h"

namespace millrace::planner {
namespace {

using TableRefKind = ast::TableRef::Kind;

ast::TableRefPtr NewTableRef(ast::TableRef table) { return std::make_shared<const ast::TableRef>(std::move(table)); }

void ParseTableAlias(TokenCursor& in, ast::TableRef& table) {
  std::optional<ast::Name> alias = ParseAlias(in);
  if (!alias) return;
  table.alias = std::move(alias);
  if (in.At("(")) table.column_aliases = in.ExpectNameList();
}

bool AtFunction(const TokenCursor& in) { return in.AtName() && in.Peek(1).keyword == "("; }

ast::TableRef ParseTablePrimary(TokenCursor& in) {
  ast::TableRef table{.span = in.Peek().span, .lateral = in.Accept("LATERAL")};
  if (in.At("(") && in.AtQuery(1)) {
    table.kind = TableRefKind::kQuery;
    table.query = ParseQueryInParentheses(in);
  } else if (in.Accept("(")) {
    table = *ParseFrom(in);
    in.Expect(")");
    return table;
  } else if (const bool wrapped = in.Accept("TABLE ("); wrapped || AtFunction(in)) {
    if (!AtFunction(in)) in.Fail("a table function");
    table.kind = TableRefKind::kFunction;
    table.call = ParseCall(in);
    if (wrapped) in.Expect(")");
    table.with_ordinality = in.Accept("WITH ORDINALITY");
  } else {
    table.path = in.ExpectPath("a table name");
    table.hints = ParseHints(in);
  }
  table.span = in.SpanFrom(table.span);
  if (in.Accept("FOR")) {
    in.Expect("SYSTEM_TIME AS OF");
    table.as_of = ParseOperand(in);
  }
  return table;
}

ast::TableRefPtr ParseTable(TokenCursor& in) {
  ast::TableRef table = ParseTablePrimary(in);
  ParseTableAlias(in, table);
  if (in.At("MATCH_RECOGNIZE")) {
    ast::TableRefPtr input = NewTableRef(std::move(table));
    table = {.kind = TableRefKind::kMatch, .span = in.Take().span, .left = std::move(input)};
    table.match = std::make_shared<const ast::MatchRecognize>(ParseMatchRecognize(in));
    ParseTableAlias(in, table);
  }
  if (IsOneOf(in.Peek().keyword, {"TABLESAMPLE", "PIVOT", "UNPIVOT"})) {
    RefuseUnsupported(in.Peek().span, in.Peek().keyword);
  }
  return NewTableRef(std::move(table));
}

// Reads up to and including the word JOIN. Returns false if no join begins here.
bool ParseJoinKind(TokenCursor& in, ast::TableRef& join) {
  join.natural = in.Accept("NATURAL");
  const std::string_view side = in.AcceptAny({"INNER", "LEFT", "RIGHT", "FULL"});
  if (side.empty() && !join.natural) return in.Accept("JOIN");
  if (!side.empty() && side != "INNER") {
    join.join = side == "LEFT" ? ast::JoinKind::kLeft : side == "RIGHT" ? ast::JoinKind::kRight : ast::JoinKind::kFull;
    in.Accept("OUTER");
  }
  in.Expect("JOIN");
  return true;
}

void ParseJoinCondition(TokenCursor& in, ast::TableRef& join) {
  if (in.Accept("ON")) {
    join.condition = ParseExpr(in);
  } else if (in.Accept("USING")) {
    join.using_columns = in.ExpectNameList();
  } else {
    in.Fail("ON or USING");
  }
}

}  // namespace

// As in Flink, a comma binds as tightly as JOIN.
ast::TableRefPtr ParseFrom(TokenCursor& in) {
  TokenCursor::Level level(in);
  for (ast::TableRefPtr left = ParseTable(in);; level.Wrap()) {
    ast::TableRef join{.kind = TableRefKind::kJoin, .span = in.Peek().span, .left = left};
    const std::string_view cross = in.AcceptAny({",", "CROSS JOIN", "CROSS APPLY", "OUTER APPLY"});
    if (cross.empty() && !ParseJoinKind(in, join)) return left;
    join.span = in.SpanFrom(join.span);
    join.right = ParseTable(in);
    if (cross == "OUTER APPLY") join.join = ast::JoinKind::kLeft;
    if (cross.empty() && !join.natural) ParseJoinCondition(in, join);
    left = NewTableRef(std::move(join));
  }
}

}  // namespace millrace::planner
