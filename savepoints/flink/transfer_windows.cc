// Flink keeps the accumulators of a window by slices too. A session keeps them under the bounds that it had at first.

#include <absl/strings/ascii.h>
#include <absl/time/time.h>
#include <fmt/format.h>

#include <numeric>
#include <ranges>

#include "proto/window_lanes.h"
#include "savepoints/flink/flink_aggregate.h"
#include "taskmanager/operators/window/window_clock.h"

namespace millrace::savepoints {
namespace {

const std::string kWindowsState = "window-aggs";
const std::string kSessionsState = "session-window-mapping";

// Such as "PT1M30S".
int64_t MillisOfDuration(const Json& text) {
  absl::Duration duration;
  if (!text.is_string() || !absl::ParseDuration(absl::AsciiStrToLower(text.get<std::string>().substr(2)), &duration))
    throw NoMatch();
  return absl::ToInt64Milliseconds(duration);
}

// The window of a table function, or that of the older GROUP BY TUMBLE(…).
struct FlinkWindow {
  explicit FlinkWindow(const Json& node) {
    const bool is_older = !node.contains("windowing");
    const Json& window = is_older ? node.at("window") : node.at("windowing").at("window");
    const std::string name = absl::AsciiStrToUpper(window.at(is_older ? "kind" : "type").get<std::string>());
    const std::map<char, pb::Window::Kind> kinds{
        {'T', pb::Window::TUMBLE}, {'H', pb::Window::HOP}, {'C', pb::Window::CUMULATE}};
    kind = name.starts_with("SESSION") ? pb::Window::SESSION : name == "SLIDING" ? pb::Window::HOP : kinds.at(name[0]);
    for (const char* member : {"size", "maxSize", "gap"}) {
      if (window.contains(member)) size = MillisOfDuration(window.at(member));
    }
    step = kind == pb::Window::SESSION ? 0 : size;
    for (const char* member : {"slide", "step"}) {
      if (window.contains(member)) step = MillisOfDuration(window.at(member));
    }
    is_attached = !is_older && node.at("windowing").at("strategy") == "WindowAttached";
    is_of_event_time = is_older ? window.at("timeField").at("fieldType").value("kind", "") == "ROWTIME"
                                : node.at("windowing").at("isRowtime").get<bool>();
  }

  // The length of what has an accumulator. Rows that come with their windows have one for each window.
  int64_t slice() const { return is_attached ? size : std::gcd(size, step); }

  pb::Window::Kind kind;
  int64_t size = 0;
  int64_t step = 0;
  bool is_attached = false;
  bool is_of_event_time = true;
};

// The keys and the bounds, with which each row of our tables begins. Flink may apply a filter on them only after its
// operator, and so hold windows that ours must never have.
Stream HeadOfWindows(const pb::WindowAggregateSpec& spec, const OurNode& ours) {
  Stream head{
      .columns = TermsAt(ours.inputs[0].columns, ours.local_keys.empty() ? FromProto(spec.keys()) : ours.local_keys),
      .filters = ours.inputs[0].filters};
  head.columns.resize(spec.keys_size());
  for (const TermPtr& bound : WindowLeaves() | std::views::take(2))
    head.columns.push_back(MakeLeaf(bound->name, Type::Timestamp(3)));
  head.names.resize(head.columns.size(), "$");
  return head;
}

class WindowTransfer {
 public:
  WindowTransfer(const pb::WindowAggregateSpec& spec, const OurNode& ours, const FlinkNode& theirs)
      : spec_(spec),
        window_(*theirs.spec),
        aggregate_(FromProto(spec.keys()), spec.calls(), spec.input_retracts(), ours, theirs),
        saved_(*theirs.saved),
        tables_(TablesOf(ours.saved)),
        lanes_(LaneShapesOf(spec)),
        heads_(HeadOfWindows(spec, ours), HeadOfWindows(spec, ours)) {
    heads_.ApplyFilters(HeadOfWindows(spec, ours));
    const pb::Window& own = spec.window();
    if (window_.is_attached) {
      RequireAlike(own.kind() == pb::Window::TUMBLE && window_.kind != pb::Window::SESSION);
      if (window_.kind == pb::Window::CUMULATE) throw NoMatch{"Flink does not keep where its windows start"};
    } else {
      RequireAlike(own.kind() == window_.kind && own.size() == window_.size && own.step() == window_.step &&
                   !spec.has_start());
    }
    if (!tables_.open_writer)
      throw NoMatch{"its windows fire early or late, or have a call such as LISTAGG or a user's function"};
    if (!window_.is_of_event_time && own.kind() != pb::Window::TUMBLE)
      throw NoMatch{"of the windows in processing time only TUMBLE can be taken over"};
    for (const LaneShape& lane : std::span(lanes_).subspan(1)) {
      if (lane.sharded_by.empty() || spec.input_retracts())
        throw NoMatch{fmt::format("Flink does not keep the rows of {}", lane.calls[0].identity())};
      for (const size_t call : lane.places) aggregate_.DistinctState(call);
    }
  }

  const FlinkAggregate& aggregate() const { return aggregate_; }

  // The older windows store no watermark. If a slice is in a window before that of the first timer, that one has
  // closed.
  Watermark FindWatermark(const TimeZone& zone) const {
    if (!window_.is_of_event_time) return kNoWatermark;
    if (saved_.lists.contains("watermark") || window_.kind != pb::Window::HOP || saved_.earliest_timer == INT64_MAX)
      return WatermarkOfWindows(saved_);
    const Watermark previous(saved_.earliest_timer - window_.step);
    const WindowClock clock(spec_.window().local(), zone);
    bool has_closed = false;
    saved_.ForEach(kWindowsState,
                   [&](const FlinkEntry& entry) { has_closed |= clock.Deadline(entry.window.at(1)) <= previous; });
    return has_closed ? previous : kNoWatermark;
  }

