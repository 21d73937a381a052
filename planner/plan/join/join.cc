#include "planner/plan/join/join.h"

#include <fmt/format.h>

#include <algorithm>

#include "functions/typing.h"
#include "planner/plan/basic/calc.h"
#include "planner/plan/join/join_parts.h"

namespace millrace::planner {
namespace {

using enum JoinKind;

class Join : public Node {
 public:
  Join(NodePtr left, NodePtr right, ExprList conditions, JoinOptions options)
      : Node({std::move(left), std::move(right)}),
        conditions_(std::move(conditions)),
        options_(std::move(options)),
        timing_(FindTiming()),
        keys_(SplitJoinCondition(UntimedConditions(), left_width())) {
    AddColumns(0, KeepsRight(kind()));
    if (OutputsRight()) AddColumns(1, KeepsLeft(kind()));
    DeriveChanges();
    DeriveKeys();
  }

  JoinParts parts() const { return {conditions_, options_, timing_, keys_}; }

  std::optional<std::string> Fingerprint() const override {
    std::string text =
        fmt::format("{},{},{}", static_cast<int>(kind()), options_.left_ttl_millis, options_.right_ttl_millis);
    for (const ExprPtr& condition : conditions_) text += planner::Fingerprint(condition);
    return text;
  }

  ExprList Expressions() const override { return conditions_; }

  std::vector<Demand> Needs(const Demand& demand) const override {
    std::vector<Demand> needs = DemandsOfJoinInputs(*this, demand, conditions_);
    if (timing_ && timing_->clock == TimeAttribute::kEvent) {
      needs[0].watermarks = true;
      needs[1].watermarks = true;
    }
    return needs;
  }

  Rewired Rebuild(std::span<const Rewired> inputs, const Demand&) const override {
    auto [positions, values] = JoinColumns(inputs);
    ExprList conditions;
    for (const ExprPtr& condition : conditions_) conditions.push_back(Substitute(condition, values));
    positions.resize(width());
    return {MakeJoin(inputs[0].node, inputs[1].node, std::move(conditions), options_), positions};
  }

  // Also moves its own conditions into its inputs where it can, so it gives a node even for no conditions.
  NodePtr AcceptFilter(ExprList& conditions, const FilterFunction& filter) const override {
    JoinOptions options = options_;
    const JoinKind kind = KindUnder(conditions);
    options.kind = kind;
    ExprList own = conditions_;
    ExprList left = ExtractSide(own, Side::kLeft, !KeepsLeft(kind));
    ExprList right = ExtractSide(own, Side::kRight, !KeepsRight(kind));
    for (ExprPtr& condition : ExtractSide(conditions, Side::kLeft, !KeepsRight(kind))) left.push_back(condition);
    for (ExprPtr& condition : ExtractSide(conditions, Side::kRight, !KeepsLeft(kind))) right.push_back(condition);
    for (ExprPtr& condition : ExtractSide(conditions, Side::kBoth, kind == kInner)) own.push_back(condition);
    for (ExprPtr& condition : right) condition = ShiftColumns(condition, -static_cast<int64_t>(left_width()));
    return MakeJoin(filter(input(0), std::move(left)), filter(input(1), std::move(right)), std::move(own), options);
  }

  // Computes the operands of equalities before the join, so that they become keys.
  NodePtr Specialize() const override {
    ColumnAppender left_columns(input(0));
    ColumnAppender right_columns(input(1));
    JoinKeys keys;
    if (timing_) keys.residual = timing_->bounds;
    for (const ExprPtr& condition : UntimedConditions()) {
      if (const std::optional<JoinEquality> equality = AsJoinEquality(condition, left_width())) {
        keys.left.push_back(left_columns.Add(equality->left));
        keys.right.push_back(right_columns.Add(equality->right));
        keys.null_matches_null.push_back(equality->null_matches_null);
      } else {
        keys.residual.push_back(condition);
      }
    }
    if (keys.left.size() == keys_.left.size()) return nullptr;
    const NodePtr left = left_columns.Finish();
    const NodePtr right = right_columns.Finish();
    ColumnList positions = FirstColumns(left_width());
    for (uint32_t i = 0; i < input(1)->width(); ++i) positions.push_back(left->width() + i);
    ExprList conditions;
    for (size_t i = 0; i < keys.left.size(); ++i) {
      conditions.push_back(MakeCall(keys.null_matches_null[i] ? "IS NOT DISTINCT FROM" : "=",
                                    {left->Ref(keys.left[i]), ShiftColumns(right->Ref(keys.right[i]), left->width())}));
    }
    for (const ExprPtr& condition : keys.residual) {
      conditions.push_back(Replace(condition, [&](const ExprPtr& part) {
        return part->kind == Expr::Kind::kColumn ? MakeColumnRef(positions[part->index], part->type) : nullptr;
      }));
    }
    positions.resize(width());
    return SelectColumns(MakeJoin(left, right, std::move(conditions), options_), positions);
  }

