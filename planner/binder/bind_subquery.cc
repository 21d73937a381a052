#include <fmt/format.h>

#include <algorithm>

#include "functions/typing.h"
#include "planner/binder/decorrelate.h"
#include "planner/binder/grouping.h"
#include "planner/diagnostics.h"
#include "planner/passes/where_rules.h"
#include "planner/plan/basic/where.h"

namespace millrace::planner {
namespace {

using ExprKind = ast::Expr::Kind;

// Leaves at most one row for each outer row, or fails the job.
void KeepSingleRow(Relation& relation, const Environment& env, const Origin& origin) {
  CorrelateByEquality(relation, env);
  const ColumnList keys = CorrelatedColumns(relation);
  if (relation.node->properties().IsUnique(keys)) return;
  AggregateCall call = CallOf(ResolveAggregate("SINGLE_VALUE", {relation.Ref(0)}), origin.where);
  call.args = {relation.scope[0].index};
  call.identity = fmt::format("SINGLE_VALUE({})", relation.scope[0].name);
  const NodePtr node = MakeAggregate(relation.node, {keys, {call}, env.batch(), env.StateTtl(), origin});
  relation.correlation = MoveCorrelation(relation, *node, 0);
  relation.node = node;
  relation.scope[0].index = keys.size();
}

ExprList ValuesOf(const Relation& relation, size_t shift) {
  ExprList values;
  for (size_t i = 0; i < relation.scope.size(); ++i) {
    values.push_back(ShiftColumns(relation.Ref(i), static_cast<int64_t>(shift)));
  }
  return values;
}

// A filter may remove the padding of an outer join. A job's plan relies on that: NOT IN needs no second join to look
// for NULLs. But in the schema of a view or a new table, a column of the padded side stays nullable, as in SQL.
NodePtr OutcomeOverJoins(const NodePtr& joins, const ExprList& conditions, const Environment& env) {
  NodePtr outcome = FilterJoins(joins, conditions);
  if (env.statement->reads_tables) return outcome;
  std::vector<Projection> columns = PassThrough(*outcome);
  for (uint32_t i = 0; i < columns.size(); ++i) columns[i].value = joins->Ref(i);
  return Project(std::move(outcome), std::move(columns));
}

// The conditions stay where they are written, for the passes to move.
NodePtr MakeWhere(const NodePtr& input, const ExprList& conditions, const Environment& env) {
  if (conditions.empty()) return input;
  const ExprPtr all = Conjunction(conditions);
  if (IsJoin(*input)) return std::make_shared<Where>(input, all, *OutcomeOverJoins(input, conditions, env));
  if (std::ranges::any_of(conditions, [&](const ExprPtr& condition) { return ReadsOnlyRank(*input, *condition); })) {
    return std::make_shared<Where>(input, all, *FilterRanks(input, conditions, env.statement->eval));
  }
  ExprList deterministic = conditions;
  const ExprList others = Extract(deterministic, [](const ExprPtr& condition) { return !IsDeterministic(*condition); });
  return Filter(Filter(input, Conjunction(std::move(deterministic))), Conjunction(others));
}

// Joins one subquery to a node. `args` are those of its marker, over that node.
class SubqueryJoiner {
 public:
  // Which rows of the subquery count as a match for SOME.
  enum class Match : uint8_t { kTrue, kNotFalse };

  SubqueryJoiner(const BoundSubquery& subquery, const Environment& env) : subquery_(subquery), env_(env) {}

  // Keeps the rows for which the subquery is TRUE, or with `negated` FALSE.
  NodePtr Restrict(NodePtr left, const ExprList& args, bool negated) const {
    left = JoinMatches(negated ? JoinKind::kAnti : JoinKind::kSemi, left, args, Match::kTrue);
    return negated && MayBeUnknown(args) ? JoinMatches(JoinKind::kAnti, left, args, Match::kNotFalse) : left;
  }

