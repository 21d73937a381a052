#include "functions/user/user_function.h"
#include "planner/state/describers.h"
#include "proto/aggregate_calls.h"
#include "proto/operators/aggregate.pb.h"
#include "proto/operators/window.pb.h"
#include "proto/window_lanes.h"

namespace millrace::planner {
namespace {

constexpr Lineage kWindowColumns = 3;  // The start, the end and the time.

pb::StateColumn Accumulator(const pb::AggregateCall& call, Lineage lineage) {
  std::vector<Field> arguments;
  for (const Type& type : FromProto(call.arg_types())) arguments.push_back({"", type});
  return MakeStateColumn(call.identity(), Type::Row(std::move(arguments)), lineage);
}

// A local phase gives each partial result the lineage of its call, so that state is the same with and without one.
StateColumns AccumulatorsOfPartials(const Repeated<pb::AggregateCall>& calls, const StateColumns& input,
                                    size_t row_count_column) {
  StateColumns accumulators;
  for (const pb::AggregateCall& call : calls) {
    accumulators.push_back(Accumulator(call, input[row_count_column + 1 + accumulators.size()].lineage()));
  }
  return accumulators;
}

StateColumns Accumulators(const Repeated<pb::AggregateCall>& calls, const StateColumns& input) {
  StateColumns accumulators;
  for (const pb::AggregateCall& call : calls) accumulators.push_back(DescribeCall(call, input));
  return accumulators;
}

void AddResults(const StateColumns& accumulators, StateBuilder& state) {
  for (const pb::StateColumn& accumulator : accumulators) state.AddOwnOutput({{accumulator.lineage()}});
}

void AddLaneTable(const LaneShape& lane, size_t key_count, StateBuilder& state) {
  const bool is_distinct = !lane.sharded_by.empty();
  StateBuilder::Table table{.role = is_distinct ? pb::TABLE_WINDOW_VALUES : pb::TABLE_WINDOW_ROWS,
                            .name = is_distinct ? "values of" : "rows of",
                            .subject = state.Select(0, std::span(lane.columns).subspan(key_count))};
  for (const pb::StateColumn& column : table.subject) table.name += " " + column.name();
  for (const uint32_t column : lane.sharded_by) table.subject.push_back(state.input()[column]);
  state.AddTable(std::move(table));
}

// Requires that the output has been described.
void AddFiringTables(StateBuilder& state) {
  state.AddTable({.name = "shown results", .columns = state.output()});
  const Lineage wall_clock = Digest(Digest::kCall).Add("PROCTIME").Finish();
  state.AddTable({.role = pb::TABLE_TIMERS,
                  .name = "firing delays",
                  .subject = {MakeStateColumn("processing time", Type::TimestampLtz(3), wall_clock)}});
}

}  // namespace

pb::StateColumn DescribeCall(const pb::AggregateCall& call, const StateColumns& input) {
  Digest digest(Digest::kAggregateCall);
  digest.Add(DisplayName(call.function())).Add(call.distinct()).Add(call.args_size());
  if (const std::string type = functions::CallTarget::AccumulatorOfCall(call.function()); !type.empty())
    digest.Add(type);
  for (const uint32_t arg : call.args()) digest.Add(input[arg].lineage());
  if (call.has_filter()) digest.Add(input[call.filter()].lineage());
  return Accumulator(call, digest.Finish());
}

StateColumns DescribeCalls(const Repeated<pb::AggregateCall>& calls, bool input_retracts, int64_t ttl_millis,
                           StateBuilder& state) {
  StateColumns accumulators = Accumulators(calls, state.input());
  for (int call = 0; call < calls.size(); ++call) {
    if (!KeepsCandidates(calls[call], input_retracts)) continue;
    state.AddTable({.role = pb::TABLE_EXTREME_CANDIDATES,
                    .name = "candidates of " + calls[call].identity(),
                    .subject = {accumulators[call]},
                    .ttl_millis = ttl_millis});
  }
  for (const std::vector<int>& sharing : GroupDistinctCalls(calls)) {
    const pb::AggregateCall& first = calls[sharing[0]];
    StateBuilder::Table values{.role = pb::TABLE_DISTINCT_VALUES,
                               .name = "values of " + first.arguments(),
                               .subject = state.Select(0, first.args()),
                               .column_changes = ChangesOver(input_retracts),
                               .ttl_millis = ttl_millis};
    for (const int call : sharing) values.columns.push_back(accumulators[call]);
    state.AddTable(std::move(values));
  }
  return accumulators;
}

static void Describe(const pb::GroupAggregateSpec& spec, StateBuilder& state) {
  const StateColumns keys = state.Select(0, spec.keys());
  state.AddKeys(keys);
  state.PassOn(keys);
  pb::GroupAggregateSpec parameters;
  if (spec.phase() == pb::GroupAggregateSpec::LOCAL) {
    parameters.set_phase(spec.phase());
    state.SetParameters(parameters);
    state.AddOwnOutput({});
    state.PassOn(Accumulators(spec.calls(), state.input()));
    return;
  }
  parameters.set_input_retracts(spec.input_retracts());
  state.SetParameters(parameters);
  const StateColumns accumulators = spec.phase() == pb::GroupAggregateSpec::GLOBAL
                                        ? AccumulatorsOfPartials(spec.calls(), state.input(), keys.size())
                                        : DescribeCalls(spec.calls(), spec.input_retracts(), spec.ttl_millis(), state);
  // Consumers rely on the one row of a kept group, which would be inserted a second time if the group expired.
  const int64_t group_ttl_millis = spec.keeps_empty_group() && keys.empty() ? 0 : spec.ttl_millis();
  state.AddTable({.role = pb::TABLE_GROUPS,
                  .name = "groups",
                  .columns = accumulators,
                  .column_changes = ChangesOver(spec.input_retracts()),
                  .ttl_millis = group_ttl_millis});
  state.BeginRows();
  AddResults(accumulators, state);
}

static void Describe(const pb::MarkDistinctSpec& spec, StateBuilder& state) {
  state.AddKeys(state.Select(0, spec.keys()));
  state.AddKeys(state.Select(0, spec.calls(0).args()));
  state.PassOn(state.input());
  AddResults(DescribeCalls(spec.calls(), false, spec.ttl_millis(), state), state);
}

static void Describe(const pb::ArrivalTimesSpec& spec, StateBuilder& state) {
  state.SetParameters(spec);
  state.AddKeys(state.input());
  state.AddTable({.role = pb::TABLE_ROWS_BY_CONTENT, .name = "arrivals"});
  state.AddTable({.role = pb::TABLE_TIMERS, .name = "timers"});
  state.BeginRows();
  state.PassOn(state.input());
  state.AddOwnOutput({});
}

static void Describe(const pb::AssignWindowsSpec& spec, StateBuilder& state) {
  pb::AssignWindowsSpec parameters;
  *parameters.mutable_window() = spec.window();
  state.SetParameters(parameters);
  if (spec.has_time()) state.AddOrder({state.input()[spec.time()]});
  state.ChangeRows();
  state.PassOn(state.input());
  const Lineage zone = Digest(Digest::kLiteral).Add(spec.window().local() ? state.time_zone() : "").Finish();
  for (Lineage bound = 0; bound < kWindowColumns; ++bound) state.AddOwnOutput({{bound, zone}});
}

static void Describe(const pb::WindowAggregateSpec& spec, StateBuilder& state) {
  pb::WindowAggregateSpec parameters;
  *parameters.mutable_window() = spec.window();
  parameters.set_input_retracts(spec.input_retracts());
  if (spec.has_firing()) parameters.mutable_firing()->set_lateness_millis(spec.firing().lateness_millis());
  state.SetParameters(parameters);
  const StateColumns keys = state.Select(0, spec.keys());
  state.AddKeys(keys);
  state.AddOrder({state.input()[spec.end()]});
  if (spec.has_start()) state.AddOrder({state.input()[spec.start()]});
  if (spec.window().kind() == pb::Window::SESSION) state.AddOrder(state.Select(0, spec.partition_keys()));

  const StateColumns accumulators = spec.has_partials()
                                        ? AccumulatorsOfPartials(spec.calls(), state.input(), spec.partials())
                                        : Accumulators(spec.calls(), state.input());
  const std::vector<LaneShape> lanes = LaneShapesOf(spec);
  StateBuilder::Table merged{
      .role = pb::TABLE_GROUPS, .name = "open windows", .column_changes = ChangesOver(spec.input_retracts())};
  for (const size_t place : lanes[0].places) merged.columns.push_back(accumulators[place]);
  state.AddTable(std::move(merged));
  for (const LaneShape& lane : std::span(lanes).subspan(1)) AddLaneTable(lane, lanes[0].columns.size(), state);
  if (spec.window().kind() == pb::Window::SESSION) state.AddTable({.role = pb::TABLE_SESSIONS, .name = "sessions"});
  state.AddTable({.role = pb::TABLE_TIMERS, .name = "timers"});

  state.BeginRows();
  state.PassOn(keys);
  for (Lineage bound = 0; bound < kWindowColumns; ++bound) state.AddOwnOutput({{bound}});
  AddResults(accumulators, state);
  if (spec.has_firing()) AddFiringTables(state);
}

const DescriberRegistration<pb::GroupAggregateSpec> kGroupAggregate(Describe);
const DescriberRegistration<pb::MarkDistinctSpec> kMarkDistinct(Describe);
const DescriberRegistration<pb::ArrivalTimesSpec> kArrivalTimes(Describe);
const DescriberRegistration<pb::AssignWindowsSpec> kAssignWindows(Describe);
const DescriberRegistration<pb::WindowAggregateSpec> kWindowAggregate(Describe);

}  // namespace millrace::planner
