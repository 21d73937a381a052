#include <absl/strings/ascii.h>

#include <utility>

#include "planner/diagnostics.h"
#include "planner/parser/grammar.h"

namespace millrace::planner {
namespace {

using ExprKind = ast::Expr::Kind;
using Bound = ast::FrameBound::Kind;

std::vector<ast::ExprPtr> ParseOneOrList(TokenCursor& in) {
  ast::ExprPtr value = ParseExpr(in);
  return value->IsCall("ROW") ? value->args : std::vector{value};
}

ast::ExprPtr ParseTableArgument(TokenCursor& in) {
  const SourceSpan start = in.Peek().span;
  ast::Expr argument{.kind = ExprKind::kTableArgument};
  if (in.At("TABLE (")) {
    in.Take();
    in.Take();
    ast::Query query{.span = start};
    query.select.items = {{.value = NewExpr({.kind = ExprKind::kStar, .span = start})}};
    query.select.from = ParseFrom(in);
    argument.query = std::make_shared<const ast::Query>(std::move(query));
    in.Expect(")");
  } else {
    argument.query = in.At("TABLE") ? ParseExplicitTable(in) : ParseQueryInParentheses(in);
  }
  ast::Window window{.span = in.Peek().span};
  if (in.Accept("PARTITION BY")) window.partition_by = ParseOneOrList(in);
  if (in.Accept("ORDER BY")) {
    for (const ast::ExprPtr& key : ParseOneOrList(in)) window.order_by.push_back({.value = key});
  }
  argument.over = std::make_shared<const ast::Window>(std::move(window));
  argument.span = in.SpanFrom(start);
  return NewExpr(std::move(argument));
}

ast::ExprPtr ParseArgument(TokenCursor& in, bool may_be_query) {
  if (in.At("TABLE") || (may_be_query && in.At("(") && in.AtQuery(1))) return ParseTableArgument(in);
  if (in.At("MODEL") && in.AtName(1)) RefuseUnsupported(in.Peek().span, "a MODEL argument");
  return ParseExpr(in);
}

void ParsePlainArguments(TokenCursor& in, ast::Expr& call) {
  if (in.At(")")) return;
  if (in.At("*")) {
    call.args.push_back(NewExpr({.kind = ExprKind::kStar, .span = in.Take().span}));
    return;
  }
  call.distinct = in.AcceptAny({"DISTINCT", "ALL"}) == "DISTINCT";
  const bool takes_table =
      IsOneOf(call.text, {"TUMBLE", "HOP", "CUMULATE", "SESSION", "TO_CHANGELOG", "FROM_CHANGELOG"});
  do {
    if (in.Peek(1).keyword != "=>") {
      call.args.push_back(ParseArgument(in, takes_table));
      continue;
    }
    const Token& name = in.Take();
    in.Take();
    call.args.push_back(NewExpr({.kind = ExprKind::kNamedArgument,
                                 .span = name.span,
                                 .text = absl::AsciiStrToUpper(name.text),
                                 .args = {ParseArgument(in, takes_table)}}));
  } while (in.Accept(","));
}

// Operands with a keyword or a comma before each but the first.
void ParseSeparated(TokenCursor& in, ast::Expr& call, std::initializer_list<std::string_view> keywords) {
  call.args.push_back(ParseOperand(in));
  for (const std::string_view keyword : keywords) {
    if (in.AcceptAny({keyword, ","}).empty()) return;
    call.args.push_back(ParseOperand(in));
  }
}

void ParseTrim(TokenCursor& in, ast::Expr& call) {
  const SourceSpan start = in.Peek().span;
  const std::string_view side = in.AcceptAny({"BOTH", "LEADING", "TRAILING"});
  ast::ExprPtr characters = NewString(" ", start);
  const bool from_at_once = in.Accept("FROM");
  ast::ExprPtr text = ParseExpr(in);
  if (!from_at_once && in.Accept("FROM")) characters = std::exchange(text, ParseExpr(in));
  call.args = {NewString(side.empty() ? "BOTH" : side, start), characters, text};
}

void ParseArguments(TokenCursor& in, ast::Expr& call) {
  const std::string_view name = call.text;
  if (name == "CAST" || name == "TRY_CAST") {
    call.kind = ExprKind::kCast;
    call.args = {ParseExpr(in)};
    in.Expect("AS");
    call.type = ParseType(in);
  } else if (IsOneOf(name, {"EXTRACT", "TIMESTAMPADD", "TIMESTAMPDIFF"})) {
    call.args = {ParseTimeUnit(in)};
    in.Expect(name == "EXTRACT" ? "FROM" : ",");
    for (ast::ExprPtr& arg : ParseExprList(in)) call.args.push_back(std::move(arg));
  } else if (IsOneOf(name, {"FLOOR", "CEIL", "CEILING"})) {
    call.args = ParseExprList(in);
    if (in.Accept("TO")) call.args.push_back(ParseTimeUnit(in));
  } else if (name == "SUBSTRING") {
    ParseSeparated(in, call, {"FROM", "FOR"});
  } else if (name == "POSITION") {
    ParseSeparated(in, call, {"IN", "FROM"});
  } else if (name == "OVERLAY") {
    ParseSeparated(in, call, {"PLACING", "FROM", "FOR"});
  } else if (name == "TRIM") {
    ParseTrim(in, call);
  } else if (!ParseJsonArguments(in, call)) {
    ParsePlainArguments(in, call);
  }
}

void ParseNullTreatment(TokenCursor& in, ast::Expr& call) {
  if (in.AcceptAny({"RESPECT NULLS", "IGNORE NULLS"}) == "IGNORE NULLS") call.ignore_nulls = true;
}

ast::FrameBound ParseFrameBound(TokenCursor& in) {
  if (in.Accept("CURRENT ROW")) return {};
  if (in.Accept("UNBOUNDED PRECEDING")) return {.kind = Bound::kUnboundedPreceding};
  if (in.Accept("UNBOUNDED FOLLOWING")) return {.kind = Bound::kUnboundedFollowing};
  ast::ExprPtr distance = ParseOperand(in);
  const bool preceding = in.ExpectAny({"PRECEDING", "FOLLOWING"}) == "PRECEDING";
  return {preceding ? Bound::kPreceding : Bound::kFollowing, std::move(distance)};
}

}  // namespace

ast::Window ParseWindow(TokenCursor& in) {
  ast::Window window{.span = in.Peek().span};
  if (!in.Accept("(")) {
    window.base = in.ExpectName("a window");
    return window;
  }
  if (in.AtName() && !IsOneOf(in.Peek().keyword, {"PARTITION", "ROWS", "RANGE"}))
    window.base = in.ExpectName("a window");
  if (in.Accept("PARTITION BY")) window.partition_by = ParseExprList(in);
  if (in.Accept("ORDER BY")) window.order_by = ParseOrderItems(in);
  if (const std::string_view unit = in.AcceptAny({"ROWS", "RANGE"}); !unit.empty()) {
    const bool between = in.Accept("BETWEEN");
    window.frame = {.rows = unit == "ROWS", .start = ParseFrameBound(in)};
    if (between) {
      in.Expect("AND");
      window.frame->end = ParseFrameBound(in);
    }
  }
  in.Expect(")");
  window.span = in.SpanFrom(window.span);
  return window;
}

ast::ExprPtr ParseCall(TokenCursor& in) {
  const SourceSpan start = in.Peek().span;
  ast::Expr call{.kind = ExprKind::kCall};
  do {
    call.text = absl::AsciiStrToUpper(in.Take().text);
  } while (in.Accept("."));
  in.Expect("(");
  ParseArguments(in, call);
  ParseNullTreatment(in, call);
  if (in.At("ORDER BY")) {
    RefuseUnsupported(in.Peek().span, "ORDER BY in an aggregate call",
                      "Flink ignores it, so leave it out for the same result");
  }
  in.Expect(")");
  ParseNullTreatment(in, call);
  if (in.At("WITHIN GROUP")) RefuseUnsupported(in.Peek().span, "WITHIN GROUP");
  if (in.Accept("FILTER (")) {
    in.Expect("WHERE");
    call.filter = ParseExpr(in);
    in.Expect(")");
  }
  if (in.Accept("OVER")) call.over = std::make_shared<const ast::Window>(ParseWindow(in));
  call.span = in.SpanFrom(start);
  return NewExpr(std::move(call));
}

}  // namespace millrace::planner