  // Adds columns to `left`, and returns the subquery's value.
  ExprPtr AddValue(NodePtr& left, const ExprList& args) const {
    if (subquery_.kind == ExprKind::kSubquery) {
      const size_t width = left->width();
      left = Join(JoinKind::kLeft, left, rows().node, JoinConditionsOf(rows(), args, width));
      return left->Ref(width + rows().scope[0].index);
    }
    ExprPtr matched = AddFlag(left, args, Match::kTrue);
    if (!MayBeUnknown(args)) return matched;
    return MakeCall("CASE", {matched, MakeBoolean(true), AddFlag(left, args, Match::kNotFalse),
                             MakeNull(Type::Boolean()), MakeBoolean(false)});
  }

 private:
  const Relation& rows() const { return subquery_.relation; }
  ExprList Operands(const ExprList& args) const { return {args.begin() + subquery_.outer_values, args.end()}; }

  bool MayBeUnknown(const ExprList& args) const {
    if (subquery_.kind != ExprKind::kSome) return false;
    return CompareRows(subquery_.comparison, Operands(args), ValuesOf(rows(), 0))->type.nullable();
  }

  NodePtr Join(JoinKind kind, NodePtr left, NodePtr right, ExprList conditions) const {
    return MakeJoin(std::move(left), std::move(right), std::move(conditions),
                    JoinOptionsFor(kind, env_, subquery_.origin));
  }

  NodePtr JoinMatches(JoinKind kind, const NodePtr& left, const ExprList& args, Match match) const {
    const ExprList operands = Operands(args);
    Relation right = rows();
    ExprPtr test;
    if (match == Match::kNotFalse && operands.size() == 1 && IsCorrelatedByEquality(right)) {
      // The rows that match outright are dealt with. Of the others it matters only whether one is NULL.
      right =
          Distinct(ProjectRelation(right, {{MakeCall("IS NULL", {right.Ref(0)}), "$null"}}), env_, subquery_.origin);
      test = MakeCall("OR", {MakeCall("IS NULL", operands), ValuesOf(right, left->width())[0]});
    } else if (!operands.empty()) {
      test = CompareRows(subquery_.comparison, operands, ValuesOf(right, left->width()));
      if (match == Match::kNotFalse) test = MakeCall("IS NOT FALSE", {test});
    } else if (right.correlation.empty()) {
      right = Distinct(ProjectRelation(right, {{MakeBoolean(true), "$any"}}), env_, subquery_.origin);
    }
    ExprList conditions = JoinConditionsOf(right, args, left->width());
    for (ExprPtr& conjunct : Conjuncts(test)) conditions.push_back(std::move(conjunct));
    return Join(kind, left, right.node, std::move(conditions));
  }

  // Finds the distinct arguments that have a match, and looks each row's up among them.
  ExprPtr AddFlag(NodePtr& left, const ExprList& args, Match match) const {
    std::vector<Projection> projections;
    for (const ExprPtr& arg : args) projections.push_back({arg, ToSql(arg, left->columns())});
    projections.push_back({MakeBoolean(true), "$matched"});
    const Relation distinct = Distinct(RelationOf(Project(left, projections)), env_, subquery_.origin);
    ExprList own_args = ValuesOf(distinct, 0);
    own_args.pop_back();
    const ExprList shifted = ValuesOf(distinct, left->width());
    ExprList conditions;
    for (size_t i = 0; i < args.size(); ++i)
      conditions.push_back(MakeCall("IS NOT DISTINCT FROM", {args[i], shifted[i]}));
    left = Join(JoinKind::kLeft, left, JoinMatches(JoinKind::kSemi, distinct.node, own_args, match), conditions);
    return MakeCall("IS NOT NULL", {left->Ref(left->width() - 1)});
  }