  bool NeedsUpdateBefore(bool) const override { return true; }

  OperatorId Lower(GraphBuilder& graph, std::span<const OperatorId> inputs, bool) const override {
    return AddJoinOperator(*this, parts(), graph, inputs);
  }

  bool KeepsOneRowPerKey(size_t side) const {
    const ColumnList& keys = side == 0 ? keys_.left : keys_.right;
    const Key* key = input(side)->properties().UpsertKeyWithin(keys);
    const int64_t ttl_millis = side == 0 ? options_.left_ttl_millis : options_.right_ttl_millis;
    return !timing_ && ttl_millis == 0 && key != nullptr && ContainsAll(key->columns, keys);
  }

 private:
  JoinKind kind() const { return options_.kind; }
  size_t left_width() const { return input(0)->width(); }
  bool OutputsRight() const { return kind() != kSemi && kind() != kAnti; }

  std::optional<JoinTiming> FindTiming() const {
    if (options_.batch || !input(0)->properties().AppendOnly() || !input(1)->properties().AppendOnly()) return {};
    if (std::optional<JoinTiming> timing = FindWindowTiming(*input(0), *input(1), conditions_)) return timing;
    return OutputsRight() ? FindIntervalTiming(*input(0), *input(1), conditions_) : std::nullopt;
  }

  ExprList UntimedConditions() const {
    ExprList conditions = conditions_;
    for (const ExprPtr& bound : timing_ ? timing_->bounds : ExprList()) std::erase(conditions, bound);
    return conditions;
  }

  // Rows leave a join in no order of time, but for the time that bounds the join.
  void AddColumns(size_t side, bool padded) {
    for (uint32_t i = 0; i < input(side)->width(); ++i) {
      const PlanColumn& column = input(side)->columns()[i];
      const bool of_window =
          timing_ && timing_->window && !padded && column.window && column.window->window == timing_->window;
      const bool bounds = timing_ && !timing_->window && i == (side == 0 ? timing_->left_time : timing_->right_time);
      const bool by_clock = timing_ && column.time == TimeAttribute::kProcessing;
      columns_.push_back(of_window || bounds || by_clock ? column : column.WithoutTime(options_.origin));
      if (!of_window) columns_.back().window.reset();
      if (padded) columns_.back().type = column.type.Nullable();
    }
  }

  void DeriveChanges() {
    const Properties& left = input(0)->properties();
    const Properties& right = input(1)->properties();
    const bool takes_back = !options_.batch && !timing_ && (KeepsLeft(kind()) || KeepsRight(kind()));
    properties_.updates = left.updates || right.updates;
    properties_.lone_update_before = properties_.updates;
    properties_.deletes = takes_back || !left.AppendOnly() || !right.AppendOnly();
    properties_.cause = !left.AppendOnly() ? left.cause : !right.AppendOnly() ? right.cause : options_.origin;
  }

  // A side's keys as they are after its shuffle, in the output's positions.
  std::vector<Key> KeysOf(size_t side) const {
    const Properties& properties = input(side)->properties();
    std::vector<Key> keys = properties.keys;
    for (Key& key : keys) {
      key.upsert = key.upsert && (properties.AppendOnly() || ContainsAll(key.columns, side ? keys_.right : keys_.left));
      for (uint32_t& column : key.columns) column += side * left_width();
    }
    return keys;
  }

