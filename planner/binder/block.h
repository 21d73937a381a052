#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "planner/binder/environment.h"

// Expressions are bound over the columns of a FROM clause. A value that takes plan nodes of its own is at first a
// marker: a call whose `index` is its place in one of the block's lists. Later steps replace each by a column.
namespace millrace::planner {

inline constexpr std::string_view kAggregateMarker = "$AGGREGATE";  // No arguments.
inline constexpr std::string_view kGroupingMarker = "$GROUPING";    // The keys that GROUPING asks about.
inline constexpr std::string_view kOverMarker = "$OVER";            // Whatever the call and its window read.
inline constexpr std::string_view kSubqueryMarker = "$SUBQUERY";    // Its outer values, then its left operands.
inline constexpr std::string_view kOuterMarker = "$OUTER";          // No arguments. Its list is in OuterQuery.

ExprPtr MakeMarker(std::string_view marker, uint32_t index, Type type, ExprList args = {});
bool HasMarker(const Expr& expr, std::string_view marker);

// The query around a subquery, and which of its columns the subquery reads.
class OuterQuery {
 public:
  struct Value {
    ExprPtr value;   // As the outer query sees it: a column, or a marker if it lies further out.
    NodePtr source;  // A node whose `column` has every value that this can have.
    uint32_t column = 0;
  };

  OuterQuery(const Relation& relation, OuterQuery* parent, Origin origin)
      : relation_(relation), parent_(parent), origin_(std::move(origin)) {}

  // A marker for the column that the first `parts` of the path name, or nothing.
  ExprPtr Find(const ast::Path& path, size_t& parts);
  const std::vector<Value>& values() const { return values_; }
  const Origin& origin() const { return origin_; }  // Where the subquery stands.

 private:
  const Relation& relation_;
  OuterQuery* parent_;
  Origin origin_;
  std::vector<Value> values_;
};

struct BoundAggregate {
  AggregateSignature signature;
  ExprPtr filter;
  bool distinct = false;
  SourceSpan where;
};

struct BoundSubquery {
  ast::Expr::Kind kind = ast::Expr::Kind::kSubquery;
  std::string comparison;  // For kSome.
  Relation relation;
  size_t outer_values = 0;
  Origin origin;
};

// What may stand in one clause.
struct Clause {
  enum class Aliases : uint8_t { kHidden, kAfterColumns, kBeforeColumns };

  std::string_view name;
  bool aggregates = false;
  bool over = false;
  bool subqueries = true;
  Aliases aliases = Aliases::kHidden;  // Whether it sees the names of the select list.
};

// One SELECT, or another place with expressions, while it is being bound.
struct Block {
  Block(const Environment& environment, Relation from) : env(environment), input(std::move(from)) {}

  Environment env;
  Relation input;
  const ast::Select* select = nullptr;
  std::vector<Projection> items;  // The select list.
  bool has_group_keys = false;
  bool has_grouping_sets = false;  // If so, any column may become NULL.

  std::vector<BoundAggregate> aggregates;
  std::vector<BoundSubquery> subqueries;
  std::vector<const ast::Expr*> over_calls;
  // Where each column was last named outside an aggregate, for the error if it is not grouped.
  std::map<uint32_t, SourceSpan> mentions;
  // Is asked first about every part of an expression, and gives nothing for one that it leaves to the usual rules.
  std::function<ExprPtr(const ast::Expr&, const Clause&)> intercept;
};

// bind_expr.cc
ExprPtr BindExpr(const ast::Expr& expr, Block& block, const Clause& clause);
// Requires BOOLEAN.
ExprPtr BindCondition(const ast::Expr& expr, Block& block, const Clause& clause);
// The arguments of a call. The star of COUNT(*) gives none.
ExprList BindArguments(const ast::Expr& call, Block& block, const Clause& clause);
// The value of an expression that reads no column, as a literal. `what` names it in errors.
ExprPtr BindConstant(const ast::Expr& expr, const Environment& env, std::string_view what);
// Binds a constant that must be a whole number.
int64_t BindCount(const ast::Expr& expr, const Environment& env, std::string_view what, int64_t least);
// Compares two lists of values as SQL compares rows.
ExprPtr CompareRows(std::string_view comparison, const ExprList& left, const ExprList& right);

// bind_literal.cc
ExprPtr BindLiteral(const ast::Expr& literal);
ExprPtr MakeBigInt(int64_t value);

// bind_aggregate.cc. Gives nothing for a call that is no aggregate and no GROUPING.
ExprPtr BindAggregateCall(const ast::Expr& call, Block& block, const Clause& clause);

// bind_subquery.cc
ExprPtr BindSubquery(const ast::Expr& expr, Block& block, const Clause& clause);
// Joins the block's input with what its subqueries and outer values in `values` need, and replaces their markers. The
// input's columns keep their positions.
void ResolveSubqueries(Block& block, ExprList& values);
// Keeps the rows of the block's input for which the condition holds.
void ApplyCondition(Block& block, const ExprPtr& condition);

// bind_order.cc
void CheckOrderable(const Type& type, SourceSpan where);

// bind_over.cc
ExprPtr BindOverCall(const ast::Expr& call, Block& block, const Clause& clause);
// Adds a column to the block's input for each OVER call in `values`, and replaces its marker.
void ResolveOverCalls(Block& block, ExprList& values);

}  // namespace millrace::planner
