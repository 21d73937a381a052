// MATCH_RECOGNIZE. Whatever its expressions read of a row is computed beforehand, as a column of the operator's input.

#include <fmt/format.h>

#include <algorithm>

#include "functions/typing.h"
#include "planner/binder/binder.h"
#include "planner/binder/block.h"
#include "planner/diagnostics.h"
#include "planner/plan/order/match.h"
#include "proto/convert.h"
#include "proto/operators/ordered.pb.h"

namespace millrace::planner {
namespace {

using Spec = pb::MatchSpec;
using PatternKind = ast::Pattern::Kind;

constexpr Clause kClause{.name = "MATCH_RECOGNIZE", .subqueries = false};

class MatchBinder {
 public:
  MatchBinder(const ast::TableRef& table, const Environment& env)
      : table_(table),
        match_(*table.match),
        env_(env),
        rows_(env, BindFrom(*table.left, env, {})),
        whole_(env, rows_.input) {
    Uncorrelated(rows_.input, table.span, "MATCH_RECOGNIZE");
    rows_.env.outer = nullptr;
    whole_.env.outer = nullptr;
    whole_.intercept = [this](const ast::Expr& expr, const Clause&) { return BindReference(expr); };
  }

  NodePtr Bind() {
    if (match_.all_rows) RefuseUnsupported(*match_.all_rows, "ALL ROWS PER MATCH");
    if (match_.subsets) RefuseUnsupported(*match_.subsets, "SUBSET");
    BindOrder();
    AddVariables(match_.pattern);
    CheckPattern();
    BindDefinitions();
    BindSkipAndWithin();
    std::vector<PlanColumn> columns = BindMeasures();
    return MakeMatch(Project(rows_.input.node, inputs_), order_, std::make_shared<Spec>(spec_), std::move(columns));
  }

 private:
  uint32_t AddInput(const ExprPtr& value) {
    for (uint32_t column = 0; column < inputs_.size(); ++column) {
      if (SameExpr(*inputs_[column].value, *value)) return column;
    }
    inputs_.push_back(ProjectionOf(*rows_.input.node, value, ToSql(value, rows_.input.node->columns())));
    return inputs_.size() - 1;
  }

  void BindOrder() {
    order_.batch = env_.batch();
    for (const ast::ExprPtr& key : match_.partition_by) {
      if (key->kind != ast::Expr::Kind::kName)
        Reject(key->span, "MATCH_RECOGNIZE is partitioned by columns, not by expressions");
      order_.partition.push_back(AddInput(BindExpr(*key, rows_, kClause)));
    }
    for (const ast::OrderItem& item : match_.order_by) {
      order_.keys.push_back({AddInput(BindExpr(*item.value, rows_, kClause)), {item.descending, item.nulls_last}});
    }
    const Projection* time = order_.keys.empty() ? nullptr : &inputs_[order_.keys[0].column];
    if (!time || order_.keys[0].order.descending ||
        (env_.batch() ? !time->value->type.IsTimestamp() : time->time == TimeAttribute::kNone)) {
      Reject(time ? match_.order_by[0].value->span : table_.span,
             "MATCH_RECOGNIZE needs an ascending ORDER BY that begins with a time attribute",
             "order by the column of a WATERMARK clause, or by one that is PROCTIME()");
    }
    if (const Properties& input = rows_.input.node->properties(); !input.AppendOnly()) {
      Reject(input.cause.where,
             fmt::format("MATCH_RECOGNIZE takes only inserts, but {} produces updates", input.cause.clause));
    }
  }

  void AddVariables(const ast::Pattern& pattern) {
    if (pattern.kind == PatternKind::kSequence) {
      for (const ast::Pattern& part : pattern.parts) AddVariables(part);
      return;
    }
    const bool repeats = pattern.kind == PatternKind::kRepeat;
    const ast::Pattern& operand = repeats ? pattern.parts[0] : pattern;
    if (operand.kind != PatternKind::kVariable) {
      RefuseUnsupported(pattern.span, "a pattern with alternatives, PERMUTE, an exclusion or a repeated group",
                        "as in Flink, a pattern is a sequence of variables, each with its own quantifier");
    }
    if (FindVariable(operand.variable))
      Reject(operand.span, fmt::format("'{}' stands in the pattern twice", operand.variable));
    if (pattern.max == 0) Reject(pattern.span, "the quantifier allows no row");
    Spec::Variable& variable = *spec_.add_pattern();
    variable.set_name(operand.variable);
    variable.set_min(pattern.min);
    if (pattern.max) variable.set_max(*pattern.max);
    variable.set_greedy(!pattern.reluctant && pattern.max != pattern.min && pattern.max != 1);
  }

