#include <fmt/format.h>

#include <algorithm>

#include "functions/typing.h"
#include "planner/binder/bind_changelog.h"
#include "planner/binder/bind_window.h"
#include "planner/binder/decorrelate.h"
#include "planner/diagnostics.h"
#include "planner/plan/join/join_condition.h"

namespace millrace::planner {
namespace {

// Two columns that USING or NATURAL equates, by their places in the scope of the join.
struct ColumnPair {
  size_t left = 0;
  size_t right = 0;
};

// The scopes of both sides, over a node that has the columns of both.
Relation SideBySide(const Relation& left, const Relation& right, NodePtr both, uint32_t shift, SourceSpan where) {
  Relation joined{std::move(both), left.scope, left.correlation};
  const std::vector<std::string>* checked = nullptr;
  for (const ScopeColumn& column : right.scope) {
    const auto same_table = [&](const ScopeColumn& other) { return other.table == column.table; };
    if (!column.table.empty() && (checked == nullptr || *checked != column.table) &&
        std::any_of(left.scope.begin(), left.scope.end(), same_table)) {
      Reject(where, fmt::format("two tables of the join are named '{}'", column.table.back()), "give each an alias");
    }
    checked = &column.table;
    joined.scope.push_back(column);
    joined.scope.back().index += shift;
  }
  return joined;
}

size_t FindShared(const Relation& side, const ast::Name& name, std::string_view which) {
  const std::optional<ColumnMatch> match = FindColumn(side, {{name}});
  if (!match) Reject(name.span, fmt::format("the {} side of the join has no column '{}'", which, name.text));
  size_t position = 0;
  while (side.scope[position].index != match->index || side.scope[position].qualified_only) ++position;
  return position;
}

std::vector<ColumnPair> SharedColumns(const ast::TableRef& join, const Relation& left, const Relation& right) {
  std::vector<ast::Name> names = join.using_columns;
  for (const ScopeColumn& column : join.natural ? ColumnsOfTable(left, {}) : std::vector<ScopeColumn>()) {
    const ast::Name name{column.name, join.span};
    if (FindColumn(right, {{name}})) names.push_back(name);
  }
  std::vector<ColumnPair> pairs;
  for (const ast::Name& name : names) {
    pairs.push_back({FindShared(left, name, "left"), left.scope.size() + FindShared(right, name, "right")});
  }
  return pairs;
}

// Puts one column for each pair at the front of the scope.
void MergeColumns(Relation& joined, const std::vector<ColumnPair>& pairs, JoinKind kind) {
  ColumnAppender appender(joined.node);
  std::vector<ScopeColumn> merged;
  for (const auto [left, right] : pairs) {
    const ExprPtr either = MakeCall("COALESCE", {joined.Ref(left), joined.Ref(right)});
    const ExprPtr value =
        kind == JoinKind::kFull ? either : MakeCast(joined.Ref(kind == JoinKind::kRight ? right : left), either->type);
    merged.push_back({.name = joined.scope[left].name, .index = appender.Add(value)});
    joined.scope[left].qualified_only = true;
    joined.scope[right].qualified_only = true;
  }
  joined.scope.insert(joined.scope.begin(), merged.begin(), merged.end());
  joined.node = appender.Finish();
}

class JoinBinder {
 public:
  JoinBinder(const ast::TableRef& join, const Environment& env, std::span<const ast::Hint> hints)
      : join_(join), env_(env), hints_(hints), left_(BindFrom(*join.left, env, hints)) {
    constexpr const char* kNames[] = {"JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"};
    options_ = JoinOptionsFor(static_cast<JoinKind>(join.join), env,
                              env.OriginOf(join.span, kNames[static_cast<size_t>(join.join)]));
    options_.left_ttl_millis = StateTtlOf(join.left.get(), env, hints);
    options_.right_ttl_millis = StateTtlOf(join.right.get(), env, hints);
  }

  Relation Bind() {
    const ast::TableRef& table = *join_.right;
    if (table.kind == ast::TableRef::Kind::kFunction && !IsWindowCall(*table.call) && !IsChangelogCall(*table.call)) {
      return JoinFunction();
    }
    if (table.lateral && !table.as_of) return JoinLateral();
    if (table.as_of) RequireLeftDriven();
    ast::TableRef timeless = table;
    timeless.as_of = nullptr;
    return JoinTables(BindFrom(timeless, env_, hints_), {});
  }

 private:
  bool IsInner() const { return options_.kind == JoinKind::kInner; }

  void RequireLeftDriven() const {
    if (IsInner() || options_.kind == JoinKind::kLeft) return;
    Reject(join_.span, "the right side depends on the left, so this must be an inner or a left join");
  }

  ExprPtr BindOn(Block& block, const std::vector<ColumnPair>& pairs) const {
    if (join_.condition) return BindCondition(*join_.condition, block, {.name = "ON"});
    ExprList equalities;
    for (const auto [left, right] : pairs) {
      equalities.push_back(MakeCall("=", {block.input.Ref(left), block.input.Ref(right)}));
    }
    return Conjunction(std::move(equalities));
  }

