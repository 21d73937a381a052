#include "planner/binder/grouping.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "functions/typing.h"
#include "planner/binder/decorrelate.h"
#include "planner/binder/window_firing.h"
#include "planner/diagnostics.h"

namespace millrace::planner {
namespace {

constexpr size_t kMaxGroupingSets = 1024;

void CheckSetCount(size_t count, SourceSpan where) {
  if (count > kMaxGroupingSets) Reject(where, fmt::format("there are more than {} grouping sets", kMaxGroupingSets));
}

// Every union of a set from each list.
std::vector<ColumnList> Combine(const std::vector<ColumnList>& left, const std::vector<ColumnList>& right,
                                SourceSpan where) {
  CheckSetCount(left.size() * right.size(), where);
  std::vector<ColumnList> sets;
  for (const ColumnList& first : left) {
    for (const ColumnList& second : right) {
      sets.push_back(first);
      sets.back().insert(sets.back().end(), second.begin(), second.end());
    }
  }
  return sets;
}

bool IsSetSyntax(const ast::Expr& item) {
  return item.IsCall("GROUPING SETS") || item.IsCall("ROLLUP") || item.IsCall("CUBE");
}

// The values that the aggregates read, in the order in which MakeCalls takes them.
void AddOperands(const std::vector<BoundAggregate>& aggregates, ExprList& operands) {
  for (const BoundAggregate& aggregate : aggregates) {
    operands.insert(operands.end(), aggregate.signature.args.begin(), aggregate.signature.args.end());
    if (aggregate.filter) operands.push_back(aggregate.filter);
  }
}

std::vector<AggregateCall> MakeCalls(const std::vector<BoundAggregate>& aggregates, const Node& input,
                                     ColumnList::const_iterator operand) {
  std::vector<AggregateCall> calls;
  std::set<std::string> identities;
  for (const auto& [signature, filter, distinct, where] : aggregates) {
    AggregateCall call = CallOf(signature, where);
    call.distinct = distinct;
    while (call.args.size() < signature.args.size()) call.args.push_back(*operand++);
    call.identity = fmt::format("{}({}{})", DisplayName(call.function), distinct ? "DISTINCT " : "",
                                call.args.empty() ? "*" : ListNames(input.columns(), call.args));
    if (filter) {
      call.filter = *operand++;
      call.identity += fmt::format(" FILTER ({})", input.columns()[*call.filter].name);
    }
    // Columns of different tables may share a name.
    while (!identities.insert(call.identity).second) call.identity += "'";
    calls.push_back(std::move(call));
  }
  return calls;
}

}  // namespace

Grouping::Grouping(Block& block) : block_(block) {
  const ast::Select& select = *block.select;
  origin_ = block.env.OriginOf(select.group_by_span.value_or(select.items[0].value->span),
                               select.group_by_span ? "GROUP BY" : "the aggregate");
  block.has_grouping_sets = std::any_of(select.group_by.begin(), select.group_by.end(),
                                        [](const ast::ExprPtr& item) { return IsSetSyntax(*item); });
  sets_ = {{}};
  const ast::Expr* window = nullptr;
  for (const ast::ExprPtr& item : select.group_by) {
    if (!IsWindowCall(*item)) {
      sets_ = Combine(sets_, BindSets(*item), item->span);
    } else if (std::exchange(window, item.get()) != nullptr) {
      Reject(item->span, "GROUP BY takes only one window");
    }
  }
  if (select.has_distinct_sets) {
    for (ColumnList& set : sets_) std::ranges::sort(set);
    std::ranges::sort(sets_, std::greater());
    sets_.erase(std::unique(sets_.begin(), sets_.end()), sets_.end());
  }
  key_operands_ = keys_;
  if (window != nullptr) AddWindow(*window);
  block.has_group_keys = !keys_.empty();
}

// The other keys are computed first, since each of their values has its own sessions.
void Grouping::AddWindow(const ast::Expr& call) {
  ResolveSubqueries(block_, key_operands_);
  ColumnAppender appender(block_.input.node);
  ColumnList partition;
  for (ExprPtr& key : key_operands_) {
    partition.push_back(appender.Add(key));
    key = MakeColumnRef(partition.back(), key->type);
  }
  block_.input.node = appender.Finish();
  window_ = BindGroupWindow(call, partition, block_);
  if (!window_->kept_open_by.empty()) {
    origin_.clause = fmt::format("GROUP BY {} after {}", call.text, window_->kept_open_by);
  }
  const Node& windows = *block_.input.node;
  for (uint32_t column = windows.width() - 3; column < windows.width(); ++column) {
    for (ColumnList& set : sets_) set.push_back(keys_.size());
    keys_.push_back(windows.Ref(column));
    key_operands_.push_back(keys_.back());
  }
}

uint32_t Grouping::AddKey(const ast::Expr& key) {
  const ast::Expr* written = &key;
  if (key.kind == ast::Expr::Kind::kName && key.path.parts.size() == 1 && !FindColumn(block_.input, key.path)) {
    for (const ast::SelectItem& item : block_.select->items) {
      if (item.alias && item.alias->text == key.path.parts[0].text) written = item.value.get();
    }
  }
  ExprPtr value = BindExpr(*written, block_, {.name = "GROUP BY"});
  uint32_t index = 0;
  while (index < keys_.size() && !SameExpr(*keys_[index], *value)) ++index;
  if (index == keys_.size()) keys_.push_back(std::move(value));
  return index;
}

Grouping::Sets Grouping::BindSets(const ast::Expr& item) {
  if (!IsSetSyntax(item) && !item.IsCall("ROW")) return {{AddKey(item)}};
  Sets sets;
  if (!item.IsCall("GROUPING SETS")) sets = {{}};
  for (const ast::ExprPtr& part : item.args) {
    Sets more = BindSets(*part);
    if (item.IsCall("ROLLUP")) more = Combine({sets.front()}, more, item.span);
    if (item.IsCall("CUBE")) more.emplace_back();
    if (item.IsCall("ROW") || item.IsCall("CUBE")) {
      sets = Combine(sets, more, item.span);
    } else {
      sets.insert(item.IsCall("ROLLUP") ? sets.begin() : sets.end(), more.begin(), more.end());
      CheckSetCount(sets.size(), item.span);
    }
  }
  return sets;
}

bool Grouping::IsNeeded() const {
  return block_.select->group_by_span || block_.select->having || !block_.aggregates.empty();
}

// Repeats each row once for each set, with NULL for the keys that the set lacks, and with the set's number as a key.
NodePtr Grouping::ExpandSets(const NodePtr& input, ColumnList& keys) const {
  std::vector<NodePtr> copies;
  for (const ColumnList& set : sets_) {
    std::vector<Projection> projections = PassThrough(*input);
    for (uint32_t key = 0; key < keys_.size(); ++key) {
      const PlanColumn& column = input->columns()[keys[key]];
      projections.push_back(
          ProjectionOf(*input, Contains(set, key) ? input->Ref(keys[key]) : MakeNull(column.type), column.name));
    }
    projections.push_back({MakeInt(static_cast<int32_t>(copies.size())), "$set"});
    copies.push_back(Project(input, std::move(projections)));
  }
  keys.clear();
  for (uint32_t column = input->width(); column < copies[0]->width(); ++column) keys.push_back(column);
  return MakeUnion(std::move(copies));
}

std::vector<int32_t> Grouping::EmptySets() const {
  std::vector<int32_t> numbers;
  for (int32_t number = 0; number < std::ssize(sets_); ++number) {
    if (sets_[number].empty()) numbers.push_back(number);
  }
  return numbers;
}

// Without GROUP BY, or with an empty grouping set, a correlated aggregate has a row even for the outer rows that
// nothing matches.
bool Grouping::NeedsRowForNoInput(const ExprList& values, QueryUse use) const {
  if (EmptySets().empty() || block_.input.correlation.empty()) return false;
  if (sets_.size() > 1) return true;
  const bool null_anyway = use == QueryUse::kScalar && IsCall(*values[0], kAggregateMarker) &&
                           block_.aggregates[values[0]->index].signature.null_when_empty;
  return !null_anyway;
}

// A padded row has NULL for its set's number. It becomes the group of each empty set.
NodePtr Grouping::NumberPaddedRows(const NodePtr& groups) const {
  const ExprPtr number = groups->Ref(keys_.size());
  std::vector<NodePtr> copies;
  for (const int32_t set : EmptySets()) {
    const NodePtr rows = copies.empty() ? groups : Filter(groups, MakeCall("IS NULL", {number}));
    std::vector<Projection> projections = PassThrough(*rows);
    projections[keys_.size()].value = MakeCall("COALESCE", {number, MakeInt(set)});
    copies.push_back(Project(rows, std::move(projections)));
  }
  return copies.size() == 1 ? copies[0] : MakeUnion(std::move(copies));
}

void Grouping::Aggregate(ExprList& values, QueryUse use) {
  Relation& input = block_.input;
  ExprList operands = key_operands_;
  AddOperands(block_.aggregates, operands);
  ResolveSubqueries(block_, operands);
  CorrelateByEquality(input, block_.env);
  ColumnAppender appender(input.node);
  ColumnList columns;
  for (const ExprPtr& operand : operands) columns.push_back(appender.Add(operand));
  NodePtr node = appender.Finish();

  Aggregation aggregation{.keys = {columns.begin(), columns.begin() + keys_.size()},
                          .calls = MakeCalls(block_.aggregates, *node, columns.begin() + keys_.size()),
                          .batch = block_.env.batch(),
                          .ttl_millis = StateTtlOf(block_.select->from.get(), block_.env, block_.select->hints),
                          .origin = origin_};
  if (sets_.size() > 1) node = ExpandSets(node, aggregation.keys);
  if (sets_.size() > 1 && input.correlation.empty()) aggregation.empty_sets = EmptySets();
  const uint32_t own_keys = aggregation.keys.size();
  for (const uint32_t column : CorrelatedColumns(input)) aggregation.keys.push_back(column);
  const uint32_t first_call = aggregation.keys.size();
  if (window_) {
    aggregation.firing = window_->firing;
  } else if (FindWindowBounds(node->columns(), aggregation.keys)) {
    RejectWindowFiring(origin_.where, block_.env);
  }
  node = MakeAggregate(node, std::move(aggregation));
  Relation groups{.node = node, .correlation = MoveCorrelation(input, *node, own_keys)};
  const bool pads = NeedsRowForNoInput(values, use);
  if (pads) PadForEachOuterRow(groups, block_.env);
  if (pads && sets_.size() > 1) groups.node = NumberPaddedRows(groups.node);

  for (uint32_t key = 0; key < keys_.size(); ++key) key_values_.push_back(groups.node->Ref(key));
  if (sets_.size() > 1) set_number_ = groups.node->Ref(keys_.size());
  for (const BoundAggregate& aggregate : block_.aggregates) {
    ExprPtr value = groups.node->Ref(first_call + call_values_.size());
    if (pads && !aggregate.signature.null_when_empty && value->type.IsNumeric()) {
      value = MakeCall("COALESCE", {value, MakeCast(MakeInt(0), value->type)});
    }
    call_values_.push_back(std::move(value));
  }
  for (ExprPtr& value : values) value = Lift(value);
  input = std::move(groups);
}

// GROUPING has a bit for each key that the row's set lacks. GROUP_ID counts the earlier sets that equal the row's.
ExprPtr Grouping::GroupingBits(const Expr& marker) const {
  ColumnList asked;
  for (const ExprPtr& arg : marker.args) {
    const auto key = std::find_if(keys_.begin(), keys_.end(), [&](const ExprPtr& k) { return SameExpr(*k, *arg); });
    if (key == keys_.end()) Reject(*block_.select->group_by_span, "an argument of GROUPING is not a key of GROUP BY");
    asked.push_back(key - keys_.begin());
  }
  ExprList branches;
  for (auto set = sets_.begin(); set != sets_.end(); ++set) {
    int64_t bits = 0;
    for (const uint32_t key : asked) bits = bits * 2 + !Contains(*set, key);
    for (auto other = sets_.begin(); asked.empty() && other != set; ++other) {
      bits += ContainsAll(*set, *other) && ContainsAll(*other, *set);
    }
    if (set + 1 != sets_.end()) {
      branches.push_back(MakeCall("=", {set_number_, MakeInt(static_cast<int32_t>(set - sets_.begin()))}));
    }
    branches.push_back(MakeBigInt(bits));
  }
  return branches.size() == 1 ? branches[0] : MakeCall("CASE", std::move(branches));
}

ExprPtr Grouping::Lift(const ExprPtr& value) const {
  return Replace(value, [&](const ExprPtr& part) -> ExprPtr {
    if (part->kind == Expr::Kind::kLiteral) return part;
    if (IsCall(*part, kAggregateMarker)) return call_values_[part->index];
    if (IsCall(*part, kGroupingMarker)) return GroupingBits(*part);
    const bool is_column = part->kind == Expr::Kind::kColumn;
    for (size_t key = 0; key < keys_.size(); ++key) {
      // A star and a subquery give a column the type that it has without grouping sets.
      const bool same_column = is_column && keys_[key]->kind == part->kind && keys_[key]->index == part->index;
      if (same_column || SameExpr(*keys_[key], *part)) return key_values_[key];
    }
    if (!is_column) return nullptr;
    const auto mention = block_.mentions.find(part->index);
    const std::string& name = block_.input.node->columns()[part->index].name;
    const bool has_position = std::any_of(keys_.begin(), keys_.end(), [](const ExprPtr& key) {
      return key->kind == Expr::Kind::kLiteral && key->type.IsInteger();
    });
    Reject(mention != block_.mentions.end() ? mention->second : origin_.where,
           fmt::format("the column '{}' is neither grouped nor aggregated", name),
           has_position ? "a number in GROUP BY is a constant and no position: name the column"
                        : fmt::format("add it to GROUP BY, or use an aggregate such as MAX({})", name));
  });
}

Relation Distinct(const Relation& input, const Environment& env, Origin origin) {
  Relation keyed = input;
  CorrelateByEquality(keyed, env);
  Aggregation aggregation{.batch = env.batch(), .ttl_millis = env.StateTtl(), .origin = std::move(origin)};
  Relation result{.scope = input.scope};
  for (ScopeColumn& column : result.scope) {
    aggregation.keys.push_back(column.index);
    column.index = aggregation.keys.size() - 1;
  }
  for (const uint32_t column : CorrelatedColumns(keyed)) aggregation.keys.push_back(column);
  result.node = MakeAggregate(keyed.node, std::move(aggregation));
  result.correlation = MoveCorrelation(keyed, *result.node, result.scope.size());
  return result;
}

}  // namespace millrace::planner
