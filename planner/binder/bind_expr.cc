#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include "core/settings/query_settings.h"
#include "functions/typing.h"
#include "planner/binder/bind_window.h"
#include "planner/binder/binder.h"
#include "planner/binder/nested_fields.h"
#include "planner/diagnostics.h"

namespace millrace::planner {
namespace {

using ExprKind = ast::Expr::Kind;

// BETWEEN, NULLIF and others repeat an operand, so that nesting them doubles the work for each level.
constexpr size_t kMaxExprParts = 2'000'000;

size_t CountParts(const Expr& expr, std::map<const Expr*, size_t>& known) {
  if (expr.args.empty()) return 1;
  size_t& count = known[&expr];
  if (count > 0) return count;
  count = 1;
  for (const ExprPtr& arg : expr.args) count = std::min(count + CountParts(*arg, known), kMaxExprParts + 1);
  return count;
}

ExprPtr Between(const ExprPtr& value, const ExprPtr& low, const ExprPtr& high) {
  return MakeCall("AND", {MakeCall(">=", {value, low}), MakeCall("<=", {value, high})});
}

// A balanced tree, so that a long chain stays shallow.
ExprPtr Concatenation(std::span<const ExprPtr> parts) {
  if (parts.size() == 1) return parts[0];
  const size_t half = (parts.size() + 1) / 2;
  return MakeCall("||", {Concatenation(parts.first(half)), Concatenation(parts.subspan(half))});
}

// As before Flink 1.15: a string that cannot be read gives NULL, and lengths are not enforced.
ExprPtr MakeLegacyCast(const ExprPtr& value, const Type& to, SourceSpan where) {
  if (to.IsString() && value->type.IsNested()) {
    RefuseUnsupported(where, "the legacy cast of a collection or a row to a string",
                      "RESET 'table.exec.legacy-cast-behaviour'");
  }
  if (to.HasLength()) return MakeCast(value, to.IsString() ? Type::String() : Type::Bytes());
  return value->type.IsString() || value->type.IsNested() ? MakeTryCast(value, to) : MakeCast(value, to);
}

class ExprBinder {
 public:
  ExprBinder(Block& block, const Clause& clause) : block_(block), clause_(clause) {}

  ExprPtr Bind(const ast::Expr& expr) {
    const NestingLevel level(block_.env, expr.span);
    return Locating(expr.span, [&] {
      const ExprPtr intercepted = block_.intercept ? block_.intercept(expr, clause_) : nullptr;
      return intercepted ? intercepted : BindByKind(expr);
    });
  }

  ExprList BindAll(std::span<const ast::ExprPtr> exprs) {
    ExprList values;
    for (const ast::ExprPtr& expr : exprs) values.push_back(Bind(*expr));
    return values;
  }

 private:
  ExprPtr BindByKind(const ast::Expr& expr) {
    switch (expr.kind) {
      case ExprKind::kName:
        return BindName(expr.path);
      case ExprKind::kCall:
        return BindCall(expr);
      case ExprKind::kCast:
        return BindCast(expr);
      case ExprKind::kField:
        return AccessField(Bind(*expr.args[0]), expr.path.parts[0]);
      case ExprKind::kBetween:
        return BindBetween(expr);
      case ExprKind::kSimpleCase:
        return BindSimpleCase(expr);
      case ExprKind::kSome:
        return expr.query ? BindSubquery(expr, block_, clause_) : BindSomeOfList(expr);
      case ExprKind::kSubquery:
      case ExprKind::kExists:
        return BindSubquery(expr, block_, clause_);
      case ExprKind::kStar:
        Reject(expr.span, "a star can stand only as an item of the select list, or in COUNT(*)");
      case ExprKind::kNamedArgument:
        RefuseUnsupported(expr.span, "a named argument of this function", "give the arguments in their order");
      case ExprKind::kTableArgument:
        Reject(expr.span, "a table is an argument only of a table function, in FROM");
      default:
        return BindLiteral(expr);
    }
  }

  ExprPtr FindAlias(const ast::Name& name) const {
    for (const Projection& item : block_.items) {
      if (item.name == name.text) return item.value;
    }
    return nullptr;
  }

