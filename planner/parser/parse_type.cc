#include <fmt/format.h>

#include "planner/diagnostics.h"
#include "planner/parser/grammar.h"

namespace millrace::planner {
namespace {

struct PlainType {
  std::string_view name;
  TypeKind kind;
  int32_t length = 0;
};

constexpr PlainType kPlainTypes[] = {{"BOOLEAN", TypeKind::kBoolean},
                                     {"TINYINT", TypeKind::kTinyInt},
                                     {"SMALLINT", TypeKind::kSmallInt},
                                     {"INT", TypeKind::kInt},
                                     {"INTEGER", TypeKind::kInt},
                                     {"BIGINT", TypeKind::kBigInt},
                                     {"FLOAT", TypeKind::kFloat},
                                     {"REAL", TypeKind::kFloat},
                                     {"DOUBLE PRECISION", TypeKind::kDouble},
                                     {"DOUBLE", TypeKind::kDouble},
                                     {"DATE", TypeKind::kDate},
                                     {"VARIANT", TypeKind::kVariant},
                                     {"BITMAP", TypeKind::kBitmap},
                                     {"STRING", TypeKind::kVarchar, Type::kMaxLength},
                                     {"BYTES", TypeKind::kVarbinary, Type::kMaxLength}};

// Here `length` is the default.
constexpr PlainType kTypesWithLength[] = {{"VARCHAR", TypeKind::kVarchar, Type::kMaxLength},
                                          {"CHARACTER VARYING", TypeKind::kVarchar, Type::kMaxLength},
                                          {"CHAR VARYING", TypeKind::kVarchar, Type::kMaxLength},
                                          {"CHARACTER", TypeKind::kChar, 1},
                                          {"CHAR", TypeKind::kChar, 1},
                                          {"VARBINARY", TypeKind::kVarbinary, Type::kMaxLength},
                                          {"BINARY VARYING", TypeKind::kVarbinary, Type::kMaxLength},
                                          {"BINARY", TypeKind::kBinary, 1}};

int32_t ParseBounded(TokenCursor& in, std::string_view what, uint64_t min, uint64_t max) {
  const SourceSpan where = in.Peek().span;
  const uint64_t value = in.ExpectCount(fmt::format("a {}", what));
  if (value < min || value > max) Reject(where, fmt::format("the {} must be between {} and {}", what, min, max));
  return static_cast<int32_t>(value);
}

int32_t ParseOptionalSize(TokenCursor& in, std::string_view what, int32_t fallback, uint64_t min, uint64_t max) {
  if (!in.Accept("(")) return fallback;
  const int32_t value = ParseBounded(in, what, min, max);
  in.Expect(")");
  return value;
}

Type ParseDecimal(TokenCursor& in) {
  if (!in.Accept("(")) return Type::Decimal(10, 0);
  const int32_t precision = ParseBounded(in, "precision", 1, Type::kMaxDecimalPrecision);
  const int32_t scale = in.Accept(",") ? ParseBounded(in, "scale", 0, precision) : 0;
  in.Expect(")");
  return Type::Decimal(precision, scale);
}

Type ParseTemporal(TokenCursor& in, std::string_view name) {
  const int32_t precision = ParseOptionalSize(in, "precision", name == "TIME" ? 0 : 6, 0, 9);
  if (in.At("WITH TIME ZONE")) {
    Reject(in.Peek().span, "there is no type WITH TIME ZONE", "use TIMESTAMP WITH LOCAL TIME ZONE");
  }
  in.Accept("WITHOUT TIME ZONE");
  if (name == "TIME") return Type::Time(precision);
  const bool local = name == "TIMESTAMP_LTZ" || in.Accept("WITH LOCAL TIME ZONE");
  return local ? Type::TimestampLtz(precision) : Type::Timestamp(precision);
}

Type ParseIntervalType(TokenCursor& in) {
  std::string_view unit;
  do {
    unit = in.ExpectAny({"YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND"});
    ParseOptionalSize(in, "precision", 0, 0, 9);
  } while (in.Accept("TO"));
  return unit == "YEAR" || unit == "MONTH" ? Type::IntervalYearMonth() : Type::IntervalDayTime();
}

std::vector<Field> ParseFields(TokenCursor& in, std::string_view close) {
  std::vector<Field> fields;
  do {
    const ast::Name name = in.ExpectName("a field name");
    for (const Field& field : fields) {
      if (field.name == name.text) Reject(name.span, fmt::format("the row has two fields named '{}'", name.text));
    }
    fields.push_back({name.text, ParseType(in)});
    if (in.Accept("COMMENT") || in.Peek().kind == Token::Kind::kString) in.ExpectString("a comment");
  } while (in.ExpectAny({",", close}) == ",");
  return fields;
}

Type ParseStructured(TokenCursor& in) {
  in.Expect("<");
  const ast::Name class_name = in.ExpectString("a class name in quotes");
  if (class_name.text.empty()) Reject(class_name.span, "the class name is empty");
  return Type::Structured(class_name.text,
                          in.ExpectAny({",", ">"}) == "," ? ParseFields(in, ">") : std::vector<Field>());
}

Type ParseCollection(TokenCursor& in, std::string_view name) {
  in.Expect("<");
  Type type = ParseType(in);
  if (name == "MAP") {
    in.Expect(",");
    type = Type::Map(type, ParseType(in));
  } else {
    type = name == "ARRAY" ? Type::Array(type) : Type::Multiset(type);
  }
  in.Expect(">");
  return type;
}

Type ParseBaseType(TokenCursor& in) {
  for (const PlainType& type : kPlainTypes) {
    if (in.Accept(type.name)) return Type(type.kind, type.length);
  }
  for (const PlainType& type : kTypesWithLength) {
    if (!in.Accept(type.name)) continue;
    const Type parsed(type.kind, ParseOptionalSize(in, "length", type.length, 1, Type::kMaxLength));
    // Calcite prints a character set, which says nothing about the values.
    if (parsed.IsString() && in.Accept("CHARACTER SET")) in.ExpectName("a character set");
    return parsed;
  }
  if (!in.AcceptAny({"DECIMAL", "DEC", "NUMERIC"}).empty()) return ParseDecimal(in);
  if (const auto name = in.AcceptAny({"TIME", "TIMESTAMP", "TIMESTAMP_LTZ"}); !name.empty())
    return ParseTemporal(in, name);
  if (const auto name = in.AcceptAny({"ARRAY", "MULTISET", "MAP"}); !name.empty()) return ParseCollection(in, name);
  if (in.Accept("ROW")) return Type::Row(ParseFields(in, in.ExpectAny({"<", "("}) == "<" ? ">" : ")"));
  if (in.Accept("STRUCTURED")) return ParseStructured(in);
  if (in.Accept("INTERVAL")) return ParseIntervalType(in);
  if (in.At("RAW")) RefuseUnsupported(in.Peek().span, "the type RAW");
  in.Fail("a type, such as INT, STRING or TIMESTAMP(3)");
}

}  // namespace

Type ParseType(TokenCursor& in) {
  TokenCursor::Level level(in);
  for (Type type = ParseBaseType(in);; level.Wrap()) {
    if (in.Accept("NOT NULL")) type = type.NotNull();
    if (!in.At("NULL ON")) in.Accept("NULL");
    const std::string_view collection = in.AcceptAny({"ARRAY", "MULTISET"});
    if (collection.empty()) return type;
    type = collection == "ARRAY" ? Type::Array(type) : Type::Multiset(type);
  }
}

}  // namespace millrace::planner