  const BoundSubquery& subquery_;
  const Environment& env_;
};

// A conjunct that is a subquery, or the NOT of one, needs no column for its value.
bool TryRestrict(Block& block, const Expr& conjunct) {
  const bool negated = IsCall(conjunct, "NOT");
  const Expr& marker = negated ? *conjunct.args[0] : conjunct;
  if (!IsCall(marker, kSubqueryMarker) || block.subqueries[marker.index].kind == ExprKind::kSubquery) return false;
  ExprList args = marker.args;
  ResolveSubqueries(block, args);
  block.input.node =
      SubqueryJoiner(block.subqueries[marker.index], block.env).Restrict(block.input.node, args, negated);
  return true;
}

}  // namespace

ExprPtr BindSubquery(const ast::Expr& expr, Block& block, const Clause& clause) {
  if (!clause.subqueries) Reject(expr.span, fmt::format("a subquery cannot stand in {}", clause.name));
  const Origin origin = block.env.OriginOf(expr.span, "the subquery");
  OuterQuery outer(block.input, block.env.outer, origin);
  Environment env = block.env;
  env.outer = &outer;
  const bool scalar = expr.kind == ExprKind::kSubquery;
  BoundSubquery subquery{.kind = expr.kind,
                         .comparison = expr.text,
                         .relation = BindQuery(*expr.query, env, scalar ? QueryUse::kScalar : QueryUse::kTable),
                         .origin = origin};
  ExprList operands;
  if (expr.kind == ExprKind::kSome) {
    const ExprPtr left = BindExpr(*expr.args[0], block, clause);
    operands = IsCall(*left, "ROW") && subquery.relation.scope.size() > 1 ? left->args : ExprList{left};
  }
  const size_t wanted = scalar ? 1 : operands.size();
  if (expr.kind != ExprKind::kExists && subquery.relation.scope.size() != wanted) {
    Reject(expr.span, fmt::format("the subquery must have {} column{}, but has {}", wanted, wanted == 1 ? "" : "s",
                                  subquery.relation.scope.size()));
  }
  Type type = Type::Boolean().NotNull();
  if (expr.kind == ExprKind::kSome) type = CompareRows(expr.text, operands, ValuesOf(subquery.relation, 0))->type;
  if (scalar) {
    KeepSingleRow(subquery.relation, env, subquery.origin);
    type = subquery.relation.Ref(0)->type.Nullable();
  }
  ExprList args;
  for (const OuterQuery::Value& value : outer.values()) args.push_back(value.value);
  subquery.outer_values = args.size();
  args.insert(args.end(), operands.begin(), operands.end());
  block.subqueries.push_back(std::move(subquery));
  return MakeMarker(kSubqueryMarker, block.subqueries.size() - 1, type, std::move(args));
}

void ResolveSubqueries(Block& block, ExprList& values) {
  if (block.env.outer != nullptr) ImportOuterValues(block.input, values, block.env);
  if (block.subqueries.empty()) return;
  std::map<uint32_t, ExprPtr> joined;
  const std::function<ExprPtr(const ExprPtr&)> resolve = [&](const ExprPtr& part) -> ExprPtr {
    if (!IsCall(*part, kSubqueryMarker)) return nullptr;
    ExprPtr& value = joined[part->index];
    if (value) return value;
    ExprList args;
    for (const ExprPtr& arg : part->args) args.push_back(Replace(arg, resolve));
    value = SubqueryJoiner(block.subqueries[part->index], block.env).AddValue(block.input.node, args);
    return value;
  };
  for (ExprPtr& value : values) value = Replace(value, resolve);
}

void ApplyCondition(Block& block, const ExprPtr& condition) {
  ExprList plain = Conjuncts(condition);
  ExprList with_subqueries = Extract(plain, [](const ExprPtr& part) { return HasMarker(*part, kSubqueryMarker); });
  for (ExprPtr& correlated : Extract(plain, [](const ExprPtr& part) { return HasMarker(*part, kOuterMarker); })) {
    block.input.correlation.push_back(std::move(correlated));
  }
  block.input.node = MakeWhere(block.input.node, std::move(plain), block.env);
  Extract(with_subqueries, [&](const ExprPtr& conjunct) { return TryRestrict(block, *conjunct); });
  ResolveSubqueries(block, with_subqueries);
  block.input.node = Filter(block.input.node, Conjunction(std::move(with_subqueries)));
}

}  // namespace millrace::planner