  Relation JoinFunction() {
    RequireLeftDriven();
    Relation right = BindTableFunction(*join_.right, left_, !IsInner(), env_);
    Rename(right, join_.right->alias, join_.right->column_aliases);
    const std::vector<ColumnPair> pairs = SharedColumns(join_, left_, right);
    Block block(env_, SideBySide(left_, right, right.node, 0, join_.span));
    block.input.correlation = right.correlation;
    const ExprPtr condition = BindOn(block, pairs);
    if (!IsInner() && condition && !IsLiteral(*FoldConstants(condition, env_.statement->eval), true)) {
      Reject(join_.span, "a left join with a table function takes no condition but ON TRUE",
             "filter the function's rows in WHERE");
    }
    ApplyCondition(block, condition);
    MergeColumns(block.input, pairs, options_.kind);
    return block.input;
  }

  Relation JoinLateral() {
    OuterQuery outer(left_, env_.outer, options_.origin);
    Environment inner = env_;
    inner.outer = &outer;
    Relation right = BindFrom(*join_.right, inner, hints_);
    ExprList values;
    for (const OuterQuery::Value& value : outer.values()) values.push_back(value.value);
    if (!values.empty()) RequireLeftDriven();
    ImportOuterValues(left_, values, env_);
    ExprList conditions = JoinConditionsOf(right, values, left_.node->width());
    right.correlation.clear();
    return JoinTables(right, std::move(conditions));
  }

  Relation JoinTables(const Relation& right, ExprList conditions) {
    const std::string& name = options_.origin.clause;
    // A condition on outer values can wait until after the join, unless it is on a side that is padded.
    if (!IsInner() && options_.kind != JoinKind::kRight) Uncorrelated(right, join_.span, name);
    if (!IsInner() && options_.kind != JoinKind::kLeft) Uncorrelated(left_, join_.span, name);
    const uint32_t left_width = left_.node->width();
    const std::vector<ColumnPair> pairs = SharedColumns(join_, left_, right);
    const NodePtr product = MakeJoin(left_.node, right.node, {}, JoinOptionsFor(JoinKind::kInner, env_, {}));
    Block block(env_, SideBySide(left_, right, product, left_width, join_.span));
    for (const ExprPtr& condition : right.correlation) {
      block.input.correlation.push_back(ShiftColumns(condition, left_width));
    }
    for (ExprPtr& conjunct : Conjuncts(BindOn(block, pairs))) conditions.push_back(std::move(conjunct));
    ExprList afterwards = Extract(conditions, [](const ExprPtr& condition) {
      return HasMarker(*condition, kSubqueryMarker) || HasMarker(*condition, kOuterMarker);
    });
    if (!IsInner() && !afterwards.empty()) {
      conditions.push_back(Conjunction(std::exchange(afterwards, {})));
      block.input.node = JoinWithSubqueries(block, right.node, Conjunction(std::move(conditions)));
    } else if (join_.right->as_of) {
      block.input.node = JoinVersions(join_, left_, right.node, std::move(conditions), env_, hints_);
    } else {
      block.input.node = MakeJoin(left_.node, right.node, std::move(conditions), options_);
    }
    ApplyCondition(block, Conjunction(std::move(afterwards)));
    MergeColumns(block.input, pairs, options_.kind);
    return block.input;
  }

  // An outer join cannot be filtered afterwards, so each subquery is computed on the side that it reads.
  NodePtr JoinWithSubqueries(Block& block, const NodePtr& right, const ExprPtr& condition) const {
    const size_t left_width = left_.node->width();
    std::vector<Rewired> sides{{left_.node, FirstColumns(left_width)}, {right, FirstColumns(right->width())}};
    std::map<uint32_t, std::pair<bool, ExprPtr>> values;  // Whether each is on the right, and its value there.
    Replace(condition, [&](const ExprPtr& part) -> ExprPtr {
      if (!IsCall(*part, kSubqueryMarker) && !IsCall(*part, kOuterMarker)) return nullptr;
      const Side side = SideRead(*part, left_width);
      if (side == Side::kBoth || HasMarker(*part, kOuterMarker) || join_.right->as_of) {
        RefuseUnsupported(join_.condition->span,
                          "in the ON of an outer join, a subquery that reads more than one side");
      }
      const bool on_right = side == Side::kRight;
      ExprList value{ShiftColumns(part, on_right ? -static_cast<int64_t>(left_width) : 0)};
      block.input.node = sides[on_right].node;
      ResolveSubqueries(block, value);
      sides[on_right].node = block.input.node;
      values[part->index] = {on_right, value[0]};
      return part;
    });
    const JoinedColumns joined = JoinColumns(sides);
    const ExprPtr resolved = Replace(condition, [&](const ExprPtr& part) -> ExprPtr {
      if (part->kind == Expr::Kind::kColumn) return joined.values[part->index];
      if (!IsCall(*part, kSubqueryMarker)) return nullptr;
      const auto& [on_right, value] = values[part->index];
      return ShiftColumns(value, on_right ? static_cast<int64_t>(sides[0].node->width()) : 0);
    });
    return SelectColumns(MakeJoin(sides[0].node, sides[1].node, Conjuncts(resolved), options_), joined.positions);
  }

  const ast::TableRef& join_;
  const Environment& env_;
  std::span<const ast::Hint> hints_;
  Relation left_;
  JoinOptions options_;
};

}  // namespace

Relation BindJoin(const ast::TableRef& join, const Environment& env, std::span<const ast::Hint> hints) {
  const NestingLevel level(env, join.span);
  return Locating(join.span, [&] { return JoinBinder(join, env, hints).Bind(); });
}

JoinOptions JoinOptionsFor(JoinKind kind, const Environment& env, Origin origin) {
  return {kind, env.batch(), env.StateTtl(), env.StateTtl(), std::move(origin)};
}

}  // namespace millrace::planner
