#include "planner/plan/window/window.h"

#include <fmt/format.h>

#include "planner/plan/graph_builder.h"
#include "proto/operators/window.pb.h"

namespace millrace::planner {
namespace {

class Windows : public Node {
 public:
  Windows(NodePtr input, Windowing windowing) : Node({input}), windowing_(std::move(windowing)) {
    for (const PlanColumn& column : input->columns()) {
      const bool loses_time = HasSessions() || (!ByEventTime() && column.EventTimeStep() > 0);
      columns_.push_back(loses_time ? column.WithoutTime(windowing_.origin) : column);
      columns_.back().window.reset();
    }
    for (const PlanColumn& column : WindowColumns(window(), windowing_.batch)) {
      columns_.push_back(windowing_.closes ? column : column.WithoutTime(windowing_.origin));
    }
    if (HasSessions()) return;
    properties_ = input->properties();
    if (window().kind == Window::Kind::kTumble) return;
    // An update of the time moves a row to other windows.
    properties_.lone_update_before = properties_.updates;
    properties_.keys.clear();
  }

  const Windowing& windowing() const { return windowing_; }

  std::optional<std::string> Fingerprint() const override {
    return fmt::format("{},{},{},{}", Describe(window()), windowing_.time, windowing_.closes,
                       planner::Fingerprint(windowing_.partition));
  }

  std::vector<Demand> Needs(const Demand& demand) const override {
    Demand needs = demand;
    needs.columns.resize(input()->width());
    needs.watermarks = ByEventTime() && (demand.watermarks || HasSessions());
    if (ByEventTime()) needs.AddColumns({windowing_.time});
    needs.AddColumns(windowing_.partition);
    return {needs};
  }

  Rewired Rebuild(std::span<const Rewired> inputs, const Demand&) const override {
    Windowing windowing = windowing_;
    if (ByEventTime()) windowing.time = inputs[0].positions[windowing.time];
    windowing.partition = inputs[0].Map(windowing.partition);
    Rewired result{MakeWindows(inputs[0].node, std::move(windowing)), inputs[0].positions};
    for (uint32_t i = inputs[0].node->width(); i < result.node->width(); ++i) result.positions.push_back(i);
    return result;
  }

  NodePtr AcceptFilter(ExprList& conditions, const FilterFunction& filter) const override {
    return HasSessions() ? nullptr : PushFilterOnColumns(FirstColumns(input()->width()), conditions, filter);
  }

  bool NeedsUpdateBefore(bool) const override { return true; }
  bool NeedsExactRetractions(bool consumers_need) const override { return consumers_need || HasSessions(); }

  OperatorId Lower(GraphBuilder& graph, std::span<const OperatorId> inputs, bool) const override {
    pb::AssignWindowsSpec spec;
    ToProto(window(), *spec.mutable_window());
    if (ByEventTime()) spec.set_time(windowing_.time);
    spec.set_skips_null_time(windowing_.batch || !windowing_.closes);
    const std::string time = ByEventTime() ? columns_[windowing_.time].name : "processing time";
    OperatorDraft draft = DraftOf(*this, "Windows", Describe(window()) + " on " + time, true);
    draft.parallelism = graph[inputs[0]].parallelism;
    draft.hashed_by = graph[inputs[0]].hashed_by;
    draft.inputs = {{inputs[0]}};
    return graph.Add(std::move(draft), spec);
  }

 private:
  const Window& window() const { return windowing_.window; }
  bool HasSessions() const { return window().kind == Window::Kind::kSession; }
  bool ByEventTime() const { return windowing_.time != kNoColumn; }

  Windowing windowing_;
};

std::string Seconds(int64_t millis) { return fmt::format("{} s", static_cast<double>(millis) / 1000); }

}  // namespace

NodePtr MakeWindows(NodePtr input, Windowing windowing) {
  return std::make_shared<Windows>(std::move(input), std::move(windowing));
}

const Windowing* WindowingOf(const Node& node) {
  const auto* windows = dynamic_cast<const Windows*>(&node);
  return windows != nullptr ? &windows->windowing() : nullptr;
}

std::vector<PlanColumn> WindowColumns(const Window& window, bool batch) {
  using enum WindowPart::Role;
  const Type bound = Type::Timestamp(3).NotNull();
  return {{"window_start", bound, TimeAttribute::kNone, WindowPart{kStart, window}},
          {"window_end", bound, TimeAttribute::kNone, WindowPart{kEnd, window}},
          {"window_time", window.local ? Type::TimestampLtz(3).NotNull() : bound,
           batch ? TimeAttribute::kNone : TimeAttribute::kEvent, WindowPart{kTime, window}}};
}

std::string Describe(const Window& window) {
  std::string text = pb::Window::Kind_Name(static_cast<pb::Window::Kind>(window.kind)) + " " + Seconds(window.size);
  if (window.kind == Window::Kind::kHop || window.kind == Window::Kind::kCumulate)
    text += " every " + Seconds(window.step);
  if (window.offset != 0) text += " offset by " + Seconds(window.offset);
  return window.local ? text + " in local time" : text;
}

void ToProto(const Window& window, pb::Window& out) {
  out.set_kind(static_cast<pb::Window::Kind>(window.kind));
  out.set_size(window.size);
  out.set_step(window.step);
  out.set_offset(window.offset);
  out.set_local(window.local);
}

}  // namespace millrace::planner