  void Write(OpenState& state, StateWriter& writer) const {
    Sessions sessions;
    saved_.ForEach(kSessionsState,
                   [&](const FlinkEntry& entry) { sessions[{entry.key, entry.value}] = entry.map_key; });
    for (size_t lane = 1; lane < lanes_.size(); ++lane) WriteValues(lane, sessions, state, writer);

    std::vector<CallColumns> calls;
    for (const pb::AggregateCall& call : lanes_[0].calls) calls.emplace_back(call, spec_.input_retracts(), "");
    WriteTable(1, kWindowsState, sessions, state, writer, [&](const FlinkEntry& entry) {
      Json row = Json::array({aggregate_.RowCount(entry.value)});
      for (size_t i = 0; i < calls.size(); ++i) aggregate_.AddSummary(lanes_[0].places[i], calls[i], entry.value, row);
      return row;
    });
  }

 private:
  // From a key and the bounds under which a session is kept, to those that it has now.
  using Sessions = std::map<std::pair<Json, Json>, Json>;

  // The keys and the bounds.
  Json HeadOf(const FlinkEntry& entry, const Sessions& sessions) const {
    Json bounds = entry.window;
    if (window_.kind == pb::Window::SESSION) bounds = sessions.at({entry.key, entry.window});
    if (bounds.is_number()) bounds = Json::array({bounds.get<int64_t>() - window_.slice(), bounds});
    Json row = aggregate_.KeysOf(entry);
    for (const Json& millis : bounds) row.push_back({{"timestamp", Json::array({millis, 0})}});
    return row;
  }

  // Writes a row for each entry of Flink's state. `rest_of` gives its values after the head.
  void WriteTable(size_t table, const std::string& flink_state, const Sessions& sessions, OpenState& state,
                  StateWriter& writer, absl::FunctionRef<Json(const FlinkEntry&)> rest_of) const {
    const std::vector<Type> types = TypesOf(tables_.tables[table].fields);
    heads_.Run(
        state, {types.begin() + spec_.keys_size() + 2, types.end()},
        [&](const ChangeBatch& rows) { writer.Write(table, rows); },
        [&](RowTranslation::Add add) {
          saved_.ForEach(flink_state,
                         [&](const FlinkEntry& entry) { add(HeadOf(entry, sessions), rest_of(entry), std::nullopt); });
        });
  }

  // A value is written once, with the FILTER of each call true if that call has counted it.
  void WriteValues(size_t index, const Sessions& sessions, OpenState& state, StateWriter& writer) const {
    const LaneShape& lane = lanes_[index];
    const size_t first_value = lanes_[0].columns.size();
    WriteTable(
        1 + index, aggregate_.DistinctState(lane.places[0]), sessions, state, writer, [&](const FlinkEntry& entry) {
          Json columns(lane.columns.size() - first_value, nullptr);
          for (size_t i = 0; i < lane.places.size(); ++i) {
            const pb::AggregateCall& call = lane.calls[static_cast<int>(i)];
            if (call.has_filter() && call.filter() >= first_value)
              columns[call.filter() - first_value] = aggregate_.CopiesOfDistinct(lane.places[i], entry.value) > 0;
          }
          const auto& args = lane.calls[0].args();
          for (int arg = 0; arg < args.size(); ++arg) {
            if (args[arg] >= first_value)
              columns[args[arg] - first_value] = args.size() > 1 ? entry.map_key.at(arg) : entry.map_key;
          }
          columns.push_back(1);
          return columns;
        });
  }

  pb::WindowAggregateSpec spec_;
  FlinkWindow window_;
  FlinkAggregate aggregate_;
  const FlinkOperator& saved_;
  OperatorTables tables_;
  std::vector<LaneShape> lanes_;
  RowTranslation heads_;
};

}  // namespace

// A job that was drained has the final watermark, which does not hold for the one that follows it.
Watermark WatermarkOfWindows(const FlinkOperator& saved) {
  int64_t latest = INT64_MIN;
  for (const Json& watermark : saved.lists.value("watermark", Json::array()))
    latest = std::max(latest, watermark.get<int64_t>());
  return latest == INT64_MAX || latest == INT64_MIN ? kNoWatermark
                                                    : Watermark(std::min(latest, saved.earliest_timer - 1));
}

Transfer TransferOf(const pb::WindowAggregateSpec& spec, const OurNode& ours, const FlinkNode& theirs) {
  RequireAlike(theirs.kind.ends_with("window-aggregate") && !theirs.kind.starts_with("local-"));
  const WindowTransfer windows(spec, ours, theirs);
  const std::vector<Field> output = FromProto(ours.node.output());
  Transfer transfer{windows.aggregate().KeyTerms(output), windows.aggregate().MapStates(),
                    windows.FindWatermark(ours.zone)};
  for (const char* bound : {"WindowStart", "WindowEnd", "Rowtime"}) {
    transfer.output.push_back(MakeLeaf(ResultLeaf(theirs.id, bound), output[transfer.output.size()].type));
  }
  std::ranges::copy(windows.aggregate().ResultTerms(std::span(output).subspan(transfer.output.size())),
                    std::back_inserter(transfer.output));
  transfer.taken_states.insert({kWindowsState, kSessionsState});
  transfer.write = [windows](OpenState& state, StateWriter* writer) { windows.Write(state, *writer); };
  return transfer;
}

}  // namespace millrace::savepoints
