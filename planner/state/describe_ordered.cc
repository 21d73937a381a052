#include "planner/state/describers.h"
#include "proto/aggregate_calls.h"
#include "proto/operators/basic.pb.h"
#include "proto/operators/ordered.pb.h"

namespace millrace::planner {
namespace {

// Adds the columns to the order, and their directions to `parameters`.
void AddSortKeys(const Repeated<pb::SortKey>& keys, Repeated<pb::SortKey>& parameters, StateBuilder& state) {
  for (pb::SortKey key : keys) {
    state.AddOrder({state.input()[key.column()]});
    key.clear_column();
    parameters.Add(std::move(key));
  }
}

void AddRowOrder(const pb::RowOrder& order, pb::RowOrder& parameters, StateBuilder& state) {
  parameters.set_clock(order.clock());
  state.AddKeys(state.Select(0, order.partition()));
  AddSortKeys(order.keys(), *parameters.mutable_keys(), state);
  if (order.clock() == pb::RowOrder::EVENT_TIME || order.clock() == pb::RowOrder::AT_END) {
    state.AddTable({.role = pb::TABLE_WAITING_ROWS,
                    .name = "waiting rows",
                    .columns = state.input(),
                    .column_changes = pb::TableDescription::ANY});
  }
}

void AddBound(const pb::OverSpec::Bound& bound, pb::OverSpec::Bound& parameters, StateBuilder& state) {
  parameters = bound;
  if (!bound.has_column()) return;
  parameters.set_column(0);
  state.AddOrder({state.input()[bound.column()]});
}

std::vector<Lineage> OperandsOf(const pb::OverSpec::Function& function, const StateColumns& input) {
  std::vector<Lineage> operands{static_cast<Lineage>(function.kind()), static_cast<Lineage>(function.number())};
  if (function.kind() != pb::OverSpec::Function::NEIGHBOUR) return operands;
  operands.push_back(input[function.value()].lineage());
  if (function.has_fallback()) operands.push_back(input[function.fallback()].lineage());
  if (function.has_offset()) operands.push_back(input[function.offset()].lineage());
  return operands;
}

Lineage LineageOfReference(const pb::MatchSpec::Reference& reference, const StateColumns& input) {
  Digest digest(Digest::kField);
  digest.Add(reference.has_variable()).Add(reference.variable()).Add(reference.kind_case());
  if (reference.has_aggregate()) return digest.Add(DescribeCall(reference.aggregate(), input).lineage()).Finish();
  return digest.Add(input[reference.column()].lineage())
      .Add(reference.from_first())
      .Add(reference.from_last())
      .Finish();
}

std::vector<Lineage> LineageOfFormula(const pb::MatchSpec::Formula& formula, const StateBuilder& state) {
  std::vector<Lineage> references;
  for (const pb::MatchSpec::Reference& reference : formula.references()) {
    references.push_back(LineageOfReference(reference, state.input()));
  }
  std::vector<Lineage> results;
  for (const pb::Expr& expr : formula.exprs()) results.push_back(LineageOf(expr, references, state.time_zone()));
  return results;
}

}  // namespace

static void Describe(const pb::LimitSpec& spec, StateBuilder& state) {
  state.SetParameters(spec);
  state.ChangeRows();
  state.PassOn(state.input());
}

static void Describe(const pb::SortSpec& spec, StateBuilder& state) {
  pb::SortSpec parameters = spec;
  parameters.clear_keys();
  AddSortKeys(spec.keys(), *parameters.mutable_keys(), state);
  state.SetParameters(parameters);
  state.AddTable({.name = "rows", .columns = state.input()});
  state.BeginRows();
  state.PassOn(state.input());
}

static void Describe(const pb::TimeSortSpec& spec, StateBuilder& state) {
  pb::TimeSortSpec parameters;
  AddRowOrder(spec.order(), *parameters.mutable_order(), state);
  state.SetParameters(parameters);
  state.PassOn(state.input());
}

static void Describe(const pb::TopNSpec& spec, StateBuilder& state) {
  pb::TopNSpec parameters;
  parameters.set_rank(spec.rank());
  parameters.set_offset(spec.offset());
  parameters.set_limit(spec.limit());
  parameters.set_later_row_wins(spec.later_row_wins());
  parameters.set_input_retracts(spec.input_retracts());
  state.AddKeys(state.Select(0, spec.partition()));
  AddSortKeys(spec.keys(), *parameters.mutable_keys(), state);
  state.SetParameters(parameters);

  StateBuilder::Table rows{.role = pb::TABLE_LEADERS,
                           .name = "leaders",
                           .columns = state.input(),
                           .column_changes = ChangesOver(spec.input_retracts()),
                           .ttl_millis = spec.ttl_millis()};
  state.AddTable(rows);
  if (spec.input_retracts()) {
    rows.role = pb::TABLE_RESERVE;
    rows.name = "reserve";
    state.AddTable(rows);
  }
  if (spec.emit() == pb::TopNSpec::AT_WINDOW_END) state.AddTable({.role = pb::TABLE_TIMERS, .name = "window ends"});
  state.BeginRows();
  state.PassOn(state.input());
  if (state.output().size() < state.output_width()) state.AddOwnOutput({});
}

static void Describe(const pb::OverSpec& spec, StateBuilder& state) {
  pb::OverSpec parameters;
  AddRowOrder(spec.order(), *parameters.mutable_order(), state);
  if (spec.has_start()) AddBound(spec.start(), *parameters.mutable_start(), state);
  if (spec.has_end()) AddBound(spec.end(), *parameters.mutable_end(), state);
  parameters.set_range_millis(spec.range_millis());
  if (spec.has_first_rows()) parameters.set_first_rows(spec.first_rows());
  state.SetParameters(parameters);

  const int64_t ttl = spec.ttl_millis();
  const StateColumns accumulators = DescribeCalls(spec.calls(), RetractsFromFrames(spec), ttl, state);
  state.BeginRows();
  state.PassOn(state.input());
  auto accumulator = accumulators.begin();
  for (const pb::OverSpec::Function& function : spec.functions()) {
    std::vector<Lineage> operands = OperandsOf(function, state.input());
    if (function.kind() == pb::OverSpec::Function::AGGREGATE) operands.push_back((accumulator++)->lineage());
    state.AddOwnOutput(operands);
  }
  state.AddTable({.role = pb::TABLE_FRAMES, .name = "frames", .columns = state.output(), .ttl_millis = ttl});
  state.AddTable({.role = pb::TABLE_GROUPS, .name = "accumulators", .columns = accumulators, .ttl_millis = ttl});
  if (spec.order().clock() == pb::RowOrder::NONE) {
    state.AddTable({.name = "shown rows", .columns = state.output(), .ttl_millis = ttl});
  } else if (spec.range_millis() > 0) {
    state.AddTable({.role = pb::TABLE_TIMERS, .name = "timers"});
  }
}

// A stored run has rows that its conditions took, counts that its quantifiers allowed, and a time and a timer only
// under WITHIN.
static void Describe(const pb::MatchSpec& spec, StateBuilder& state) {
  pb::MatchSpec parameters;
  AddRowOrder(spec.order(), *parameters.mutable_order(), state);
  for (pb::MatchSpec::Variable variable : spec.pattern()) {
    const Lineage condition = Digest(Digest::kCall).Add(LineageOfFormula(variable.condition(), state)).Finish();
    state.AddOrder({MakeStateColumn("the condition of " + variable.name(), Type::Boolean(), condition)});
    variable.clear_condition();
    *parameters.add_pattern() = std::move(variable);
  }
  parameters.set_within_millis(spec.within_millis());
  parameters.set_skip(spec.skip());
  parameters.set_skip_variable(spec.skip_variable());
  state.SetParameters(parameters);

  state.AddTable({.role = pb::TABLE_PATTERN_RUNS, .name = "runs", .columns = state.input()});
  if (spec.within_millis() > 0 && spec.order().clock() != pb::RowOrder::AT_END) {
    state.AddTable({.role = pb::TABLE_TIMERS, .name = "timers"});
  }
  state.BeginRows();
  for (const Lineage measure : LineageOfFormula(spec.measures(), state)) state.AddOutput(measure);
}

const DescriberRegistration<pb::LimitSpec> kLimit(Describe);
const DescriberRegistration<pb::SortSpec> kSort(Describe);
const DescriberRegistration<pb::TimeSortSpec> kTimeSort(Describe);
const DescriberRegistration<pb::TopNSpec> kTopN(Describe);
const DescriberRegistration<pb::OverSpec> kOver(Describe);
const DescriberRegistration<pb::MatchSpec> kMatch(Describe);

}  // namespace millrace::planner