  void DeriveKeys() {
    const std::vector<Key> left = KeysOf(0);
    const std::vector<Key> right = KeysOf(1);
    if (!KeepsRight(kind()) && (!OutputsRight() || input(1)->properties().IsUnique(keys_.right))) {
      for (const Key& key : left) properties_.AddKey(key);
    }
    if (!OutputsRight() || kind() == kFull) return;
    if (!KeepsLeft(kind()) && input(0)->properties().IsUnique(keys_.left)) {
      for (const Key& key : right) properties_.AddKey(key);
    }
    for (const Key& left_key : left) {
      for (Key key : right) {
        key.columns.insert(key.columns.begin(), left_key.columns.begin(), left_key.columns.end());
        properties_.AddKey({key.columns, key.upsert && left_key.upsert});
      }
    }
  }

  // An outer join pads no rows that a filter on its output would drop.
  JoinKind KindUnder(const ExprList& conditions) const {
    if (!OutputsRight()) return kind();
    const auto allows_nulls = [&](Side side) {
      return std::none_of(conditions.begin(), conditions.end(),
                          [&](const ExprPtr& condition) { return RejectsNulls(*condition, side, left_width()); });
    };
    const bool keeps_left = KeepsLeft(kind()) && allows_nulls(Side::kRight);
    const bool keeps_right = KeepsRight(kind()) && allows_nulls(Side::kLeft);
    return keeps_left ? (keeps_right ? kFull : kLeft) : (keeps_right ? kRight : kInner);
  }

  ExprList ExtractSide(ExprList& conditions, Side side, bool allowed) const {
    return Extract(conditions, [&](const ExprPtr& condition) {
      return allowed && SideRead(*condition, left_width()) == side && IsDeterministic(*condition);
    });
  }

  ExprList conditions_;
  JoinOptions options_;
  std::optional<JoinTiming> timing_;
  JoinKeys keys_;
};

}  // namespace

bool IsJoin(const Node& node) { return dynamic_cast<const Join*>(&node) != nullptr; }

std::optional<JoinParts> PartsOfJoin(const Node& node) {
  const auto* join = dynamic_cast<const Join*>(&node);
  return join != nullptr ? std::optional(join->parts()) : std::nullopt;
}

bool IsCrossProduct(const Node& node) {
  const std::optional<JoinParts> join = PartsOfJoin(node);
  return join && !join->timing && std::ranges::none_of(join->conditions, [&](const ExprPtr& condition) {
           return AsJoinEquality(condition, node.input(0)->width()).has_value();
         });
}

bool JoinKeepsOneRowPerKey(const Node& node, size_t input) {
  const auto* join = dynamic_cast<const Join*>(&node);
  return join != nullptr && join->KeepsOneRowPerKey(input);
}

std::vector<Demand> DemandsOfJoinInputs(const Node& join, const Demand& demand, const ExprList& conditions) {
  const size_t left_width = join.input(0)->width();
  Demand left = demand;
  left.columns.resize(left_width + join.input(1)->width());
  for (const ExprPtr& condition : conditions) left.AddExpr(condition);
  const Demand right{{left.columns.begin() + static_cast<ptrdiff_t>(left_width), left.columns.end()}, left.watermarks};
  left.columns.resize(left_width);
  return {left, right};
}

JoinedColumns JoinColumns(std::span<const Rewired> inputs) {
  JoinedColumns joined;
  for (const Rewired& side : inputs) {
    const uint32_t offset = &side == inputs.data() ? 0 : inputs[0].node->width();
    for (const uint32_t position : side.positions) {
      const bool kept = position != kNoColumn;
      joined.positions.push_back(kept ? offset + position : kNoColumn);
      joined.values.push_back(kept ? MakeColumnRef(offset + position, side.node->columns()[position].type) : nullptr);
    }
  }
  return joined;
}

NodePtr MakeJoin(NodePtr left, NodePtr right, ExprList conditions, JoinOptions options) {
  return std::make_shared<Join>(std::move(left), std::move(right), std::move(conditions), std::move(options));
}

}  // namespace millrace::planner