  ExprPtr FindOwnColumn(const ast::Path& path, size_t& parts) {
    const std::optional<ColumnMatch> match = FindColumn(block_.input, path);
    if (!match) return nullptr;
    parts = match->parts;
    if (clause_.aggregates) block_.mentions[match->index] = path.span();
    const Type& type = block_.input.node->columns()[match->index].type;
    return MakeColumnRef(match->index, block_.has_grouping_sets ? type.Nullable() : type);
  }

  // A function that needs no parentheses, and whose name is not reserved.
  ExprPtr BindKeyword(const ast::Name& name) {
    const std::string upper = absl::AsciiStrToUpper(name.text);
    if (upper != "PI" && upper != "CURRENT_DATABASE") return nullptr;
    return BindCall({.kind = ExprKind::kCall, .span = name.span, .text = upper});
  }

  // Only a field that lies right in a column hides a keyword.
  ExprPtr FindFieldOrKeyword(const ast::Path& path, size_t& parts) {
    const ExprPtr field = FindNestedField(block_.input, path, parts);
    if (path.parts.size() > 1 || (field && field->args[0]->kind == Expr::Kind::kColumn)) return field;
    const ExprPtr keyword = BindKeyword(path.parts[0]);
    return keyword ? keyword : field;
  }

  ExprPtr BindName(const ast::Path& path) {
    size_t parts = 1;
    ExprPtr value;
    if (clause_.aliases == Clause::Aliases::kBeforeColumns && path.parts.size() == 1) value = FindAlias(path.parts[0]);
    if (!value) value = FindOwnColumn(path, parts);
    if (!value && clause_.aliases != Clause::Aliases::kHidden) value = FindAlias(path.parts[0]);
    if (!value && block_.env.outer != nullptr) value = block_.env.outer->Find(path, parts);
    if (!value) value = FindFieldOrKeyword(path, parts);
    if (!value) RejectColumn(block_.input, path);
    for (; parts < path.parts.size(); ++parts) value = AccessField(value, path.parts[parts]);
    return value;
  }

  PlanColumn ColumnOf(const Expr& value) const {
    return value.kind == Expr::Kind::kColumn ? block_.input.node->columns()[value.index] : PlanColumn();
  }

  ExprPtr BindCall(const ast::Expr& call) {
    if (call.over) return BindOverCall(call, block_, clause_);
    if (ExprPtr aggregate = BindAggregateCall(call, block_, clause_)) return aggregate;
    if (call.text == "CURRENT_DATABASE" && call.args.empty()) {
      return MakeCast(MakeString(block_.env.statement->catalog.current.database), Type::String());
    }
    if (IsGroupWindowPart(call.text)) {
      Reject(call.span, fmt::format("{} needs the same window in GROUP BY", call.text));
    }
    ExprList args;
    for (const ast::ExprPtr& arg : call.args) args.push_back(Bind(block_.env.functions().ValueOf(*arg, call)));
    if (call.text == "||") return Concatenation(args);
    ExprPtr value = block_.env.functions().BindScalar(call, args);
    if (call.distinct || call.filter || call.ignore_nulls) {
      Reject(call.span,
             fmt::format("{} is not an aggregate, so it takes no DISTINCT, FILTER or IGNORE NULLS", call.text));
    }
    if (call.text == "CURRENT_WATERMARK" && ColumnOf(*args[0]).time != TimeAttribute::kEvent) {
      Reject(call.args[0]->span, "CURRENT_WATERMARK needs an event-time attribute",
             "name the column of a WATERMARK clause");
    }
    return value;
  }

  ExprPtr BindCast(const ast::Expr& cast) {
    const ExprPtr value = Bind(*cast.args[0]);
    if (cast.text == "TRY_CAST") return MakeTryCast(value, cast.type);
    const bool legacy = block_.env.statement->settings.Get(setting::kLegacyCastBehaviour) == "ENABLED";
    ExprPtr result = legacy ? MakeLegacyCast(value, cast.type, cast.span) : MakeCast(value, cast.type);
    // A cast makes an ordinary value of a time attribute, even a cast to its own type. The condition of a join sees
    // the attributes of its sides as lost.
    const PlanColumn column = ColumnOf(*value);
    const bool is_time = column.time != TimeAttribute::kNone || column.time_lost;
    return result == value && is_time ? MakeTypedCall("CAST", value->type, {value}) : result;
  }

