#include "core/settings/query_settings.h"
#include "planner/passes/passes.h"
#include "planner/plan/sink/sink.h"
#include "planner/plan/sink/sink_inputs.h"
#include "proto/operators/basic.pb.h"

namespace millrace::planner {
namespace {

// Types do not tell which columns to check, since a source may give NULL for one that is declared NOT NULL.
pb::NotNullSpec ConstraintsOf(const SinkNeeds& sink, const Settings& settings) {
  const TableDefinition& table = sink.table;
  const std::string_view nesting = settings.Get(setting::kNestedConstraintEnforcer);
  pb::NotNullSpec spec;
  for (uint32_t i = 0; i < table.columns.size(); ++i) {
    if (nesting != "IGNORE" && table.columns[i].type.IsNested()) spec.add_nested_columns(i);
    if (!table.columns[i].type.nullable()) spec.add_columns(i);
  }
  spec.set_table(table.name);
  spec.set_checks_collections(nesting == "ROWS_AND_COLLECTIONS");
  spec.set_checks_lengths(settings.Get(setting::kTypeLengthEnforcer) == "ERROR");
  if (sink.traits.accepts == ChangelogMode::kUpsert && !sink.materializes) {
    spec.mutable_delete_key()->Assign(table.primary_key.begin(), table.primary_key.end());
  }
  spec.set_drop(settings.Get(setting::kNotNullEnforcer) == "DROP");
  return spec;
}

NodePtr PrepareInputOf(const Node& sink, const Settings& settings) {
  const SinkNeeds needs = NeedsOfSink(sink);
  NodePtr input = sink.input();
  if (needs.updates_key) input = MakeUpserts(input, sink.columns(), needs.table.primary_key);
  const pb::NotNullSpec constraints = ConstraintsOf(needs, settings);
  if (!constraints.columns().empty() || !constraints.nested_columns().empty()) {
    input = MakeNotNull(input, sink.columns(), constraints);
  }
  if (!needs.materializes) return input;
  return MakeMaterialize(input, sink.columns(),
                         {.key = needs.table.primary_key,
                          .emits_retractions = needs.traits.accepts == ChangelogMode::kRetract,
                          .ttl_millis = settings.Get(setting::kStateTtl).count(),
                          .parallelism = needs.traits.parallelism});
}

}  // namespace

Plan PrepareSinkInputs(const Plan& plan, const PassContext& context) {
  Plan prepared;
  for (const NodePtr& root : plan) {
    prepared.push_back(IsSink(*root) ? root->WithInputs({PrepareInputOf(*root, context.settings)}) : root);
  }
  return prepared;
}

}  // namespace millrace::planner
