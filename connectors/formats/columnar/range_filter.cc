#include "connectors/formats/columnar/range_filter.h"

#include "functions/typing.h"

namespace millrace::connectors::columnar {
namespace {

ExprPtr Unknown() { return MakeNull(Type::Boolean()); }

ExprPtr Combined(std::string_view connective, std::vector<ExprPtr> conditions) {
  return conditions.size() == 1 ? conditions[0] : MakeCall(connective, std::move(conditions));
}

bool CastKeepsOrder(const Type& from, const Type& to) {
  if (to.IsInteger()) return from.IsInteger() && from.kind() <= to.kind();
  if (to.kind() == TypeKind::kDecimal) return from.IsInteger() || from.kind() == TypeKind::kDecimal;
  if (to.kind() == TypeKind::kVarchar) return from.IsString() && from.length() <= to.length();
  return to.IsTimestamp() && from.kind() == to.kind();
}

// The relation with its operands the other way round.
std::string Mirrored(std::string relation) {
  if (relation != "=") relation[0] = relation[0] == '<' ? '>' : '<';
  return relation;
}

}  // namespace

RangeFilter::RangeFilter(std::span<const ExprPtr> filters, std::vector<Field> columns, const TimeZone& zone)
    : columns_(std::move(columns)), context_{.zone = zone} {
  std::vector<ExprPtr> conditions;
  for (const ExprPtr& filter : filters) conditions.push_back(Rewrite(FoldConstants(filter, context_)));
  if (!ranged_columns_.empty()) condition_.emplace(std::vector{Combined("AND", std::move(conditions))}, context_);
}

ExprPtr RangeFilter::Rewrite(const ExprPtr& filter) {
  if (filter->kind != Expr::Kind::kCall) return Unknown();
  const std::string& name = filter->function;
  const std::vector<ExprPtr>& args = filter->args;
  std::vector<ExprPtr> parts;
  if (name == "AND" || name == "OR") {
    for (const ExprPtr& arg : args) parts.push_back(Rewrite(arg));
    return Combined(name, std::move(parts));
  }
  if (name == "IN") {
    for (size_t i = 1; i < args.size(); ++i) parts.push_back(RewriteComparison("=", args[0], args[i]));
    return Combined("OR", std::move(parts));
  }
  if ((name == "IS NULL" || name == "IS NOT NULL") && args[0]->kind == Expr::Kind::kColumn) {
    return Refer(args[0]->index, name == "IS NULL" ? kMayHaveNulls : kMayHaveValues);
  }
  if (name != "=" && name != "<" && name != "<=" && name != ">" && name != ">=") return Unknown();
  return args[0]->kind == Expr::Kind::kLiteral ? RewriteComparison(Mirrored(name), args[1], args[0])
                                               : RewriteComparison(name, args[0], args[1]);
}

ExprPtr RangeFilter::RewriteComparison(std::string_view relation, const ExprPtr& value, const ExprPtr& constant) {
  if (relation == "=") {
    return MakeCall("AND", {RewriteComparison("<=", value, constant), RewriteComparison(">=", value, constant)});
  }
  if (constant->kind != Expr::Kind::kLiteral) return Unknown();
  const ExprPtr bound = BoundOf(value, relation[0] == '<' ? kLeast : kGreatest);
  return bound ? MakeCall(relation, {bound, constant}) : Unknown();
}

ExprPtr RangeFilter::BoundOf(const ExprPtr& value, Statistic bound) {
  // Writers disagree on how NaN and -0.0 enter the bounds.
  if (value->type.IsNested() || value->type.IsFloating()) return nullptr;
  if (value->kind == Expr::Kind::kColumn) return Refer(value->index, bound);
  if (value->function != "CAST" || !CastKeepsOrder(value->args[0]->type, value->type)) return nullptr;
  const ExprPtr inner = BoundOf(value->args[0], bound);
  return inner ? MakeCast(inner, value->type.Nullable()) : nullptr;
}

ExprPtr RangeFilter::Refer(uint32_t column, Statistic statistic) {
  const size_t place = std::ranges::find(ranged_columns_, column) - ranged_columns_.begin();
  if (place == ranged_columns_.size()) ranged_columns_.push_back(column);
  return MakeColumnRef(place * kStatistics + statistic,
                       statistic <= kGreatest ? columns_[column].type.Nullable() : Type::Boolean());
}

// A bound that does not fit its column, or fails a cast, rules nothing out. The job reports it if a row has that value.
bool RangeFilter::MayHoldRows(absl::FunctionRef<ColumnRange(const Field&)> range_of) try {
  if (!condition_) return true;
  ChangeBatch row{.rows = 1};
  for (const uint32_t column : ranged_columns_) {
    const ColumnRange range = range_of(columns_[column]);
    for (const Statistic bound : {kLeast, kGreatest}) {
      Column value(columns_[column].type);
      if (range.bounds) {
        value.AppendFrom(*range.bounds, bound);
      } else {
        value.AppendNull();
      }
      row.columns.push_back(Share(std::move(value)));
    }
    row.columns.push_back(MakeBoolean(range.may_have_nulls)->literal);
    row.columns.push_back(MakeBoolean(range.may_have_values)->literal);
  }
  const ColumnPtr verdict = condition_->Evaluate(row)[0];
  return verdict->IsNull(0) || verdict->Get<uint8_t>(0) != 0;
} catch (const Error& error) {
  if (error.fault() != Fault::kData) throw;
  return true;
}

}  // namespace millrace::connectors::columnar