  void CheckPattern() const {
    if (std::ranges::all_of(spec_.pattern(), [](const Spec::Variable& variable) { return variable.min() == 0; })) {
      Reject(match_.pattern.span, "the pattern can match no rows at all", "make one variable take at least one row");
    }
    if (const Spec::Variable& last = *spec_.pattern().rbegin(); last.greedy()) {
      Reject(
          match_.pattern.span,
          fmt::format("the pattern ends with the greedy variable '{}', so a match would never be final", last.name()),
          "add a variable that takes the first row which ends the run, or make the quantifier reluctant with '?'");
    }
  }

  std::optional<uint32_t> FindVariable(std::string_view name) const {
    const auto found = std::ranges::find(spec_.pattern(), name, &Spec::Variable::name);
    return found == spec_.pattern().end() ? std::nullopt : std::optional<uint32_t>(found - spec_.pattern().begin());
  }

  uint32_t RequireVariable(const ast::Name& name) const {
    if (const auto variable = FindVariable(name.text)) return *variable;
    Reject(name.span, fmt::format("'{}' is not a variable of the pattern", name.text));
  }

  void BindDefinitions() {
    for (const auto& [condition, name] : match_.definitions) {
      formula_ = spec_.mutable_pattern(static_cast<int>(RequireVariable(*name)))->mutable_condition();
      if (!formula_->exprs().empty()) Reject(name->span, fmt::format("'{}' is defined twice", name->text));
      *formula_->add_exprs() =
          ToProto(*FoldConstants(BindCondition(*condition, whole_, kClause), env_.statement->eval));
    }
    for (Spec::Variable& variable : *spec_.mutable_pattern()) {
      if (!variable.has_condition()) *variable.mutable_condition()->add_exprs() = ToProto(*MakeBoolean(true));
    }
  }

  void BindSkipAndWithin() {
    spec_.set_skip(static_cast<Spec::Skip>(match_.skip));
    if (spec_.skip() >= Spec::TO_FIRST) spec_.set_skip_variable(RequireVariable(match_.skip_to));
    if (!match_.within) return;
    const ExprPtr within = BindConstant(*match_.within, env_, "WITHIN");
    if (within->type.kind() != TypeKind::kIntervalDayTime || within->literal->IsNull(0) ||
        within->literal->Get<int64_t>(0) <= 0) {
      Reject(match_.within->span, "WITHIN takes an interval of days or less, above zero");
    }
    spec_.set_within_millis(within->literal->Get<int64_t>(0));
  }

  std::vector<PlanColumn> BindMeasures() {
    formula_ = spec_.mutable_measures();
    std::vector<PlanColumn> columns;
    const auto add = [&](const std::string& name, const ExprPtr& value, TimeAttribute time) {
      *formula_->add_exprs() = ToProto(*FoldConstants(value, env_.statement->eval));
      columns.push_back({name, value->type, time});
    };
    for (size_t i = 0; i < order_.partition.size(); ++i) {
      add(match_.partition_by[i]->path.parts.back().text, LastOf(order_.partition[i]), TimeAttribute::kNone);
    }
    for (const auto& [measure, name] : match_.measures) {
      const TimeAttribute time = measure->IsCall("MATCH_PROCTIME")  ? TimeAttribute::kProcessing
                                 : measure->IsCall("MATCH_ROWTIME") ? inputs_[order_.keys[0].column].time
                                                                    : TimeAttribute::kNone;
      add(name->text, BindExpr(*measure, whole_, kClause), time);
    }
    return columns;
  }

  // Gives nothing for a part of an expression that reads no row itself.
  ExprPtr BindReference(const ast::Expr& expr) {
    if (expr.kind == ast::Expr::Kind::kName) return Navigate(expr, false, 0);
    if (expr.kind != ast::Expr::Kind::kCall || expr.over) return nullptr;
    if (expr.text == "MATCH_ROWTIME") return LastOf(order_.keys[0].column);
    if (expr.text == "MATCH_PROCTIME") return MakeCall("PROCTIME", {});
    if (expr.text == "FIRST" || expr.text == "LAST" || expr.text == "PREV" || expr.text == "NEXT")
      return BindNavigation(expr);
    return env_.functions().IsAggregate(expr.text) ? BindAggregate(expr) : nullptr;
  }

