#include "planner/plan/basic/calc.h"

#include "functions/typing.h"
#include "planner/plan/graph_builder.h"
#include "proto/convert.h"
#include "proto/operators/basic.pb.h"

namespace millrace::planner {
namespace {

// Whether a cast keeps different values different.
bool IsWidening(const Type& from, const Type& to) {
  if (from.IsInteger() && to.IsInteger()) return to.kind() >= from.kind();
  if (to.kind() == TypeKind::kVarchar) {
    return from.IsString() ? to.length() >= from.length() : from.IsInteger() && to.length() >= 20;
  }
  if (from.kind() != to.kind() || from.IsNested()) return false;
  return to.scale() >= from.scale() && to.precision() - to.scale() >= from.precision() - from.scale();
}

}  // namespace

Calc::Calc(NodePtr input, ExprPtr condition, std::vector<Projection> projections)
    : Node({input}), condition_(std::move(condition)), projections_(std::move(projections)) {
  for (const Projection& projection : projections_) {
    const Expr& value = *projection.value;
    PlanColumn column = value.kind == Expr::Kind::kColumn ? input->columns()[value.index] : PlanColumn();
    columns_.push_back({projection.name, value.type, projection.time, column.window,
                        projection.time_lost ? projection.time_lost : std::move(column.time_lost), column.former});
  }
  properties_ = input->properties();
  properties_.keys.clear();
  const ColumnList positions = PositionsOfInputs(true);
  const ColumnList tested = condition_ ? ColumnsRead(*condition_) : ColumnList();
  for (const Key& key : input->properties().keys) {
    if (auto columns = Translate(key.columns, positions)) properties_.AddKey({std::move(*columns), key.upsert});
    if (properties_.updates && key.upsert && !ContainsAll(key.columns, tested)) properties_.lone_update_before = true;
  }
}

ColumnList Calc::PositionsOfInputs(bool widened) const {
  ColumnList positions(input()->width(), kNoColumn);
  for (uint32_t i = projections_.size(); i-- > 0;) {
    const Expr* value = projections_[i].value.get();
    while (widened && IsCall(*value, "CAST") && IsWidening(value->args[0]->type, value->type)) {
      value = value->args[0].get();
    }
    if (value->kind == Expr::Kind::kColumn) positions[value->index] = i;
  }
  return positions;
}

std::optional<std::string> Calc::Fingerprint() const {
  if (condition_ && !IsDeterministic(*condition_)) return std::nullopt;
  std::string text = planner::Fingerprint(condition_);
  for (const Projection& projection : projections_) {
    if (!IsDeterministic(*projection.value)) return std::nullopt;
    text += planner::Fingerprint(projection.value) + static_cast<char>(projection.time);
  }
  return text;
}

ExprList Calc::Expressions() const {
  ExprList expressions = Conjuncts(condition_);
  for (const Projection& projection : projections_) expressions.push_back(projection.value);
  return expressions;
}

std::vector<Demand> Calc::Needs(const Demand& demand) const {
  Demand needs = NothingOf(0, demand);
  needs.AddExpr(condition_);
  for (const uint32_t column : demand.UsedColumns()) needs.AddExpr(projections_[column].value, demand.columns[column]);
  return {needs};
}

Rewired Calc::Rebuild(std::span<const Rewired> inputs, const Demand& demand) const {
  std::vector<Projection> kept;
  for (const uint32_t column : demand.UsedColumns()) {
    kept.push_back(projections_[column]);
    kept.back().value = inputs[0].Map(kept.back().value);
  }
  return {std::make_shared<Calc>(inputs[0].node, inputs[0].Map(condition_), std::move(kept)), demand.Positions()};
}

std::string Calc::Describe() const {
  std::string text;
  for (const Projection& projection : projections_) {
    const std::string sql = ToSql(projection.value, input()->columns());
    text += (text.empty() ? "" : ", ") + sql;
    if (sql != projection.name && !sql.ends_with("." + projection.name)) text += " AS " + projection.name;
  }
  return "(" + text + ")";
}

OperatorId Calc::Lower(GraphBuilder& graph, std::span<const OperatorId> inputs, bool update_before) const {
  pb::CalcSpec spec;
  OperatorDraft draft = DraftOf(*this, "Calc", Describe(), graph[inputs[0]].update_before || update_before);
  if (condition_) {
    *spec.mutable_condition() = ToProto(*condition_);
    draft.version_1_filter = ToSql(condition_, input()->columns());
    draft.detail += " WHERE " + draft.version_1_filter;
  }
  for (const Projection& projection : projections_) *spec.add_projections() = ToProto(*projection.value);
  const OperatorDraft& producer = graph[inputs[0]];
  draft.parallelism = producer.parallelism;
  draft.inputs = {{inputs[0]}};
  if (producer.hashed_by) draft.hashed_by = Translate(*producer.hashed_by, PositionsOfInputs(false));
  return graph.Add(std::move(draft), spec);
}

Projection ProjectionOf(const Node& input, ExprPtr value, std::string name) {
  TimeAttribute time = IsCall(*value, "PROCTIME") ? TimeAttribute::kProcessing : TimeAttribute::kNone;
  if (value->kind == Expr::Kind::kColumn) time = input.columns()[value->index].time;
  return {std::move(value), std::move(name), time};
}

std::vector<Projection> PassThrough(const Node& input, const ColumnList& columns) {
  std::vector<Projection> projections;
  for (const uint32_t column : columns) {
    projections.push_back(ProjectionOf(input, input.Ref(column), input.columns()[column].name));
  }
  return projections;
}

std::vector<Projection> PassThrough(const Node& input) { return PassThrough(input, FirstColumns(input.width())); }

NodePtr Project(NodePtr input, std::vector<Projection> projections) {
  return std::make_shared<Calc>(std::move(input), nullptr, std::move(projections));
}

NodePtr SelectColumns(NodePtr input, const ColumnList& columns) {
  return columns == FirstColumns(input->width()) ? input : Project(input, PassThrough(*input, columns));
}

NodePtr Filter(NodePtr input, ExprPtr condition) {
  return condition ? std::make_shared<Calc>(input, std::move(condition), PassThrough(*input)) : input;
}

uint32_t ColumnAppender::Add(const ExprPtr& value) {
  if (value->kind == Expr::Kind::kColumn) return value->index;
  for (uint32_t i = input_->width(); i < projections_.size(); ++i) {
    if (SameExpr(*projections_[i].value, *value) && IsDeterministic(*value)) return i;
  }
  projections_.push_back(ProjectionOf(*input_, value, ToSql(value, input_->columns())));
  return projections_.size() - 1;
}

NodePtr ColumnAppender::Finish() const {
  return projections_.size() == input_->width() ? input_ : Project(input_, projections_);
}

}  // namespace millrace::planner
