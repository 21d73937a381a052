#include "planner/diagnostics.h"
#include "planner/parser/grammar.h"

namespace millrace::planner {
namespace {

using PatternKind = ast::Pattern::Kind;
using Skip = ast::MatchRecognize::Skip;

ast::Pattern ParsePattern(TokenCursor& in);

ast::Pattern ParsePatternPrimary(TokenCursor& in) {
  ast::Pattern pattern{.span = in.Peek().span};
  if (in.Accept("(")) {
    pattern = {.kind = PatternKind::kSequence, .span = pattern.span, .parts = {ParsePattern(in)}};
    in.Expect(")");
  } else if (in.Accept("{ -")) {
    pattern = {.kind = PatternKind::kExclude, .span = pattern.span, .parts = {ParsePattern(in)}};
    in.Expect("- }");
  } else if (in.Accept("PERMUTE (")) {
    pattern.kind = PatternKind::kPermute;
    do {
      pattern.parts.push_back(ParsePattern(in));
    } while (in.ExpectAny({",", ")"}) == ",");
  } else {
    pattern.variable = in.ExpectName("a pattern variable").text;
  }
  pattern.span = in.SpanFrom(pattern.span);
  return pattern;
}

ast::Pattern ParseQuantified(TokenCursor& in) {
  ast::Pattern operand = ParsePatternPrimary(in);
  const std::string_view symbol = in.At("{ -") ? "" : in.AcceptAny({"*", "+", "?", "{"});
  if (symbol.empty()) return operand;
  ast::Pattern repeat{.kind = PatternKind::kRepeat, .span = operand.span, .min = symbol == "+"};
  repeat.parts.push_back(std::move(operand));
  if (symbol == "{") {
    repeat.min = in.At(",") ? 0 : in.ExpectCount("a count");
    repeat.max = repeat.min;
    if (in.Accept(",")) repeat.max = in.At("}") ? std::nullopt : std::optional(in.ExpectCount("a count"));
    in.Expect("}");
  } else if (symbol != "?") {
    repeat.max.reset();
  }
  repeat.reluctant = in.Accept("?");
  repeat.span = in.SpanFrom(repeat.span);
  if (repeat.max && *repeat.max < repeat.min) Reject(repeat.span, "the upper bound is less than the lower bound");
  return repeat;
}

ast::Pattern ParsePattern(TokenCursor& in) {
  const TokenCursor::Level level(in);
  ast::Pattern alternatives{.kind = PatternKind::kAlternatives, .span = in.Peek().span};
  do {
    ast::Pattern sequence{.kind = PatternKind::kSequence, .span = in.Peek().span};
    do {
      sequence.parts.push_back(ParseQuantified(in));
    } while (in.AtName() || in.At("(") || in.At("{ -"));
    sequence.span = in.SpanFrom(sequence.span);
    alternatives.parts.push_back(std::move(sequence));
  } while (in.Accept("|"));
  alternatives.span = in.SpanFrom(alternatives.span);
  return alternatives.parts.size() == 1 ? std::move(alternatives.parts[0]) : std::move(alternatives);
}

void ParseMeasures(TokenCursor& in, ast::MatchRecognize& match) {
  do {
    if (in.AtName(1) && in.Peek(2).keyword == "(") in.AcceptAny({"RUNNING", "FINAL"});
    ast::ExprPtr value = ParseExpr(in);
    in.Expect("AS");
    match.measures.push_back({value, in.ExpectName("a name for the measure")});
  } while (in.Accept(","));
}

void ParseSkip(TokenCursor& in, ast::MatchRecognize& match) {
  in.Expect("MATCH SKIP");
  const std::string_view skip = in.ExpectAny({"PAST LAST ROW", "TO NEXT ROW", "TO FIRST", "TO LAST", "TO"});
  if (skip.ends_with("ROW")) {
    match.skip = skip == "TO NEXT ROW" ? Skip::kToNextRow : Skip::kPastLastRow;
  } else {
    match.skip = skip == "TO FIRST" ? Skip::kToFirst : Skip::kToLast;
    match.skip_to = in.ExpectName("a pattern variable");
  }
}

}  // namespace

ast::MatchRecognize ParseMatchRecognize(TokenCursor& in) {
  ast::MatchRecognize match;
  in.Expect("(");
  if (in.Accept("PARTITION BY")) match.partition_by = ParseExprList(in);
  if (in.Accept("ORDER BY")) match.order_by = ParseOrderItems(in);
  if (in.Accept("MEASURES")) ParseMeasures(in, match);
  if (const SourceSpan start = in.Peek().span; in.Accept("ALL ROWS PER MATCH")) match.all_rows = in.SpanFrom(start);
  in.Accept("ONE ROW PER MATCH");
  if (in.Accept("AFTER")) ParseSkip(in, match);
  in.Expect("PATTERN (");
  match.pattern = ParsePattern(in);
  in.Expect(")");
  if (in.Accept("WITHIN")) match.within = ParseOperand(in);
  if (in.At("SUBSET")) {
    match.subsets = in.Take().span;
    do {
      in.ExpectName("a name for the subset");
      in.Expect("=");
      in.ExpectNameList();
    } while (in.Accept(","));
  }
  in.Expect("DEFINE");
  do {
    ast::Name variable = in.ExpectName("a pattern variable");
    in.Expect("AS");
    match.definitions.push_back({ParseExpr(in), std::move(variable)});
  } while (in.ExpectAny({",", ")"}) == ",");
  return match;
}

}  // namespace millrace::planner
