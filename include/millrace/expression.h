#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace millrace::inline v1 {

// An expression of SQL, for the builders of Table. A number, a bool or a string converts to its literal.
class Expression {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  Expression(bool value);
  Expression(int32_t value);
  Expression(int64_t value);
  Expression(double value);
  Expression(const char* value);
  Expression(const std::string& value);
  // NOLINTEND(google-explicit-constructor)

  Expression As(std::string_view name) const;
  Expression Cast(std::string_view sql_type) const;
  Expression IsNull() const;
  Expression IsNotNull() const;
  Expression Like(const Expression& pattern) const;
  Expression In(const std::vector<Expression>& candidates) const;
  Expression Descending() const;

  Expression Count() const;
  Expression Sum() const;
  Expression Avg() const;
  Expression Min() const;
  Expression Max() const;

  const std::string& sql() const { return sql_; }

 private:
  friend Expression Sql(std::string text);
  Expression() = default;

  std::string sql_;
};

Expression Col(std::string_view name);
Expression Col(std::string_view table, std::string_view name);
// A built-in or user-defined function.
Expression Call(std::string_view function, const std::vector<Expression>& arguments = {});
// Any text of SQL, as it stands.
Expression Sql(std::string text);

Expression operator+(const Expression& left, const Expression& right);
Expression operator-(const Expression& left, const Expression& right);
Expression operator*(const Expression& left, const Expression& right);
Expression operator/(const Expression& left, const Expression& right);
Expression operator%(const Expression& left, const Expression& right);
Expression operator==(const Expression& left, const Expression& right);
Expression operator!=(const Expression& left, const Expression& right);
Expression operator<(const Expression& left, const Expression& right);
Expression operator<=(const Expression& left, const Expression& right);
Expression operator>(const Expression& left, const Expression& right);
Expression operator>=(const Expression& left, const Expression& right);
Expression operator&&(const Expression& left, const Expression& right);
Expression operator||(const Expression& left, const Expression& right);
Expression operator!(const Expression& operand);
Expression operator-(const Expression& operand);

}  // namespace millrace::inline v1