  ExprPtr BindBetween(const ast::Expr& between) {
    const ExprList args = BindAll(between.args);
    ExprPtr ascending = Between(args[0], args[1], args[2]);
    return between.text.empty() ? ascending : MakeCall("OR", {ascending, Between(args[0], args[2], args[1])});
  }

  ExprPtr BindSimpleCase(const ast::Expr& choice) {
    const ExprPtr operand = Bind(*choice.args[0]);
    ExprList args;
    for (size_t i = 1; i + 1 < choice.args.size(); i += 2) {
      ExprList tests;
      for (const ast::ExprPtr& candidate : choice.args[i]->args) {
        tests.push_back(Locating(candidate->span, [&] { return MakeCall("=", {operand, Bind(*candidate)}); }));
      }
      args.push_back(MakeCall("OR", std::move(tests)));
      args.push_back(Bind(*choice.args[i + 1]));
    }
    args.push_back(Bind(*choice.args.back()));
    return MakeCall("CASE", std::move(args));
  }

  ExprPtr BindSomeOfList(const ast::Expr& some) {
    const ExprPtr operand = Bind(*some.args[0]);
    ExprList tests;
    for (const ast::ExprPtr& item : some.args[1]->args) tests.push_back(MakeCall(some.text, {operand, Bind(*item)}));
    return MakeCall("OR", std::move(tests));
  }

  Block& block_;
  const Clause& clause_;
};

}  // namespace

ExprPtr BindExpr(const ast::Expr& expr, Block& block, const Clause& clause) {
  ExprPtr value = ExprBinder(block, clause).Bind(expr);
  std::map<const Expr*, size_t> known;
  if (CountParts(*value, known) > kMaxExprParts) {
    Reject(expr.span, fmt::format("written out, the expression has more than {} parts", kMaxExprParts),
           "compute its inner parts in a subquery");
  }
  return value;
}

ExprPtr BindCondition(const ast::Expr& expr, Block& block, const Clause& clause) {
  const ExprPtr value = BindExpr(expr, block, clause);
  if (value->type.kind() != TypeKind::kBoolean && value->type.kind() != TypeKind::kNull) {
    Reject(expr.span,
           fmt::format("{} needs a BOOLEAN condition, not {}", clause.name, value->type.Nullable().ToString()),
           "compare the value with something");
  }
  return MakeCast(value, Type::Boolean());
}

ExprList BindArguments(const ast::Expr& call, Block& block, const Clause& clause) {
  ExprList args;
  for (const ast::ExprPtr& arg : call.args) {
    const bool counts_rows = call.text == "COUNT" && arg->kind == ExprKind::kStar && arg->path.parts.empty();
    if (!counts_rows) args.push_back(BindExpr(block.env.functions().ValueOf(*arg, call), block, clause));
  }
  return args;
}

ExprPtr BindConstant(const ast::Expr& expr, const Environment& env, std::string_view what) {
  Block block(env, {OneEmptyRow()});
  block.env.outer = nullptr;
  ExprPtr value = FoldConstants(BindExpr(expr, block, {.name = what, .subqueries = false}), env.statement->eval);
  if (value->kind != Expr::Kind::kLiteral) Reject(expr.span, fmt::format("{} must be a constant", what));
  return value;
}

int64_t BindCount(const ast::Expr& expr, const Environment& env, std::string_view what, int64_t least) {
  const ExprPtr value = BindConstant(expr, env, what);
  const ExprPtr wide = value->type.IsInteger() ? FoldConstants(MakeCast(value, Type::BigInt()), {}) : nullptr;
  if (!wide || wide->literal->IsNull(0) || wide->literal->Get<int64_t>(0) < least) {
    Reject(expr.span,
           fmt::format("{} must be a whole number{}", what, least >= 0 ? fmt::format(" of at least {}", least) : ""));
  }
  return wide->literal->Get<int64_t>(0);
}

ExprPtr CompareRows(std::string_view comparison, const ExprList& left, const ExprList& right) {
  if (left.size() == 1) return MakeCall(comparison, {left[0], right[0]});
  return MakeCall(comparison, {MakeCall("ROW", left), MakeCall("ROW", right)});
}

}  // namespace millrace::planner
