#include "planner/parser/grammar.h"

// The escapes of JDBC and ODBC, which tools write in place of a database's own spelling.
namespace millrace::planner {
namespace {

using ExprKind = ast::Expr::Kind;

constexpr std::pair<std::string_view, std::string_view> kFunctionNames[] = {
    {"CHAR", "CHR"},    {"CURDATE", "CURRENT_DATE"}, {"CURTIME", "LOCALTIME"}, {"DATABASE", "CURRENT_DATABASE"},
    {"LCASE", "LOWER"}, {"LENGTH", "CHAR_LENGTH"},   {"UCASE", "UPPER"}};

ast::ExprPtr ParseConversion(TokenCursor& in, SourceSpan start) {
  ast::ExprPtr value = ParseExpr(in);
  in.Expect(",");
  const Token& name = in.Take();
  const uint32_t prefix = name.keyword.starts_with("SQL_") ? 4 : 0;
  TokenCursor type_name(in.sql(), {name.span.begin + prefix, name.span.end});
  const Type type = type_name.At("VARCHAR") ? Type::String() : ParseType(type_name);
  in.Expect(")");
  return NewExpr({.kind = ExprKind::kCast, .span = in.SpanFrom(start), .args = {std::move(value)}, .type = type});
}

ast::ExprPtr ParseFunction(TokenCursor& in, SourceSpan start) {
  if (in.Accept("CONVERT (")) return ParseConversion(in, start);
  if (in.Peek(1).keyword != "(") in.Fail("a function call");
  const ast::ExprPtr call = ParseCall(in);
  for (const auto& [escaped, name] : kFunctionNames) {
    if (call->IsCall(escaped)) return NewCall(name, call->args, call->span);
  }
  return call;
}

}  // namespace

ast::ExprPtr ParseEscape(TokenCursor& in) {
  const SourceSpan start = in.Take().span;
  const std::string_view kind = in.ExpectAny({"FN", "D", "T", "TS"});
  ast::ExprPtr value;
  if (kind == "FN") {
    value = ParseFunction(in, start);
  } else {
    const std::string text = in.ExpectString("a date or a time").text;
    const Type type = kind == "D" ? Type::Date() : kind == "T" ? Type::Time(0) : Type::Timestamp(6);
    value = NewExpr({.kind = ExprKind::kDateTime, .span = in.SpanFrom(start), .text = text, .type = type});
  }
  in.Expect("}");
  return value;
}

}  // namespace millrace::planner
