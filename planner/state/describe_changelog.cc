#include "planner/state/describers.h"
#include "proto/operators/changelog.pb.h"

namespace millrace::planner {

static void Describe(const pb::ToChangelogSpec& spec, StateBuilder& state) {
  state.SetParameters(spec);
  state.ChangeRows();
  state.AddOwnOutput({});
  state.PassOn(state.input());
}

static void Describe(const pb::FromChangelogSpec& spec, StateBuilder& state) {
  pb::FromChangelogSpec parameters = spec;
  parameters.clear_code_column();
  state.SetParameters(parameters);
  state.AddKeys({state.input()[spec.code_column()]});
  state.ChangeRows();
  StateColumns passed = state.input();
  passed.erase(passed.begin() + spec.code_column());
  state.PassOn(passed);
}

static void Describe(const pb::ResolveConflictsSpec& spec, StateBuilder& state) {
  pb::ResolveConflictsSpec parameters;
  parameters.set_input_retracts(spec.input_retracts());
  parameters.set_fails(spec.fails());
  state.SetParameters(parameters);
  state.AddKeys(state.Select(0, spec.keys()));
  const int64_t ttl = spec.ttl_millis();
  if (spec.input_retracts()) {
    state.AddTable({.name = "rows by age", .columns = state.input(), .ttl_millis = ttl});
    state.AddTable(
        {.role = pb::TABLE_ROWS_BY_CONTENT, .name = "ages by row", .columns = state.input(), .ttl_millis = ttl});
    state.AddTable({.role = pb::TABLE_RESERVE,
                    .name = "places of updated rows",
                    .columns = state.Select(0, spec.identity()),
                    .ttl_millis = ttl});
  } else {
    state.AddTable({.name = "first rows", .columns = spec.fails() ? state.input() : StateColumns(), .ttl_millis = ttl});
  }
  state.BeginRows();
  state.PassOn(state.input());
}

static void Describe(const pb::MarkMovesSpec& spec, StateBuilder& state) {
  state.SetParameters(pb::MarkMovesSpec());
  state.AddKeys(state.Select(0, spec.keys()));
  state.AddKeys(state.Select(0, spec.identity()));
  state.PassOn(state.input());
}

const DescriberRegistration<pb::ToChangelogSpec> kToChangelog(Describe);
const DescriberRegistration<pb::FromChangelogSpec> kFromChangelog(Describe);
const DescriberRegistration<pb::ResolveConflictsSpec> kResolveConflicts(Describe);
const DescriberRegistration<pb::MarkMovesSpec> kMarkMoves(Describe);

}  // namespace millrace::planner
