#pragma once

#include "planner/state/state_builder.h"
#include "proto/operators/aggregate.pb.h"
#include "proto/operators/basic.pb.h"
#include "proto/operators/changelog.pb.h"
#include "proto/operators/join.pb.h"
#include "proto/operators/lookup_join.pb.h"
#include "proto/operators/ordered.pb.h"
#include "proto/operators/table_io.pb.h"
#include "proto/operators/unnest.pb.h"
#include "proto/operators/window.pb.h"

// For each kind of operator: what it stores, what that depends on, and how it computes its output.
namespace millrace::planner {

// describe_basic.cc
void Describe(const pb::SourceSpec& spec, StateBuilder& state);
void Describe(const pb::ValuesSpec& spec, StateBuilder& state);
void Describe(const pb::SinkSpec& spec, StateBuilder& state);
void Describe(const pb::CollectSpec& spec, StateBuilder& state);
void Describe(const pb::CalcSpec& spec, StateBuilder& state);
void Describe(const pb::UnionSpec& spec, StateBuilder& state);
void Describe(const pb::UnnestSpec& spec, StateBuilder& state);
void Describe(const pb::NotNullSpec& spec, StateBuilder& state);
void Describe(const pb::NormalizeSpec& spec, StateBuilder& state);
void Describe(const pb::MaterializeSpec& spec, StateBuilder& state);

// describe_changelog.cc
void Describe(const pb::ToChangelogSpec& spec, StateBuilder& state);
void Describe(const pb::FromChangelogSpec& spec, StateBuilder& state);
void Describe(const pb::ResolveConflictsSpec& spec, StateBuilder& state);

// describe_aggregates.cc
void Describe(const pb::GroupAggregateSpec& spec, StateBuilder& state);
void Describe(const pb::MarkDistinctSpec& spec, StateBuilder& state);
void Describe(const pb::ArrivalTimesSpec& spec, StateBuilder& state);
void Describe(const pb::AssignWindowsSpec& spec, StateBuilder& state);
void Describe(const pb::WindowAggregateSpec& spec, StateBuilder& state);
// The accumulator of a call over these columns.
pb::StateColumn DescribeCall(const pb::AggregateCall& call, const StateColumns& input);
// Adds the tables that some calls have besides their accumulators, and returns those.
StateColumns DescribeCalls(const Repeated<pb::AggregateCall>& calls, bool input_retracts, int64_t ttl_millis,
                           StateBuilder& state);

// describe_joins.cc
void Describe(const pb::JoinSpec& spec, StateBuilder& state);
void Describe(const pb::IntervalJoinSpec& spec, StateBuilder& state);
void Describe(const pb::TemporalJoinSpec& spec, StateBuilder& state);
void Describe(const pb::LookupJoinSpec& spec, StateBuilder& state);

// describe_ordered.cc
void Describe(const pb::LimitSpec& spec, StateBuilder& state);
void Describe(const pb::SortSpec& spec, StateBuilder& state);
void Describe(const pb::TimeSortSpec& spec, StateBuilder& state);
void Describe(const pb::TopNSpec& spec, StateBuilder& state);
void Describe(const pb::OverSpec& spec, StateBuilder& state);
void Describe(const pb::MatchSpec& spec, StateBuilder& state);

// The columns that a scan gives: the table's, and then its metadata.
StateColumns ColumnsOfScan(const pb::SourceSpec& scan);

}  // namespace millrace::planner
