#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "planner/plan/basic/basic_nodes.h"
#include "planner/plan/basic/calc.h"
#include "planner/plan/graph_builder.h"
#include "planner/plan/scan.h"
#include "planner/plan/window/window.h"
#include "proto/operators/window.pb.h"

namespace millrace::planner {
namespace {

using Kind = Window::Kind;

struct WindowGroups {
  Aggregation aggregation;  // Its keys are those beside the window.
  Window window;
  uint32_t start = kNoColumn;  // Only where it does not follow from the end.
  uint32_t end = 0;
  // Whether the input has each row once, with the end of its slice, rather than once for each of its windows.
  bool sliced = false;
  ColumnList sessions_by;
  std::vector<std::string> key_names;  // As first bound, since the operator's id must not depend on the passes.
};

NodePtr MakeNode(NodePtr input, WindowGroups groups);

// The windows whose ends the operator makes other windows of.
Windowing SlicesOf(Windowing windowing) {
  Window& window = windowing.window;
  const int64_t size = window.kind == Kind::kSession ? 1 : std::gcd(window.size, window.step);
  window = {Kind::kTumble, size, size, window.offset, window.local};
  windowing.partition.clear();
  return windowing;
}

// Filters and projections over the node that makes windows, none of which computes with a window's bounds.
class WindowChain {
 public:
  static std::optional<WindowChain> Below(const NodePtr& node) {
    if (WindowingOf(*node) != nullptr) return WindowChain(node);
    const auto* calc = dynamic_cast<const Calc*>(node.get());
    std::optional<WindowChain> chain = calc != nullptr ? Below(calc->input()) : std::nullopt;
    if (!chain || (calc->condition() && chain->ReadsWindow(ColumnsRead(*calc->condition())))) return std::nullopt;
    ColumnList origins;
    for (const Projection& projection : calc->projections()) {
      const bool is_column = projection.value->kind == Expr::Kind::kColumn;
      if (!is_column && chain->ReadsWindow(ColumnsRead(*projection.value))) return std::nullopt;
      origins.push_back(is_column ? chain->origins_[projection.value->index] : kNoColumn);
    }
    chain->origins_ = std::move(origins);
    chain->calcs_.push_back(calc);
    return chain;
  }

  const Windowing& windowing() const { return *WindowingOf(*source_); }
  // The column of the source that one of the chain's passes on, or kNoColumn.
  uint32_t OriginOf(uint32_t column) const { return origins_[column]; }

  bool ReadsWindow(const ColumnList& columns) const {
    return std::any_of(columns.begin(), columns.end(), [&](uint32_t column) {
      return origins_[column] != kNoColumn && origins_[column] >= source_->input()->width();
    });
  }

  NodePtr OverSlices() const {
    NodePtr node = MakeWindows(source_->input(), SlicesOf(windowing()));
    for (const Calc* calc : calcs_) node = calc->WithInputs({node});
    return node;
  }

 private:
  explicit WindowChain(NodePtr source) : source_(std::move(source)), origins_(FirstColumns(source_->width())) {}

  NodePtr source_;
  ColumnList origins_;
  std::vector<const Calc*> calcs_;
};

// Outputs the keys, the three columns of the window, and a column for each call.
class WindowAggregate : public Node {
 public:
  WindowAggregate(NodePtr input, WindowGroups groups) : Node({input}), groups_(std::move(groups)) {
    for (const uint32_t key : keys()) {
      columns_.push_back(input->columns()[key].WithoutTime(groups_.aggregation.origin, StepOfKey(key)));
      columns_.back().name = groups_.key_names[columns_.size() - 1];
    }
    for (const PlanColumn& column : WindowColumns(groups_.window, groups_.aggregation.batch)) {
      columns_.push_back(FiresLate() ? column.WithoutTime(groups_.aggregation.origin) : column);
    }
    for (const AggregateCall& call : calls()) columns_.push_back(call.ResultColumn(*input));
    if (firing()) {
      properties_ = {.updates = true,
                     .deletes = !input->properties().AppendOnly(),
                     .cause = {groups_.aggregation.origin.where, "a window with early or late firing"}};
    }
    properties_.AddKey({FirstColumns(keys().size() + 2)});
  }

  std::optional<std::string> Fingerprint() const override {
    std::string text =
        fmt::format("{}{},{},{},{},{}", planner::Fingerprint(keys()), Describe(groups_.window), groups_.start,
                    groups_.end, groups_.sliced, planner::Fingerprint(groups_.sessions_by));
    for (const AggregateCall& call : calls()) text += call.Fingerprint();
    return text + DescribeFiring();
  }

