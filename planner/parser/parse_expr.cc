#include "planner/diagnostics.h"
#include "planner/parser/grammar.h"

namespace millrace::planner {
namespace {

using ExprKind = ast::Expr::Kind;

// From the loosest to the tightest.
enum Precedence : uint8_t { kNone, kOr, kAnd, kNot, kIs, kComparison, kMembership, kSum, kProduct, kSign };

ast::ExprPtr ParseAbove(TokenCursor& in, Precedence floor);

Precedence NextOperator(const TokenCursor& in) {
  const std::string_view word = in.Peek().keyword;
  if (word == "OR") return kOr;
  if (word == "AND") return kAnd;
  if (word == "IS") return kIs;
  if (IsOneOf(word, {"=", "<>", "!=", "<", "<=", ">", ">=", "OVERLAPS"})) return kComparison;
  if (IsOneOf(in.Peek(word == "NOT").keyword, {"IN", "BETWEEN", "LIKE", "SIMILAR"})) return kMembership;
  if (word == "+" || word == "-") return kSum;
  return IsOneOf(word, {"*", "/", "%", "||"}) ? kProduct : kNone;
}

ast::ExprPtr NegatedIf(bool negated, ast::ExprPtr value) {
  return negated ? NewCall("NOT", {value}, value->span) : value;
}

ast::ExprPtr ParseCase(TokenCursor& in) {
  const SourceSpan start = in.Take().span;
  ast::Expr result{.kind = ExprKind::kCall, .text = "CASE"};
  if (!in.At("WHEN")) result = {.kind = ExprKind::kSimpleCase, .args = {ParseExpr(in)}};
  in.Expect("WHEN");
  do {
    result.args.push_back(result.kind == ExprKind::kCall ? ParseExpr(in) : NewCall("ROW", ParseExprList(in), start));
    in.Expect("THEN");
    result.args.push_back(ParseExpr(in));
  } while (in.Accept("WHEN"));
  result.args.push_back(in.Accept("ELSE") ? ParseExpr(in) : NewExpr({.span = start}));
  in.Expect("END");
  result.span = in.SpanFrom(start);
  return NewExpr(std::move(result));
}

ast::ExprPtr ParseSubquery(TokenCursor& in, ExprKind kind, SourceSpan start) {
  ast::QueryPtr query = ParseQueryInParentheses(in);
  return NewExpr({.kind = kind, .span = in.SpanFrom(start), .query = std::move(query)});
}

ast::ExprPtr ParseParenthesized(TokenCursor& in) {
  const SourceSpan start = in.Peek().span;
  if (in.AtQuery(1)) return ParseSubquery(in, ExprKind::kSubquery, start);
  in.Take();
  std::vector<ast::ExprPtr> items = ParseExprList(in);
  in.Expect(")");
  if (items.size() == 1 && items[0]->IsCall("-") && items[0]->args.size() == 2) {
    if (const ast::ExprPtr unit = ParseIntervalQualifier(in)) {
      return NewCall("TIME DIFFERENCE", {items[0]->args[0], items[0]->args[1], unit}, in.SpanFrom(start));
    }
  }
  return items.size() == 1 ? items[0] : NewCall("ROW", std::move(items), in.SpanFrom(start));
}

ast::ExprPtr ParseConstructor(TokenCursor& in) {
  const Token& name = in.Take();
  in.Take();
  std::vector<ast::ExprPtr> items = ParseExprList(in);
  in.Expect("]");
  return NewCall(name.keyword, std::move(items), in.SpanFrom(name.span));
}

bool AtCall(const TokenCursor& in) {
  if (in.At("LEFT (") || in.At("RIGHT (")) return true;
  size_t ahead = 0;
  while (in.AtName(ahead) && in.Peek(ahead + 1).keyword == ".") ahead += 2;
  return in.AtName(ahead) && in.Peek(ahead + 1).keyword == "(";
}

ast::ExprPtr ParsePrimary(TokenCursor& in) {
  const SourceSpan start = in.Peek().span;
  if (ast::ExprPtr literal = ParseLiteral(in)) return literal;
  if (in.At("(")) return ParseParenthesized(in);
  if (in.At("CASE")) return ParseCase(in);
  if (in.At("{")) return ParseEscape(in);
  if (in.At("ARRAY [") || in.At("MAP [")) return ParseConstructor(in);
  if (in.At("EXISTS (")) return ParseSubquery(in, ExprKind::kExists, in.Take().span);
  if (AtCall(in)) return ParseCall(in);
  if (in.At("?")) RefuseUnsupported(start, "a dynamic parameter");
  if (IsOneOf(in.Peek().keyword,
              {"CURRENT_DATE", "CURRENT_TIME", "CURRENT_TIMESTAMP", "LOCALTIME", "LOCALTIMESTAMP"})) {
    const Token& word = in.Take();
    return NewExpr({.kind = ExprKind::kCall, .span = start, .text = word.keyword, .path = {{{word.text, start}}}});
  }
  ast::Path path = in.ExpectPath("an expression");
  const ExprKind kind = in.Accept(". *") ? ExprKind::kStar : ExprKind::kName;
  return NewExpr({.kind = kind, .span = in.SpanFrom(start), .path = std::move(path)});
}

ast::ExprPtr ParsePrefixed(TokenCursor& in, TokenCursor::Level& level) {
  const SourceSpan start = in.Peek().span;
  if (in.At("NOT") || ((in.At("-") || in.At("+")) && in.Peek(1).kind != Token::Kind::kNumber)) {
    const std::string& name = in.Take().keyword;
    ast::ExprPtr operand = ParseAbove(in, name == "NOT" ? kNot : kSign);
    return NewCall(name, {std::move(operand)}, in.SpanFrom(start));
  }
  for (ast::ExprPtr value = ParsePrimary(in);; level.Wrap()) {
    if (in.Accept("[")) {
      ast::ExprPtr index = ParseExpr(in);
      in.Expect("]");
      value = NewCall("ITEM", {value, index}, in.SpanFrom(start));
    } else if (in.Accept(".")) {
      ast::Name field = in.ExpectName("a field name");
      value = NewExpr({.kind = ExprKind::kField, .span = in.SpanFrom(start), .args = {value}, .path = {{field}}});
    } else {
      return value;
    }
  }
}

ast::ExprPtr ParseIs(TokenCursor& in, const ast::ExprPtr& left) {
  const bool negated = in.Accept("NOT");
  const std::string_view test = in.ExpectAny({"NULL", "TRUE", "FALSE", "UNKNOWN", "DISTINCT FROM", "JSON"});
  if (test == "JSON") {
    const std::string_view shape = in.AcceptAny({"VALUE", "SCALAR", "ARRAY", "OBJECT"});
    const SourceSpan span = in.SpanFrom(left->span);
    return NegatedIf(negated, NewCall("IS JSON", {left, NewString(shape.empty() ? "VALUE" : shape, span)}, span));
  }
  std::vector<ast::ExprPtr> args{left};
  if (test == "DISTINCT FROM") args.push_back(ParseAbove(in, kComparison));
  const std::string name = (negated ? "IS NOT " : "IS ") + std::string(test == "UNKNOWN" ? "NULL" : test);
  return NewCall(name, std::move(args), in.SpanFrom(left->span));
}

std::string_view Opposite(std::string_view comparison) {
  constexpr std::string_view kPairs[] = {"=", "<>", "<", ">=", ">", "<="};
  size_t at = 0;
  while (kPairs[at] != comparison) ++at;
  return kPairs[at ^ 1];
}

// What follows IN, SOME or ALL: a query or a list.
ast::ExprPtr ParseSome(TokenCursor& in, const ast::ExprPtr& left, std::string_view comparison) {
  if (in.At("(") && in.AtQuery(1)) {
    ast::QueryPtr query = ParseQueryInParentheses(in);
    return NewExpr({.kind = ExprKind::kSome,
                    .span = in.SpanFrom(left->span),
                    .text = std::string(comparison),
                    .args = {left},
                    .query = std::move(query)});
  }
  in.Expect("(");
  std::vector<ast::ExprPtr> items = ParseExprList(in);
  in.Expect(")");
  const SourceSpan span = in.SpanFrom(left->span);
  if (comparison == "=" && !left->IsCall("ROW")) {
    items.insert(items.begin(), left);
    return NewCall("IN", std::move(items), span);
  }
  items = {left, NewCall("ROW", std::move(items), span)};
  return NewExpr({.kind = ExprKind::kSome, .span = span, .text = std::string(comparison), .args = std::move(items)});
}

ast::ExprPtr ParseMembership(TokenCursor& in, const ast::ExprPtr& left, std::string_view name) {
  if (name == "IN") return ParseSome(in, left, "=");
  ast::Expr result{.kind = ExprKind::kCall, .text = std::string(name), .args = {left}};
  if (name == "BETWEEN") {
    result.kind = ExprKind::kBetween;
    result.text = in.AcceptAny({"SYMMETRIC", "ASYMMETRIC"}) == "SYMMETRIC" ? "SYMMETRIC" : "";
    result.args.push_back(ParseOperand(in));
    in.Expect("AND");
    result.args.push_back(ParseOperand(in));
  } else {
    result.args.push_back(ParseOperand(in));
    if (in.Accept("ESCAPE")) result.args.push_back(ParseOperand(in));
  }
  result.span = in.SpanFrom(left->span);
  return NewExpr(std::move(result));
}

ast::ExprPtr ParseInfix(TokenCursor& in, const ast::ExprPtr& left, Precedence precedence) {
  if (precedence == kMembership) {
    const bool negated = in.Accept("NOT");
    return NegatedIf(negated, ParseMembership(in, left, in.ExpectAny({"IN", "BETWEEN", "LIKE", "SIMILAR TO"})));
  }
  std::string_view name = in.Take().keyword;
  if (name == "IS") return ParseIs(in, left);
  if (name == "!=") name = "<>";
  if (precedence == kComparison && name != "OVERLAPS" && in.Peek(1).keyword == "(") {
    if (in.Accept("SOME") || in.Accept("ANY")) return ParseSome(in, left, name);
    if (in.Accept("ALL")) return NegatedIf(true, ParseSome(in, left, Opposite(name)));
  }
  std::vector<ast::ExprPtr> args{left};
  do {
    args.push_back(ParseAbove(in, precedence));
  } while (IsOneOf(name, {"AND", "OR", "||"}) && in.Accept(name));
  return NewCall(name, std::move(args), in.SpanFrom(left->span));
}

// An expression whose operators all bind more tightly than `floor`.
ast::ExprPtr ParseAbove(TokenCursor& in, Precedence floor) {
  TokenCursor::Level level(in);
  ast::ExprPtr value = ParsePrefixed(in, level);
  for (Precedence next = NextOperator(in); next > floor; next = NextOperator(in)) {
    level.Wrap();
    value = ParseInfix(in, value, next);
  }
  return value;
}

}  // namespace

ast::ExprPtr NewExpr(ast::Expr expr) { return std::make_shared<const ast::Expr>(std::move(expr)); }

ast::ExprPtr NewCall(std::string_view name, std::vector<ast::ExprPtr> args, SourceSpan span) {
  return NewExpr({.kind = ExprKind::kCall, .span = span, .text = std::string(name), .args = std::move(args)});
}

ast::ExprPtr NewString(std::string_view text, SourceSpan span) {
  return NewExpr({.kind = ExprKind::kString, .span = span, .text = std::string(text)});
}

ast::ExprPtr ParseExpr(TokenCursor& in) { return ParseAbove(in, kNone); }
ast::ExprPtr ParseOperand(TokenCursor& in) { return ParseAbove(in, kMembership); }

std::vector<ast::ExprPtr> ParseExprList(TokenCursor& in) {
  std::vector<ast::ExprPtr> items;
  do {
    items.push_back(ParseExpr(in));
  } while (in.Accept(","));
  return items;
}

}  // namespace millrace::planner
