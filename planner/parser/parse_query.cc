#include <absl/strings/ascii.h>

#include "planner/diagnostics.h"
#include "planner/parser/grammar.h"

namespace millrace::planner {
namespace {

using QueryKind = ast::Query::Kind;

ast::QueryPtr NewQuery(ast::Query query) { return std::make_shared<const ast::Query>(std::move(query)); }

ast::Name ParseHintWord(TokenCursor& in) {
  const Token::Kind kind = in.Peek().kind;
  if (kind != Token::Kind::kString && kind != Token::Kind::kNumber) {
    const ast::Path path = in.ExpectPath("an option of the hint");
    return {path.ToString(), path.span()};
  }
  const Token& token = in.Take();
  return {token.text, token.span};
}

ast::ExprPtr ParseGroupingItem(TokenCursor& in) {
  const SourceSpan start = in.Peek().span;
  if (in.Accept("( )")) return NewCall("ROW", {}, in.SpanFrom(start));
  if (!in.Accept("GROUPING SETS")) return ParseExpr(in);
  const TokenCursor::Level level(in);
  std::vector<ast::ExprPtr> sets;
  in.Expect("(");
  do {
    sets.push_back(ParseGroupingItem(in));
  } while (in.ExpectAny({",", ")"}) == ",");
  return NewCall("GROUPING SETS", std::move(sets), in.SpanFrom(start));
}

void ParseGroupBy(TokenCursor& in, ast::Select& select) {
  const SourceSpan start = in.Peek().span;
  if (!in.Accept("GROUP BY")) return;
  select.has_distinct_sets = in.AcceptAny({"DISTINCT", "ALL"}) == "DISTINCT";
  do {
    select.group_by.push_back(ParseGroupingItem(in));
  } while (in.Accept(","));
  select.group_by_span = in.SpanFrom(start);
}

ast::SelectItem ParseSelectItem(TokenCursor& in) {
  if (in.At("*")) return {.value = NewExpr({.kind = ast::Expr::Kind::kStar, .span = in.Take().span})};
  if (in.At("FROM")) in.Fail("an expression");
  ast::ExprPtr value = ParseExpr(in);
  if (value->kind == ast::Expr::Kind::kStar) return {.value = value};
  return {value, ParseAlias(in)};
}

ast::Select ParseSelect(TokenCursor& in) {
  ast::Select select{.hints = ParseHints(in)};
  if (const SourceSpan span = in.Peek().span; in.AcceptAny({"DISTINCT", "ALL"}) == "DISTINCT") select.distinct = span;
  do {
    select.items.push_back(ParseSelectItem(in));
  } while (in.Accept(","));
  if (in.Accept("FROM")) select.from = ParseFrom(in);
  if (in.Accept("WHERE")) select.where = ParseExpr(in);
  ParseGroupBy(in, select);
  if (in.Accept("HAVING")) select.having = ParseExpr(in);
  if (in.Accept("WINDOW")) {
    do {
      ast::Name name = in.ExpectName("a window name");
      in.Expect("AS");
      select.windows.push_back({std::move(name), ParseWindow(in)});
    } while (in.Accept(","));
  }
  if (in.Accept("QUALIFY")) select.qualify = ParseExpr(in);
  if (IsOneOf(in.Peek().keyword, {"FROM", "WHERE", "HAVING"}) || in.At("GROUP BY")) {
    Reject(in.Peek().span, in.Peek().keyword + " is out of place",
           "the order is SELECT, FROM, WHERE, GROUP BY, HAVING, WINDOW, QUALIFY, ORDER BY, LIMIT");
  }
  return select;
}

ast::Query ParseSimpleQuery(TokenCursor& in) {
  ast::Query query{.span = in.Peek().span};
  if (in.At("TABLE")) return *ParseExplicitTable(in);
  if (in.Accept("SELECT")) {
    query.select = ParseSelect(in);
  } else if (in.Accept("VALUES")) {
    query.kind = QueryKind::kValues;
    query.rows = ParseExprList(in);
    for (ast::ExprPtr& row : query.rows) {
      if (!row->IsCall("ROW")) row = NewCall("ROW", {row}, row->span);
    }
  } else if (in.At("(")) {
    query.kind = QueryKind::kNested;
    query.operands = {ParseQueryInParentheses(in)};
  } else {
    in.Fail("a query");
  }
  query.span = in.SpanFrom(query.span);
  return query;
}

// INTERSECT binds more tightly than UNION and EXCEPT.
ast::Query ParseSetOperations(TokenCursor& in, TokenCursor::Level& level, bool intersections) {
  const auto parse_operand = [&] { return intersections ? ParseSimpleQuery(in) : ParseSetOperations(in, level, true); };
  ast::Query query = parse_operand();
  while (true) {
    const SourceSpan start = in.Peek().span;
    const std::string_view name = intersections ? in.AcceptAny({"INTERSECT"}) : in.AcceptAny({"UNION", "EXCEPT"});
    if (name.empty()) return query;
    const bool all = in.AcceptAny({"ALL", "DISTINCT"}) == "ALL";
    using enum ast::SetOperator;
    const ast::SetOperator set_operator = intersections ? kIntersect : name == "UNION" ? kUnion : kExcept;
    if (query.kind != QueryKind::kSet || query.set_operator != set_operator || query.all != all) {
      level.Wrap();
      ast::QueryPtr first = NewQuery(std::move(query));
      query = {.kind = QueryKind::kSet,
               .span = in.SpanFrom(start),
               .operands = {first},
               .set_operator = set_operator,
               .all = all};
    }
    query.operands.push_back(NewQuery(parse_operand()));
  }
}

std::vector<ast::CommonTable> ParseWith(TokenCursor& in) {
  std::vector<ast::CommonTable> tables;
  if (!in.Accept("WITH")) return tables;
  if (in.At("RECURSIVE") && in.AtName(1)) Reject(in.Peek().span, "Flink SQL has no recursive queries");
  do {
    ast::CommonTable table{.name = in.ExpectName("a name for the query")};
    if (in.At("(")) table.columns = in.ExpectNameList();
    in.Expect("AS");
    table.query = ParseQueryInParentheses(in);
    tables.push_back(std::move(table));
  } while (in.Accept(","));
  return tables;
}

void ParseOrderAndLimit(TokenCursor& in, ast::Query& query) {
  const SourceSpan start = in.Peek().span;
  const size_t position = in.position();
  if (in.Accept("ORDER BY")) query.order_by = ParseOrderItems(in);
  if (in.Accept("LIMIT") && !in.Accept("ALL")) query.limit = in.ExpectCount("a number of rows");
  if (in.Accept("OFFSET")) {
    query.offset = in.ExpectCount("a number of rows");
    in.AcceptAny({"ROWS", "ROW"});
  }
  if (!query.limit && in.Accept("FETCH")) {
    in.ExpectAny({"FIRST", "NEXT"});
    query.limit = in.At("ROW") || in.At("ROWS") ? 1 : in.ExpectCount("a number of rows");
    in.ExpectAny({"ROWS ONLY", "ROW ONLY"});
  }
  if (in.position() > position) query.order_span = in.SpanFrom(start);
}

}  // namespace

ast::QueryPtr ParseQuery(TokenCursor& in) {
  TokenCursor::Level level(in);
  std::vector<ast::CommonTable> with = ParseWith(in);
  ast::Query query = ParseSetOperations(in, level, false);
  query.with = std::move(with);
  ParseOrderAndLimit(in, query);
  return NewQuery(std::move(query));
}

ast::QueryPtr ParseQueryInParentheses(TokenCursor& in) {
  in.Expect("(");
  ast::QueryPtr query = ParseQuery(in);
  in.Expect(")");
  return query;
}

ast::QueryPtr ParseExplicitTable(TokenCursor& in) {
  const SourceSpan start = in.Take().span;
  ast::TableRef table{.path = in.ExpectPath("a table name")};
  table.span = table.path.span();
  table.hints = ParseHints(in);
  ast::Query query{.span = in.SpanFrom(start)};
  query.select.items = {{.value = NewExpr({.kind = ast::Expr::Kind::kStar, .span = table.span})}};
  query.select.from = std::make_shared<const ast::TableRef>(std::move(table));
  return NewQuery(std::move(query));
}

std::vector<ast::OrderItem> ParseOrderItems(TokenCursor& in) {
  std::vector<ast::OrderItem> items;
  do {
    ast::OrderItem item{.value = ParseExpr(in)};
    item.descending = in.AcceptAny({"ASC", "DESC"}) == "DESC";
    item.nulls_last = in.Accept("NULLS") ? in.ExpectAny({"FIRST", "LAST"}) == "LAST" : item.descending;
    items.push_back(std::move(item));
  } while (in.Accept(","));
  return items;
}

std::optional<ast::Name> ParseAlias(TokenCursor& in) {
  if (in.Accept("AS")) return in.ExpectName("an alias");
  const bool begins_clause = (in.At("OFFSET") && in.Peek(1).kind == Token::Kind::kNumber) || in.At("END") ||
                             in.At("TABLESAMPLE") || in.At("PIVOT (") || in.At("UNPIVOT (");
  if (!in.AtName() || begins_clause) return std::nullopt;
  return in.ExpectName("an alias");
}

std::vector<ast::Hint> ParseHints(TokenCursor& outer) {
  std::vector<ast::Hint> hints;
  TokenCursor in(outer.sql(), outer.Peek().hints);
  while (in.Peek().kind != Token::Kind::kEnd) {
    ast::Hint hint{.name = in.ExpectName("a hint")};
    absl::AsciiStrToUpper(&hint.name.text);
    if (in.Accept("(") && !in.Accept(")")) {
      do {
        hint.options.push_back({.key = ParseHintWord(in)});
        if (in.Accept("=")) hint.options.back().value = ParseHintWord(in).text;
      } while (in.ExpectAny({",", ")"}) == ",");
    }
    hints.push_back(std::move(hint));
    in.Accept(",");
  }
  return hints;
}

}  // namespace millrace::planner