  std::vector<Demand> Needs(const Demand& demand) const override {
    Demand needs = NothingOf(0, demand);
    needs.watermarks = true;
    needs.AddColumns(AllKeys());
    for (const uint32_t column : demand.UsedColumns()) {
      if (column >= first_call()) needs.AddColumns(calls()[column - first_call()].ColumnsRead());
    }
    // A late row is kept whole, so that it can be sent again. The operator stores no more for that.
    for (const uint32_t column : KeepsLateRows(*this) ? FirstColumns(input()->width()) : ColumnList()) {
      const PlanColumn& each = input()->columns()[column];
      if (!each.window && !each.HoldsProcessingTime()) needs.AddColumns({column});
    }
    return {needs};
  }

  Rewired Rebuild(std::span<const Rewired> inputs, const Demand& demand) const override {
    Demand kept = demand;
    kept.AddColumns(FirstColumns(first_call()));
    WindowGroups groups = groups_;
    groups.aggregation.keys = inputs[0].Map(keys());
    groups.sessions_by = inputs[0].Map(groups.sessions_by);
    groups.end = inputs[0].positions[groups.end];
    if (groups.start != kNoColumn) groups.start = inputs[0].positions[groups.start];
    groups.aggregation.calls.clear();
    for (const uint32_t column : kept.UsedColumns()) {
      if (column >= first_call()) groups.aggregation.calls.push_back(calls()[column - first_call()].Rewire(inputs[0]));
    }
    return {MakeNode(inputs[0].node, std::move(groups)), kept.Positions()};
  }

  // Where the windows are made just before, it makes them itself, of slices.
  NodePtr Specialize() const override {
    if (groups_.sliced || groups_.window.kind == Kind::kTumble || firing()) return nullptr;
    const std::optional<WindowChain> chain = WindowChain::Below(input());
    if (!chain) return nullptr;
    for (const AggregateCall& call : calls()) {
      if (chain->ReadsWindow(call.ColumnsRead())) return nullptr;
    }
    WindowGroups groups = groups_;
    for (const uint32_t column : chain->windowing().partition) {
      const auto key =
          std::find_if(keys().begin(), keys().end(), [&](uint32_t k) { return chain->OriginOf(k) == column; });
      if (key == keys().end()) return nullptr;
      groups.sessions_by.push_back(*key);
    }
    groups.sliced = true;
    groups.start = kNoColumn;
    return MakeNode(chain->OverSlices(), std::move(groups));
  }

  bool NeedsUpdateBefore(bool) const override { return true; }

  OperatorId Lower(GraphBuilder& graph, std::span<const OperatorId> inputs, bool update_before) const override {
    const bool has_sessions = groups_.sliced && groups_.window.kind == Kind::kSession;
    const Edge edge{.from = inputs[0], .keys = has_sessions ? groups_.sessions_by : keys()};
    pb::WindowAggregateSpec spec = MakeSpec(update_before);
    const std::string key_names = ListNames(columns_, FirstColumns(keys().size()));
    OperatorDraft draft = DraftOf(*this, "WindowAggregate", DescribeCalls(key_names), update_before);
    if (!firing()) draft.version_1_name = key_names + " " + Describe(groups_.window);
    draft.state = "partial results, until their windows close";
    draft.parallelism = graph.ParallelismFor(*edge.keys);
    if (!has_sessions) draft.hashed_by = FirstColumns(keys().size());
    // Within a partial result a late row could not be told from the others.
    draft.merges_partials = !firing() && !KeepsLateRows(*this) && MergesPartials(calls(), *input());
    spec.mutable_partition_keys()->Assign(edge.keys->begin(), edge.keys->end());
    draft.inputs = {edge};
    return graph.Add(std::move(draft), spec);
  }

 private:
  const ColumnList& keys() const { return groups_.aggregation.keys; }
  const std::vector<AggregateCall>& calls() const { return groups_.aggregation.calls; }
  size_t first_call() const { return keys().size() + 3; }
  const std::optional<WindowFiring>& firing() const { return groups_.aggregation.firing; }
  bool FiresLate() const { return firing() && firing()->lateness_millis > 0; }

  // If the key is the time by which tumbling windows were made, its rows come out as its window closes.
  int64_t StepOfKey(uint32_t key) const {
    const Window& window = groups_.window;
    if (window.kind != Kind::kTumble || window.offset != 0 || FiresLate()) return 0;
    const std::optional<WindowChain> chain = WindowChain::Below(input());
    const bool is_windowed_time =
        chain && chain->OriginOf(key) != kNoColumn && chain->OriginOf(key) == chain->windowing().time;
    return is_windowed_time && input()->columns()[key].EventTimeStep() > 0 ? window.size : 0;
  }

