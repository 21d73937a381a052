#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/data/type.h"
#include "core/error.h"

// Queries as they were written. Nodes are immutable, so that the catalog can keep those of views and computed columns.
namespace millrace::planner::ast {

struct Expr;
struct Query;
struct TableRef;
using ExprPtr = std::shared_ptr<const Expr>;
using QueryPtr = std::shared_ptr<const Query>;
using TableRefPtr = std::shared_ptr<const TableRef>;

struct Name {
  std::string text;
  SourceSpan span;
};

// Names joined by dots.
struct Path {
  std::vector<Name> parts;

  SourceSpan span() const { return {parts.front().span.begin, parts.back().span.end}; }
  std::string ToString() const;
};

struct Option {
  Name key;
  std::string value;
};

struct Hint {
  Name name;  // In capitals.
  std::vector<Option> options;
};

struct OrderItem {
  ExprPtr value;
  bool descending = false;
  bool nulls_last = false;
};

struct FrameBound {
  enum class Kind : uint8_t { kUnboundedPreceding, kPreceding, kCurrentRow, kFollowing, kUnboundedFollowing };

  Kind kind = Kind::kCurrentRow;
  ExprPtr distance;
};

struct Frame {
  bool rows = false;  // ROWS rather than RANGE.
  FrameBound start{.kind = FrameBound::Kind::kUnboundedPreceding};
  FrameBound end;
};

struct Window {
  SourceSpan span;
  std::optional<Name> base;  // A window of the WINDOW clause.
  std::vector<ExprPtr> partition_by;
  std::vector<OrderItem> order_by;
  std::optional<Frame> frame;
};

struct Expr {
  enum class Kind : uint8_t {
    kName,           // `path`.
    kStar,           // `path` is the qualifier, and may be empty.
    kNumber,         // `text`, with its sign.
    kString,         // `text`.
    kBinary,         // `text` holds the bytes.
    kBoolean,        // `text` is TRUE or FALSE.
    kNull,           // A NULL of `type`.
    kDateTime,       // `text` as a value of the kind of `type`.
    kInterval,       // `text` is the count of months or milliseconds that `type` calls for.
    kCall,           // `text` and `args`, spelled as functions/typing.h says. AND, OR and || take any number.
                     // A keyword such as CURRENT_DATE has its spelling in `path`.
    kCast,           // `text` is CAST or TRY_CAST; args[0] and `type`.
    kField,          // args[0] and the one name in `path`.
    kBetween,        // Three `args`; `text` is SYMMETRIC or empty.
    kSimpleCase,     // The operand, then pairs of a ROW of candidates and a result, then the ELSE.
    kSubquery,       // `query`, as a value.
    kExists,         // `query`.
    kSome,           // args[0] compared by `text` with some row of `query`, or some item of the ROW in args[1].
    kNamedArgument,  // `text` => args[0].
    kTableArgument,  // `query`, with its PARTITION BY and ORDER BY in `over`.
  };

  Kind kind = Kind::kNull;
  SourceSpan span;
  std::string text;
  std::vector<ExprPtr> args;
  Path path;
  Type type;
  QueryPtr query;
  bool distinct = false;
  bool ignore_nulls = false;
  ExprPtr filter;
  std::shared_ptr<const Window> over;

  bool IsCall(std::string_view name) const { return kind == Kind::kCall && text == name; }
};

struct SelectItem {
  ExprPtr value;
  std::optional<Name> alias;
};

struct Pattern {
  enum class Kind : uint8_t { kVariable, kSequence, kAlternatives, kRepeat, kPermute, kExclude };

  Kind kind = Kind::kVariable;
  SourceSpan span;
  std::string variable;
  std::vector<Pattern> parts;
  uint64_t min = 1;
  std::optional<uint64_t> max = 1;
  bool reluctant = false;
};

struct MatchRecognize {
  enum class Skip : uint8_t { kToNextRow, kPastLastRow, kToFirst, kToLast };

  std::vector<ExprPtr> partition_by;
  std::vector<OrderItem> order_by;
  std::vector<SelectItem> measures;
  std::optional<SourceSpan> all_rows;
  Skip skip = Skip::kToNextRow;
  Name skip_to;
  Pattern pattern;
  ExprPtr within;
  std::optional<SourceSpan> subsets;
  std::vector<SelectItem> definitions;
};

enum class JoinKind : uint8_t { kInner, kLeft, kRight, kFull };

struct TableRef {
  enum class Kind : uint8_t {
    kNamed,     // `path`, `hints` and `as_of`.
    kQuery,     // `query`.
    kFunction,  // `call`, which may be UNNEST.
    kJoin,      // `left`, `right`, and `condition`, `using_columns` or `natural`, or none for a cross join.
    kMatch,     // `left` and `match`.
  };

  Kind kind = Kind::kNamed;
  SourceSpan span;  // For a join or a match, the span of its keywords.
  std::optional<Name> alias;
  std::vector<Name> column_aliases;

  Path path;
  std::vector<Hint> hints;
  ExprPtr as_of;
  QueryPtr query;
  ExprPtr call;
  bool lateral = false;
  bool with_ordinality = false;

  JoinKind join = JoinKind::kInner;
  TableRefPtr left;
  TableRefPtr right;
  ExprPtr condition;
  std::vector<Name> using_columns;
  bool natural = false;
  std::shared_ptr<const MatchRecognize> match;
};

struct NamedWindow {
  Name name;
  Window window;
};

struct Select {
  std::vector<Hint> hints;
  std::optional<SourceSpan> distinct;
  std::vector<SelectItem> items;
  TableRefPtr from;
  ExprPtr where;
  std::optional<SourceSpan> group_by_span;
  std::vector<ExprPtr> group_by;  // GROUPING SETS, ROLLUP and CUBE are calls, and a list in parentheses is a ROW.
  bool has_distinct_sets = false;
  ExprPtr having;
  std::vector<NamedWindow> windows;
  ExprPtr qualify;
};

struct CommonTable {
  Name name;
  std::vector<Name> columns;
  QueryPtr query;
};

enum class SetOperator : uint8_t { kUnion, kIntersect, kExcept };

struct Query {
  enum class Kind : uint8_t {
    kSelect,  // `select`.
    kValues,  // `rows`, each a ROW.
    kSet,     // Two or more `operands`, `set_operator` and `all`.
    kNested,  // One of `operands`, in parentheses.
  };

  Kind kind = Kind::kSelect;
  SourceSpan span;  // For kSet, the span of the first operator.
  std::vector<CommonTable> with;
  Select select;
  std::vector<ExprPtr> rows;
  std::vector<QueryPtr> operands;
  SetOperator set_operator = SetOperator::kUnion;
  bool all = false;

  SourceSpan order_span;  // The span of ORDER BY, or else of the clause that limits.
  std::vector<OrderItem> order_by;
  uint64_t offset = 0;
  std::optional<uint64_t> limit;
};

}  // namespace millrace::planner::ast
