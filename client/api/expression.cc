#include "include/millrace/expression.h"

#include <fmt/format.h>

#include "client/api/sql_text.h"
#include "core/data/type.h"
#include "core/text/number_text.h"

namespace millrace::inline v1 {
namespace {

Expression Infix(const Expression& left, std::string_view symbol, const Expression& right) {
  return Sql(fmt::format("({} {} {})", left.sql(), symbol, right.sql()));
}

}  // namespace

Expression::Expression(bool value) : sql_(value ? "TRUE" : "FALSE") {}
Expression::Expression(int32_t value) : sql_(std::to_string(value)) {}
Expression::Expression(int64_t value) : sql_(fmt::format("CAST({} AS BIGINT)", value)) {}
Expression::Expression(const char* value) : sql_(QuoteString(value)) {}
Expression::Expression(const std::string& value) : sql_(QuoteString(value)) {}

// By way of a string, since NaN and the infinities have no literals.
Expression::Expression(double value) {
  Buffer text;
  AppendDouble(value, text);
  sql_ = fmt::format("CAST('{}' AS DOUBLE)", text.view());
}

Expression Expression::As(std::string_view name) const { return Sql(sql_ + " AS " + QuoteIdentifier(name)); }
Expression Expression::Cast(std::string_view sql_type) const {
  return Sql(fmt::format("CAST({} AS {})", sql_, sql_type));
}
Expression Expression::IsNull() const { return Infix(*this, "IS", Sql("NULL")); }
Expression Expression::IsNotNull() const { return Infix(*this, "IS NOT", Sql("NULL")); }
Expression Expression::Like(const Expression& pattern) const { return Infix(*this, "LIKE", pattern); }
Expression Expression::In(const std::vector<Expression>& candidates) const {
  return candidates.empty() ? Expression(false)
                            : Infix(*this, "IN", Sql(fmt::format("({})", detail::ListOf(candidates))));
}
Expression Expression::Descending() const { return Sql(sql_ + " DESC"); }

Expression Expression::Count() const { return Call("COUNT", {*this}); }
Expression Expression::Sum() const { return Call("SUM", {*this}); }
Expression Expression::Avg() const { return Call("AVG", {*this}); }
Expression Expression::Min() const { return Call("MIN", {*this}); }
Expression Expression::Max() const { return Call("MAX", {*this}); }

Expression Sql(std::string text) {
  Expression expression;
  expression.sql_ = std::move(text);
  return expression;
}

Expression Col(std::string_view name) { return Sql(name == "*" ? "*" : QuoteIdentifier(name)); }
Expression Col(std::string_view table, std::string_view name) {
  return Sql(QuoteIdentifier(table) + "." + Col(name).sql());
}

Expression Call(std::string_view function, const std::vector<Expression>& arguments) {
  return Sql(fmt::format("{}({})", QuoteIdentifier(function), detail::ListOf(arguments)));
}

Expression operator+(const Expression& left, const Expression& right) { return Infix(left, "+", right); }
Expression operator-(const Expression& left, const Expression& right) { return Infix(left, "-", right); }
Expression operator*(const Expression& left, const Expression& right) { return Infix(left, "*", right); }
Expression operator/(const Expression& left, const Expression& right) { return Infix(left, "/", right); }
Expression operator%(const Expression& left, const Expression& right) { return Infix(left, "%", right); }
Expression operator==(const Expression& left, const Expression& right) { return Infix(left, "=", right); }
Expression operator!=(const Expression& left, const Expression& right) { return Infix(left, "<>", right); }
Expression operator<(const Expression& left, const Expression& right) { return Infix(left, "<", right); }
Expression operator<=(const Expression& left, const Expression& right) { return Infix(left, "<=", right); }
Expression operator>(const Expression& left, const Expression& right) { return Infix(left, ">", right); }
Expression operator>=(const Expression& left, const Expression& right) { return Infix(left, ">=", right); }
Expression operator&&(const Expression& left, const Expression& right) { return Infix(left, "AND", right); }
Expression operator||(const Expression& left, const Expression& right) { return Infix(left, "OR", right); }
Expression operator!(const Expression& operand) { return Sql(fmt::format("(NOT {})", operand.sql())); }
Expression operator-(const Expression& operand) { return Sql(fmt::format("(- {})", operand.sql())); }

}  // namespace millrace::inline v1