  std::string DescribeFiring() const {
    std::string text;
    if (firing() && firing()->early_millis) text += fmt::format(", early every {} ms", *firing()->early_millis);
    if (FiresLate())
      text += fmt::format(", late every {} ms for {} ms", firing()->late_millis, firing()->lateness_millis);
    return text;
  }

  ColumnList AllKeys() const {
    ColumnList all = keys();
    all.push_back(groups_.end);
    if (groups_.start != kNoColumn) all.push_back(groups_.start);
    return all;
  }

  pb::WindowAggregateSpec MakeSpec(bool update_before) const {
    pb::WindowAggregateSpec spec;
    const Window& window = groups_.window;
    ToProto(groups_.sliced ? window : Window{Kind::kTumble, window.size, window.size, 0, window.local},
            *spec.mutable_window());
    spec.set_end(groups_.end);
    if (groups_.start != kNoColumn) spec.set_start(groups_.start);
    spec.mutable_keys()->Assign(keys().begin(), keys().end());
    for (const AggregateCall& call : calls()) call.ToProto(*input(), *spec.add_calls());
    spec.set_input_retracts(!input()->properties().AppendOnly());
    if (firing()) {
      pb::WindowFiring& out = *spec.mutable_firing();
      if (firing()->early_millis) out.set_early_millis(*firing()->early_millis);
      out.set_late_millis(firing()->late_millis);
      out.set_lateness_millis(firing()->lateness_millis);
      out.set_emit_update_before(update_before);
    }
    return spec;
  }

  std::string DescribeCalls(const std::string& key_names) const {
    std::string text = fmt::format("{}{} by ({})", Describe(groups_.window), DescribeFiring(), key_names);
    for (const AggregateCall& call : calls()) text += (&call == calls().data() ? ": " : ", ") + call.identity;
    return text;
  }

  WindowGroups groups_;
};

NodePtr MakeNode(NodePtr input, WindowGroups groups) {
  for (size_t i = groups.key_names.size(); i < groups.aggregation.keys.size(); ++i) {
    groups.key_names.push_back(input->columns()[groups.aggregation.keys[i]].name);
  }
  return std::make_shared<WindowAggregate>(std::move(input), std::move(groups));
}

}  // namespace

NodePtr MakeWindowAggregate(NodePtr input, const Aggregation& aggregation, const WindowBounds& bounds) {
  const auto part_of = [&](uint32_t key) {
    const std::optional<WindowPart>& part = input->columns()[key].window;
    return part && part->window == bounds.window ? part : std::nullopt;
  };
  WindowGroups groups{.aggregation = aggregation, .window = bounds.window, .end = bounds.end};
  if (bounds.window.kind == Kind::kCumulate || bounds.window.kind == Kind::kSession) groups.start = bounds.start;
  std::erase_if(groups.aggregation.keys, [&](uint32_t key) { return part_of(key).has_value(); });
  const size_t key_count = groups.aggregation.keys.size();
  const NodePtr node = MakeNode(input, std::move(groups));

  std::vector<Projection> columns;
  uint32_t next = 0;
  for (const uint32_t key : aggregation.keys) {
    const uint32_t column = part_of(key) ? key_count + static_cast<uint32_t>(part_of(key)->role) : next++;
    columns.push_back(ProjectionOf(*node, node->Ref(column), input->columns()[key].name));
  }
  for (uint32_t call = key_count + 3; call < node->width(); ++call) columns.push_back(PassThrough(*node, {call})[0]);
  return Project(node, std::move(columns));
}

// Counts the copies of each row in each session, and repeats it that often.
NodePtr ExpandSessions(NodePtr input, const Windowing& windowing) {
  const auto width = static_cast<uint32_t>(input->width());
  AggregateCall copies = CallOf(ResolveAggregate("COUNT", {}), windowing.origin.where);
  copies.identity = "COUNT(*)";
  const NodePtr counted =
      MakeNode(MakeWindows(std::move(input), SlicesOf(windowing)),
               {.aggregation = {.keys = FirstColumns(width), .calls = {copies}, .batch = windowing.batch},
                .window = windowing.window,
                .end = width + 1,
                .sliced = true,
                .sessions_by = windowing.partition});
  return SelectColumns(MakeUnnest(counted, width + 3, false), FirstColumns(width + 3));
}

}  // namespace millrace::planner
