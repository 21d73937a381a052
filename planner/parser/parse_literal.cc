#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include "planner/diagnostics.h"
#include "planner/parser/grammar.h"

namespace millrace::planner {
namespace {

using ExprKind = ast::Expr::Kind;

struct IntervalUnit {
  std::string_view name;
  bool in_months;
  int64_t size;    // In months or milliseconds.
  char separator;  // What comes before it in a literal of several fields, if it can follow the unit above.
};

constexpr IntervalUnit kIntervalUnits[] = {
    {"QUARTER", true, 3, 0},         {"YEAR", true, 12, 0},         {"MONTH", true, 1, '-'},
    {"WEEK", false, 604'800'000, 0}, {"DAY", false, 86'400'000, 0}, {"HOUR", false, 3'600'000, ' '},
    {"MINUTE", false, 60'000, ':'},  {"SECOND", false, 1'000, ':'}, {"MILLISECOND", false, 1, 0}};

const IntervalUnit* FindIntervalUnit(std::string_view word) {
  if (word.ends_with('S')) word.remove_suffix(1);
  for (const IntervalUnit& unit : kIntervalUnits) {
    if (unit.name == word) return &unit;
  }
  return nullptr;
}

// `digits` is set to the precision that may follow the unit.
const IntervalUnit* ParseIntervalUnit(TokenCursor& in, uint64_t* digits = nullptr) {
  const IntervalUnit* unit = FindIntervalUnit(in.Peek().keyword);
  if (unit == nullptr) in.Fail("YEAR, MONTH, DAY, HOUR, MINUTE or SECOND");
  in.Take();
  if (!in.Accept("(")) return unit;
  const uint64_t precision = in.ExpectCount("a precision");
  if (digits != nullptr) *digits = precision;
  if (in.Accept(",")) in.ExpectCount("a precision");
  in.Expect(")");
  return unit;
}

bool Consume(std::string_view& text, char c) {
  if (!text.starts_with(c)) return false;
  text.remove_prefix(1);
  return true;
}

// The months or milliseconds of a text such as "-1 02:03:04.5", which has a field for each unit of a range.
std::optional<int64_t> IntervalLength(std::string_view text, const IntervalUnit* first, const IntervalUnit* last) {
  while (Consume(text, ' ')) continue;
  const bool negative = Consume(text, '-');
  if (!negative) Consume(text, '+');
  int64_t total = 0;
  for (const IntervalUnit* unit = first; unit <= last; ++unit) {
    if (unit != first && !Consume(text, unit->separator)) return std::nullopt;
    int64_t count = 0;
    size_t digits = 0;
    for (; !text.empty() && absl::ascii_isdigit(text[0]) && digits < 10; text.remove_prefix(1), ++digits) {
      count = count * 10 + (text[0] - '0');
    }
    if (digits == 0 || (unit != first && count * unit->size >= unit[-1].size)) return std::nullopt;
    total += count * unit->size;
  }
  if (last->name == "SECOND" && Consume(text, '.')) {
    for (int64_t weight = 100; !text.empty() && absl::ascii_isdigit(text[0]); text.remove_prefix(1), weight /= 10) {
      total += (text[0] - '0') * weight;
    }
  }
  while (Consume(text, ' ')) continue;
  if (!text.empty() || (first->in_months && total > INT32_MAX)) return std::nullopt;
  return negative ? -total : total;
}

ast::ExprPtr NewInterval(int64_t length, const IntervalUnit& unit, SourceSpan span) {
  return NewExpr({.kind = ExprKind::kInterval,
                  .span = span,
                  .text = std::to_string(length),
                  .type = unit.in_months ? Type::IntervalYearMonth() : Type::IntervalDayTime()});
}

ast::ExprPtr ParseInterval(TokenCursor& in) {
  const SourceSpan start = in.Take().span;
  const int sign = in.AcceptAny({"-", "+"}) == "-" ? -1 : 1;
  if (in.Peek().kind != Token::Kind::kString && in.Peek().kind != Token::Kind::kNumber) {
    // A unit after the parentheses is this interval's, not that of a difference inside them.
    const bool enclosed = in.At("(") && !in.AtQuery(1) && in.Accept("(");
    ast::ExprPtr count = enclosed ? ParseExpr(in) : ParseOperand(in);
    if (enclosed) in.Expect(")");
    const IntervalUnit& unit = *ParseIntervalUnit(in);
    return NewCall("*", {count, NewInterval(sign * unit.size, unit, start)}, in.SpanFrom(start));
  }
  const Token& literal = in.Take();
  const std::string& text = literal.text;
  uint64_t precision = 2;
  const IntervalUnit* first = ParseIntervalUnit(in, &precision);
  const IntervalUnit* last = first;
  if (in.At("TO") && FindIntervalUnit(in.Peek(1).keyword) != nullptr) {
    in.Take();
    last = ParseIntervalUnit(in);
  }
  const std::optional<int64_t> length = last >= first ? IntervalLength(text, first, last) : std::nullopt;
  if (!length) {
    Reject(in.SpanFrom(start), fmt::format("'{}' is not an interval in these units", Sample(text)),
           "write it like INTERVAL '90' MINUTE, INTERVAL '1 02:03:04.5' DAY TO SECOND or INTERVAL '1-6' YEAR TO MONTH");
  }
  const size_t digits = std::to_string(std::abs(*length) / first->size).size();
  if (digits > precision && literal.kind == Token::Kind::kString && first->size > 1) {
    Reject(in.SpanFrom(start), fmt::format("'{}' has more than the {} digits that its unit allows", text, precision),
           fmt::format("give the unit a precision: {}({})", first->name, digits));
  }
  return NewInterval(sign * *length, *first, in.SpanFrom(start));
}

bool AtInterval(const TokenCursor& in) {
  if (!in.At("INTERVAL")) return false;
  const size_t value = IsOneOf(in.Peek(1).keyword, {"-", "+"}) ? 2 : 1;
  return in.Peek(value).kind == Token::Kind::kString || in.Peek(value).keyword == "(" ||
         FindIntervalUnit(in.Peek(value + 1).keyword) != nullptr;
}

ast::ExprPtr ParseDateTime(TokenCursor& in) {
  const SourceSpan start = in.Peek().span;
  const bool local = in.At("TIMESTAMP WITH LOCAL TIME ZONE");
  if (!local &&
      (in.Peek(1).kind != Token::Kind::kString || !IsOneOf(in.Peek().keyword, {"DATE", "TIME", "TIMESTAMP"}))) {
    return nullptr;
  }
  const Type type = ParseType(in);
  const std::string text = in.ExpectString("a timestamp").text;
  return NewExpr({.kind = ExprKind::kDateTime, .span = in.SpanFrom(start), .text = text, .type = type});
}

ast::ExprPtr ParseDecimal(TokenCursor& in, SourceSpan start) {
  const std::string text(absl::StripAsciiWhitespace(in.Take().text));
  const std::string_view digits = std::string_view(text).substr(text.starts_with('-') || text.starts_with('+'));
  const std::vector<Token> tokens = Tokenize(digits, {0, static_cast<uint32_t>(digits.size())});
  if (tokens[0].kind != Token::Kind::kNumber || tokens[0].text != digits) {
    Reject(in.SpanFrom(start), fmt::format("'{}' is not a number", Sample(text)));
  }
  return NewExpr(
      {.kind = ExprKind::kNumber, .span = in.SpanFrom(start), .text = (text[0] == '-' ? "-" : "") + tokens[0].text});
}

// Strings on successive lines are one literal.
ast::ExprPtr ParseString(TokenCursor& in) {
  const SourceSpan start = in.Peek().span;
  std::string text = in.Take().text;
  while (in.Peek().kind == Token::Kind::kString) {
    const uint32_t end = in.SpanFrom(start).end;
    if (in.sql().substr(end, in.Peek().span.begin - end).find('\n') == std::string_view::npos) break;
    text += in.Take().text;
  }
  return NewString(text, in.SpanFrom(start));
}

}  // namespace

ast::ExprPtr ParseIntervalQualifier(TokenCursor& in) {
  const SourceSpan start = in.Peek().span;
  if (!IsOneOf(in.Peek().keyword, {"YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND"})) return nullptr;
  const IntervalUnit& unit = *ParseIntervalUnit(in);
  if (in.At("TO") && FindIntervalUnit(in.Peek(1).keyword) != nullptr && in.Accept("TO")) ParseIntervalUnit(in);
  return NewInterval(1, unit, in.SpanFrom(start));
}

ast::ExprPtr ParseLiteral(TokenCursor& in) {
  const Token& token = in.Peek();
  if (in.Peek(IsOneOf(token.keyword, {"-", "+"})).kind == Token::Kind::kNumber) {
    std::string text = in.AcceptAny({"-", "+"}) == "-" ? "-" : "";
    text += in.Take().text;
    return NewExpr({.kind = ExprKind::kNumber, .span = in.SpanFrom(token.span), .text = text});
  }
  if (in.At("DECIMAL") && in.Peek(1).kind == Token::Kind::kString && in.Accept("DECIMAL"))
    return ParseDecimal(in, token.span);
  if (IsOneOf(token.keyword, {"N", "_UTF8", "_UTF16"}) && in.Peek(1).kind == Token::Kind::kString &&
      token.span.end == in.Peek(1).span.begin) {
    in.Take();
  }
  if (in.Peek().kind == Token::Kind::kString) return ParseString(in);
  if (token.kind == Token::Kind::kBinary) {
    return NewExpr({.kind = ExprKind::kBinary, .span = token.span, .text = in.Take().text});
  }
  if (in.At("TRUE") || in.At("FALSE")) {
    return NewExpr({.kind = ExprKind::kBoolean, .span = token.span, .text = in.Take().keyword});
  }
  if (in.At("NULL")) return NewExpr({.span = in.Take().span});
  if (in.At("UNKNOWN")) return NewExpr({.span = in.Take().span, .type = Type::Boolean()});
  return AtInterval(in) ? ParseInterval(in) : ParseDateTime(in);
}

ast::ExprPtr ParseTimeUnit(TokenCursor& in) {
  const Token& token = in.Peek();
  std::string word = token.kind == Token::Kind::kString ? absl::AsciiStrToUpper(token.text) : token.keyword;
  if (word.starts_with("SQL_TSI_")) word.erase(0, 8);
  if (word.ends_with('S')) word.pop_back();
  if (!IsOneOf(word,
               {"MILLENNIUM", "CENTURY", "DECADE", "YEAR", "ISOYEAR", "QUARTER", "MONTH", "WEEK", "DAY", "DOW", "DOY",
                "ISODOW", "HOUR", "MINUTE", "SECOND", "MILLISECOND", "MICROSECOND", "NANOSECOND", "EPOCH"})) {
    in.Fail("a unit of time, such as YEAR, DAY or SECOND");
  }
  return NewString(word, in.Take().span);
}

}  // namespace millrace::planner
