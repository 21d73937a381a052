#include "planner/plan/join/join.h"

#include <fmt/format.h>

#include <algorithm>

#include "functions/typing.h"
#include "planner/plan/basic/calc.h"
#include "planner/plan/changelog/change_events.h"
#include "planner/plan/graph_builder.h"
#include "planner/plan/join/join_condition.h"
#include "planner/plan/join/join_timing.h"
#include "planner/plan/window/window.h"
#include "proto/convert.h"
#include "proto/operators/join.pb.h"
#include "proto/operators/window.pb.h"

namespace millrace::planner {
namespace {

using enum JoinKind;

// Whether rows of a side are emitted even without a partner.
bool KeepsLeft(JoinKind kind) { return kind == kLeft || kind == kFull || kind == kAnti; }
bool KeepsRight(JoinKind kind) { return kind == kRight || kind == kFull; }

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

  std::optional<std::string> Fingerprint() const override {
    std::string text =
        fmt::format("{},{},{}", static_cast<int>(kind()), options_.left_ttl_millis, options_.right_ttl_millis);
    for (const ExprPtr& condition : conditions_) text += planner::Fingerprint(condition);
    return text;
  }

  std::vector<Demand> Needs(const Demand& demand) const override {
    std::vector<Demand> needs = DemandsOfJoinInputs(*this, demand, conditions_);
    if (timing_ && timing_->clock == TimeAttribute::kEvent) needs[0].watermarks = needs[1].watermarks = true;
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
    const JoinKind kind = options.kind = KindUnder(conditions);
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
    OperatorDraft draft = DraftOf(*this, "Join", Describe(), true);
    draft.version_1_name = Version1Name();
    draft.parallelism = graph.ParallelismFor(keys_.left);
    draft.inputs = {{inputs[0], 0, keys_.left}, {inputs[1], 1, keys_.right}};
    if (!KeepsRight(kind())) draft.hashed_by = keys_.left;
    if (timing_) {
      draft.kind = timing_->window ? "WindowJoin" : "IntervalJoin";
      draft.state = "the rows of both sides, for as long as a partner can come";
      return graph.Add(std::move(draft), IntervalSpec());
    }
    draft.state = fmt::format("the left rows{}; the right rows{}", DescribeTtl(options_.left_ttl_millis),
                              DescribeTtl(options_.right_ttl_millis));
    auto spec = SpecWithCondition<pb::JoinSpec>();
    spec.set_kind(static_cast<pb::JoinSpec::Kind>(kind()));
    FillSide(*spec.mutable_left(), *input(0), options_.left_ttl_millis);
    FillSide(*spec.mutable_right(), *input(1), options_.right_ttl_millis);
    spec.set_final_rows_only(options_.batch);
    return graph.Add(std::move(draft), spec);
  }

  bool KeepsOneRowPerKey(size_t side) const {
    const ColumnList& keys = side == 0 ? keys_.left : keys_.right;
    const Key* key = input(side)->properties().UpsertKeyWithin(keys);
    const int64_t ttl_millis = side == 0 ? options_.left_ttl_millis : options_.right_ttl_millis;
    return !timing_ && ttl_millis == 0 && key != nullptr && ContainsAll(key->columns, keys);
  }

 private:
  const std::string& KindName() const { return pb::JoinSpec::Kind_Name(static_cast<pb::JoinSpec::Kind>(kind())); }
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
    properties_.updates = properties_.lone_update_before = left.updates || right.updates;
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

  template <typename Spec>
  Spec SpecWithCondition() const {
    Spec spec;
    spec.mutable_left()->mutable_keys()->Assign(keys_.left.begin(), keys_.left.end());
    spec.mutable_right()->mutable_keys()->Assign(keys_.right.begin(), keys_.right.end());
    for (const bool matches : keys_.null_matches_null) spec.add_null_matches_null(matches);
    if (const ExprPtr residual = Conjunction(keys_.residual)) *spec.mutable_condition() = ToProto(*residual);
    return spec;
  }

  pb::IntervalJoinSpec IntervalSpec() const {
    auto spec = SpecWithCondition<pb::IntervalJoinSpec>();
    spec.set_kind(static_cast<uint32_t>(kind()));
    spec.set_lower(timing_->lower);
    spec.set_upper(timing_->upper);
    if (timing_->window) ToProto(*timing_->window, *spec.mutable_window());
    if (timing_->clock == TimeAttribute::kEvent) {
      spec.mutable_left()->set_time(timing_->left_time);
      spec.mutable_right()->set_time(timing_->right_time);
    }
    return spec;
  }

  static void FillSide(pb::JoinSpec::Side& side, const Node& input, int64_t ttl_millis) {
    side.set_retracts(!input.properties().AppendOnly());
    side.set_ttl_millis(ttl_millis);
    const EventHandling* events = EventHandlingBelow(input);
    if (events == nullptr) return;
    if (events->mode == EventHandling::Mode::kUpserts) {
      side.set_takes_upserts(true);
      side.set_has_placeholders(events->has_placeholders);
    } else if (const Key* key = input.properties().UpsertKeyWithin(FirstColumns(input.width()));
               key != nullptr && events->has_metadata) {
      side.mutable_upsert_key()->Assign(key->columns.begin(), key->columns.end());
    }
  }

  std::string SqlOf(const ExprList& conditions) const {
    std::vector<PlanColumn> both = input(0)->columns();
    both.insert(both.end(), input(1)->columns().begin(), input(1)->columns().end());
    return ToSql(Conjunction(conditions), both);
  }

  std::string Describe() const { return conditions_.empty() ? KindName() : KindName() + " ON " + SqlOf(conditions_); }

  std::string Version1Name() const {
    std::string text = fmt::format("{}: {} = {}", KindName(), ListNames(input(0)->columns(), keys_.left),
                                   ListNames(input(1)->columns(), keys_.right));
    // A row whose key cannot match is not stored.
    for (const bool matches : keys_.null_matches_null) text += matches ? ", with NULL" : ", without NULL";
    // A stored row has a timer for the end of its interval.
    if (timing_ && timing_->window) return text + " in " + planner::Describe(*timing_->window);
    if (timing_) {
      return text + fmt::format(" from {} to {} ms between {} and {}", timing_->lower, timing_->upper,
                                input(0)->columns()[timing_->left_time].name,
                                input(1)->columns()[timing_->right_time].name);
    }
    // Otherwise the join counts the matches of its rows, or must retract the very pairs that it has emitted.
    const bool only_adds =
        kind() == kInner && input(0)->properties().AppendOnly() && input(1)->properties().AppendOnly();
    return only_adds || keys_.residual.empty() ? text : text + " AND " + SqlOf(keys_.residual);
  }

  ExprList conditions_;
  JoinOptions options_;
  std::optional<JoinTiming> timing_;
  JoinKeys keys_;
};

}  // namespace

bool IsJoin(const Node& node) { return dynamic_cast<const Join*>(&node) != nullptr; }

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