  ExprPtr BindNavigation(const ast::Expr& call) {
    if (call.args.empty() || call.args.size() > 2) Reject(call.span, call.text + " takes a value and an offset");
    const bool is_physical = call.text == "PREV" || call.text == "NEXT";
    const int64_t offset = call.args.size() > 1 ? BindCount(*call.args[1], env_, "the offset", 0) : is_physical;
    if (is_physical && offset > 0) {
      RefuseUnsupported(call.span, call.text,
                        "as in Flink, LAST(A.x, 1) gives the row before among those of a variable");
    }
    return Navigate(*call.args[0], call.text == "FIRST", offset);
  }

  ExprPtr Navigate(const ast::Expr& value, bool from_first, uint64_t offset) {
    Spec::Reference reference;
    const ExprPtr bound = BindOverRow(value, reference);
    reference.set_column(AddInput(bound));
    if (from_first) {
      reference.set_from_first(offset);
    } else {
      reference.set_from_last(offset);
    }
    return Refer(reference, bound->type.Nullable());
  }

  ExprPtr LastOf(uint32_t column) {
    Spec::Reference reference;
    reference.set_column(column);
    reference.set_from_last(0);
    return Refer(reference, inputs_[column].value->type);
  }

  ExprPtr BindAggregate(const ast::Expr& call) {
    if (call.distinct || call.filter) RefuseUnsupported(call.span, "DISTINCT or FILTER in MATCH_RECOGNIZE");
    Spec::Reference reference;
    ExprList args;
    for (const ast::ExprPtr& arg : call.args) {
      if (arg->kind != ast::Expr::Kind::kStar || call.text != "COUNT") {
        args.push_back(BindOverRow(*arg, reference));
      } else if (!arg->path.parts.empty()) {
        reference.set_variable(RequireVariable(arg->path.parts[0]));
      }
    }
    const AggregateSignature signature = env_.functions().BindAggregate(call, std::move(args));
    const Type result = signature.null_when_empty ? signature.result.Nullable() : signature.result;
    pb::AggregateCall& aggregate = *reference.mutable_aggregate();
    aggregate.set_function(signature.name);
    *aggregate.mutable_result() = ToProto(result);
    for (const ExprPtr& arg : signature.args) {
      aggregate.add_args(AddInput(arg));
      *aggregate.add_arg_types() = ToProto(arg->type);
    }
    return Refer(reference, result);
  }

  // Binds a value of one row, and notes in the reference whose row that is.
  ExprPtr BindOverRow(const ast::Expr& value, Spec::Reference& reference) {
    Block block(rows_.env, rows_.input);
    block.intercept = [&](const ast::Expr& part, const Clause&) -> ExprPtr {
      if (part.kind != ast::Expr::Kind::kName || part.path.parts.size() < 2) return nullptr;
      const ast::Name& qualifier = part.path.parts[0];
      if (!FindVariable(qualifier.text) && FindColumn(rows_.input, part.path)) return nullptr;
      const uint32_t variable = RequireVariable(qualifier);
      if (reference.has_variable() && reference.variable() != variable)
        Reject(value.span, "this value reads the rows of two variables at once");
      reference.set_variable(variable);
      ast::Expr column = part;
      column.path.parts.erase(column.path.parts.begin());
      return BindExpr(column, rows_, kClause);
    };
    return BindExpr(value, block, kClause);
  }

  ExprPtr Refer(const Spec::Reference& reference, const Type& type) {
    const auto& known = formula_->references();
    const auto found = std::ranges::find(known, reference.SerializeAsString(), &Spec::Reference::SerializeAsString);
    const uint32_t index = found - known.begin();
    if (found == known.end()) *formula_->add_references() = reference;
    return MakeColumnRef(index, type);
  }

  const ast::TableRef& table_;
  const ast::MatchRecognize& match_;
  const Environment& env_;
  Block rows_;   // For values of one row.
  Block whole_;  // For values of a match, whose columns are the references of `formula_`.
  std::vector<Projection> inputs_;
  RowOrder order_;
  Spec spec_;
  Spec::Formula* formula_ = nullptr;
};

}  // namespace

Relation BindMatchRecognize(const ast::TableRef& table, const Environment& env) {
  return RelationOf(MatchBinder(table, env).Bind());
}

}  // namespace millrace::planner
