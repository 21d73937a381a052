#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "functions/expr.h"

// A savepoint of Flink names no column, and the two planners keep other columns in other orders. So each column of both
// plans is traced back to its leaves, which are the columns of tables and the results of aggregates. In
//   SELECT SUM(net) FROM (SELECT price - tax AS net FROM orders)
// both sums are of the term -(orders.price, orders.tax), wherever that column stands.
namespace millrace::savepoints {

struct Term;
using TermPtr = std::shared_ptr<const Term>;
using Terms = std::vector<TermPtr>;

struct Term {
  enum class Kind : uint8_t { kLeaf, kLiteral, kCall };

  Kind kind = Kind::kLeaf;
  std::string name;  // Of the leaf or the function, or the literal's value.
  Terms args;

  // Only in our own plan. The expression is that of a literal or a call, whose arguments `args` stand for.
  Type type;
  ExprPtr expr;

  uint64_t exact = 0;  // A digest of the whole term.
  uint64_t loose = 0;  // One that leaves out the casts, which the planners put in different places.
  std::set<uint64_t> leaves;
  std::set<std::string> literals;
};

TermPtr MakeLeaf(std::string name, Type type = {});
TermPtr MakeTerm(Term term);

// An aggregate call. Calls of different functions share no leaves.
TermPtr MakeCallTerm(std::string_view function, bool is_distinct, Terms args, const TermPtr& filter);

// Of one of our expressions over columns that have these terms.
TermPtr TermOf(const ExprPtr& expr, const Terms& columns);

// The name of a cast's term, from the type as SQL writes it.
std::string CastName(std::string_view type);

// The terms after a join, whose two sides may be of one table.
Terms Tagged(const Terms& terms, const std::string& side);

Terms TermsAt(const Terms& terms, std::span<const uint32_t> columns);
std::set<uint64_t> LeavesOf(const Terms& terms);

// For each of our terms, the position of theirs that is the same, or nothing if any has none. It is for two lists that
// must be of the same expressions, such as the keys of one GROUP BY. So two terms that are spelt differently are one if
// no other is of their leaves.
std::optional<std::vector<size_t>> PairTerms(const Terms& ours, const Terms& theirs);

}  // namespace millrace::savepoints
