#include "savepoints/tables/state_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "savepoints/tables/operator_tables.h"

namespace millrace::savepoints {
namespace {

template <typename Spec>
bool TryTablesOf(const pb::SavedOperator& saved, OperatorTables& tables) {
  Spec spec;
  if (!saved.layout().spec().UnpackTo(&spec)) return false;
  tables = TablesOf(spec, Layout(saved));
  return true;
}

template <typename... Specs>
OperatorTables TablesOfAny(const pb::SavedOperator& saved) {
  OperatorTables tables;
  (TryTablesOf<Specs>(saved, tables) || ...);
  return tables;
}

// A column that a row leaves out is NULL, and no two columns may have one name.
void MakeUsable(std::vector<Field>& fields) {
  std::set<std::string> taken;
  for (Field& field : fields) {
    const std::string name = field.name;
    for (int number = 2; !taken.insert(field.name).second; ++number) field.name = fmt::format("{}_{}", name, number);
    field.type = field.type.Nullable();
  }
}

}  // namespace

Layout::Layout(const pb::SavedOperator& saved) : output(FromProto(saved.layout().output())) {
  for (const pb::SavedOperator::Layout::Port& port : saved.layout().inputs())
    inputs.push_back(FromProto(port.columns()));
}

OperatorTables TablesOf(const pb::SavedOperator& saved) {
  OperatorTables tables =
      TablesOfAny<pb::GroupAggregateSpec, pb::MarkDistinctSpec, pb::WindowAggregateSpec, pb::ArrivalTimesSpec,
                  pb::JoinSpec, pb::IntervalJoinSpec, pb::TemporalJoinSpec, pb::LookupJoinSpec, pb::TopNSpec,
                  pb::NormalizeSpec, pb::MaterializeSpec, pb::ResolveConflictsSpec, pb::OverSpec, pb::MatchSpec,
                  pb::TimeSortSpec, pb::SortSpec, pb::SinkSpec>(saved);
  for (StateTable& table : tables.tables) MakeUsable(table.fields);
  return tables;
}

std::vector<NamedTable> ListStateTables(const pb::Manifest& manifest) {
  std::set<std::string_view> described;
  for (const pb::SavedOperator& saved : manifest.operators()) {
    if (saved.has_layout()) described.insert(saved.node_id());
  }
  for (const pb::NodeSnapshot& node : manifest.nodes()) {
    if (!node.has_keyed() || described.contains(node.node_id())) continue;
    throw Error(Fault::kEnvironment, "an earlier release has written this state, and has not described its columns",
                "start the job from it, and take a new savepoint");
  }

  std::vector<NamedTable> named;
  std::map<std::string, int> counts;
  for (const pb::SavedOperator& saved : manifest.operators()) {
    if (!saved.has_layout()) continue;
    OperatorTables tables = TablesOf(saved);
    const std::string name = fmt::format("{}_{}", tables.kind, ++counts[tables.kind]);
    for (size_t position = 0; StateTable& table : tables.tables) {
      named.push_back(
          {table.suffix.empty() ? name : name + "_" + table.suffix, name, &saved, position++, std::move(table)});
    }
  }
  return named;
}

}  // namespace millrace::savepoints
