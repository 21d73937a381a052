#pragma once

#include "proto/operators/aggregate.pb.h"
#include "proto/operators/basic.pb.h"
#include "proto/operators/changelog.pb.h"
#include "proto/operators/join.pb.h"
#include "proto/operators/lookup_join.pb.h"
#include "proto/operators/ordered.pb.h"
#include "proto/operators/table_io.pb.h"
#include "proto/operators/window.pb.h"
#include "savepoints/tables/state_table.h"

// The tables of each kind of operator that has keyed state.
namespace millrace::savepoints {

struct Layout {
  explicit Layout(const pb::SavedOperator& saved);

  std::vector<std::vector<Field>> inputs;
  std::vector<Field> output;
};

// aggregate_tables.cc. The main table has the keys, `row_count`, and the CallColumns of each call. The others follow in
// the order of the calls, one for each that is of the form kValues: the keys, the call's arguments, and `copies`.
OperatorTables TablesOf(const pb::GroupAggregateSpec& spec, const Layout& layout);
OperatorTables TablesOf(const pb::MarkDistinctSpec& spec, const Layout& layout);

// The keys, and the result of each call of an OVER over its frame.
StateTable FramesTable(const pb::OverSpec& spec, const Layout& layout);

// window_tables.cc. The main table is followed by one for each lane: the keys, the bounds of a slice or a session, and
// then `row_count` and the CallColumns of the first lane's calls, or a later lane's values and `copies`.
OperatorTables TablesOf(const pb::WindowAggregateSpec& spec, const Layout& layout);
OperatorTables TablesOf(const pb::ArrivalTimesSpec& spec, const Layout& layout);

// join_tables.cc. Each side of a regular join has its input's columns, `copies` and `matches`. Each side of an interval
// join has its input's columns, `copies`, `is_matched` and `kept_at`.
OperatorTables TablesOf(const pb::JoinSpec& spec, const Layout& layout);
OperatorTables TablesOf(const pb::IntervalJoinSpec& spec, const Layout& layout);
OperatorTables TablesOf(const pb::TemporalJoinSpec& spec, const Layout& layout);
OperatorTables TablesOf(const pb::LookupJoinSpec& spec, const Layout& layout);

// row_tables.cc. A table that can be written has columns of the input, and then `copies`.
OperatorTables TablesOf(const pb::TopNSpec& spec, const Layout& layout);
OperatorTables TablesOf(const pb::NormalizeSpec& spec, const Layout& layout);
OperatorTables TablesOf(const pb::MaterializeSpec& spec, const Layout& layout);
OperatorTables TablesOf(const pb::ResolveConflictsSpec& spec, const Layout& layout);
OperatorTables TablesOf(const pb::OverSpec& spec, const Layout& layout);
OperatorTables TablesOf(const pb::MatchSpec& spec, const Layout& layout);
OperatorTables TablesOf(const pb::TimeSortSpec& spec, const Layout& layout);
OperatorTables TablesOf(const pb::SortSpec& spec, const Layout& layout);
OperatorTables TablesOf(const pb::SinkSpec& spec, const Layout& layout);

// The columns of the input that the table of a NormalizeSpec has.
std::vector<uint32_t> KeptColumnsOf(const pb::NormalizeSpec& spec, size_t input_width);

}  // namespace millrace::savepoints
