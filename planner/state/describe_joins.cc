#include "planner/state/describers.h"
#include "proto/operators/join.pb.h"
#include "proto/operators/lookup_join.pb.h"
#include "proto/operators/window.pb.h"

namespace millrace::planner {
namespace {

// The left columns and then the right. In a self-join only the side tells two of them apart.
StateColumns ColumnsOfPairs(const StateBuilder& state) {
  StateColumns columns;
  for (const size_t port : {0, 1}) {
    for (pb::StateColumn column : state.input(port)) {
      column.set_lineage(Digest(Digest::kJoinSide).Add(port).Add(column.lineage()).Finish());
      columns.push_back(std::move(column));
    }
  }
  return columns;
}

void AddKeys(const auto& spec, StateBuilder& state) {
  state.AddKeys(state.Select(0, spec.left().keys()));
  state.AddKeys(state.Select(1, spec.right().keys()));
}

// A semi or anti join gives only the left columns.
void AddOutput(StateBuilder& state) {
  StateColumns pairs = ColumnsOfPairs(state);
  pairs.resize(state.output_width());
  state.BeginRows();
  state.PassOn(pairs);
}

pb::StateColumn Condition(const pb::Expr& condition, const StateColumns& columns, const StateBuilder& state) {
  return MakeStateColumn("the condition", Type::Boolean(), state.LineageOf(condition, columns));
}

}  // namespace

static void Describe(const pb::JoinSpec& spec, StateBuilder& state) {
  pb::JoinSpec parameters;
  parameters.set_kind(spec.kind());
  parameters.mutable_left()->set_retracts(spec.left().retracts());
  parameters.mutable_right()->set_retracts(spec.right().retracts());
  *parameters.mutable_null_matches_null() = spec.null_matches_null();  // A row whose key cannot match is not stored.
  state.SetParameters(parameters);
  AddKeys(spec, state);
  // Any other join counts the matches of its rows, or must retract the very pairs that it has emitted.
  const bool only_adds = spec.kind() == pb::JoinSpec::INNER && !spec.left().retracts() && !spec.right().retracts();
  if (spec.has_condition() && !only_adds) state.AddOrder({Condition(spec.condition(), ColumnsOfPairs(state), state)});
  for (const size_t port : {0, 1}) {
    const pb::JoinSpec::Side& side = port == 0 ? spec.left() : spec.right();
    state.AddTable({.role = port == 0 ? pb::TABLE_LEFT_ROWS : pb::TABLE_RIGHT_ROWS,
                    .name = port == 0 ? "left rows" : "right rows",
                    .columns = state.input(port),
                    .column_changes = ChangesOver(side.retracts()),
                    .ttl_millis = side.ttl_millis()});
  }
  AddOutput(state);
}

static void Describe(const pb::IntervalJoinSpec& spec, StateBuilder& state) {
  pb::IntervalJoinSpec parameters;
  parameters.set_kind(spec.kind());
  *parameters.mutable_null_matches_null() = spec.null_matches_null();
  parameters.set_lower(spec.lower());
  parameters.set_upper(spec.upper());
  if (spec.has_window()) *parameters.mutable_window() = spec.window();
  state.SetParameters(parameters);
  AddKeys(spec, state);
  for (const size_t port : {0, 1}) {
    const pb::IntervalJoinSpec::Side& side = port == 0 ? spec.left() : spec.right();
    const std::string name = port == 0 ? "left rows" : "right rows";
    if (side.has_time()) state.AddOrder({state.input(port)[side.time()]});
    state.AddTable({.role = port == 0 ? pb::TABLE_LEFT_ROWS : pb::TABLE_RIGHT_ROWS,
                    .name = name,
                    .columns = state.input(port),
                    .column_changes = pb::TableDescription::ANY});
    state.AddTable({.role = port == 0 ? pb::TABLE_TIMERS : pb::TABLE_RIGHT_TIMERS, .name = "timers of " + name});
  }
  AddOutput(state);
}

static void Describe(const pb::TemporalJoinSpec& spec, StateBuilder& state) {
  pb::TemporalJoinSpec parameters;
  parameters.set_pads(spec.pads());
  state.SetParameters(parameters);
  AddKeys(spec, state);
  state.AddOrder({state.input(0)[spec.left().time()], state.input(1)[spec.right().time()]});
  state.AddTable({.role = pb::TABLE_LEFT_ROWS,
                  .name = "waiting rows",
                  .columns = state.input(0),
                  .column_changes = pb::TableDescription::ANY});
  state.AddTable({.role = pb::TABLE_RIGHT_ROWS,
                  .name = "versions",
                  .columns = state.input(1),
                  .column_changes = pb::TableDescription::ANY});
  state.AddTable({.role = pb::TABLE_RIGHT_TIMERS, .name = "replacements"});
  // It passes on the left input's changes as they come, so the condition is a filter on those.
  AddOutput(state);
  if (spec.has_condition()) state.AddFilter(spec.condition(), state.output());
}

static void Describe(const pb::LookupJoinSpec& spec, StateBuilder& state) {
  pb::LookupJoinSpec parameters;
  parameters.set_pads(spec.pads());
  state.SetParameters(parameters);
  state.SetTable(spec.table().table().name());
  state.AddKeys(state.Select(0, spec.memory().keys()));
  for (int key = 0; key < spec.keys_size(); ++key) {
    const pb::Field& column = spec.key_columns(key);
    const Lineage equality =
        Digest(Digest::kCall).Add(column.name()).Add(state.LineageOf(spec.keys(key), state.input())).Finish();
    state.AddOrder({MakeStateColumn(column.name(), FromProto(column.type()), equality)});
  }
  state.ChangeRows();
  state.PassOn(state.input());
  const StateColumns looked_up = ColumnsOfScan(spec.table());
  for (const pb::Expr& value : spec.values()) state.AddOwnOutput({{state.LineageOf(value, looked_up)}});
  if (spec.has_condition()) state.AddFilter(spec.condition(), state.output());
  if (spec.has_memory()) {
    state.AddTable({.name = "joined_rows", .columns = state.output(), .ttl_millis = spec.memory().ttl_millis()});
  }
}

const DescriberRegistration<pb::JoinSpec> kJoin(Describe);
const DescriberRegistration<pb::IntervalJoinSpec> kIntervalJoin(Describe);
const DescriberRegistration<pb::TemporalJoinSpec> kTemporalJoin(Describe);
const DescriberRegistration<pb::LookupJoinSpec> kLookupJoin(Describe);

}  // namespace millrace::planner
