#pragma once

#include <memory>

#include "taskmanager/operators/operator.h"

namespace millrace {

namespace pb {
class JobGraph;
class Node;
class CalcSpec;
class CollectSpec;
class GroupAggregateSpec;
class JoinSpec;
class LimitSpec;
class MarkDistinctSpec;
class MatchSpec;
class LookupJoinSpec;
class MaterializeSpec;
class NormalizeSpec;
class NotNullSpec;
class OverSpec;
class SinkSpec;
class SortSpec;
class TimeSortSpec;
class TopNSpec;
class UnionSpec;
class UnnestSpec;
class ArrivalTimesSpec;
class AssignWindowsSpec;
class FromChangelogSpec;
class ResolveConflictsSpec;
class ToChangelogSpec;
class IntervalJoinSpec;
class TemporalJoinSpec;
class WindowAggregateSpec;
}  // namespace pb

// For any node but a source.
std::unique_ptr<Operator> MakeOperator(const pb::Node& node, const OperatorContext& context);

// The columns on each port of a node.
std::vector<std::vector<Field>> InputColumnsOf(const pb::JobGraph& graph, const pb::Node& node);

// Each is defined beside its operator.
std::unique_ptr<Operator> MakeOperator(const pb::CalcSpec& spec, const OperatorContext& context);
std::unique_ptr<Operator> MakeOperator(const pb::CollectSpec& spec, const OperatorContext& context);
std::unique_ptr<Operator> MakeOperator(const pb::GroupAggregateSpec& spec, const OperatorContext& context);
std::unique_ptr<Operator> MakeOperator(const pb::JoinSpec& spec, const OperatorContext& context);
std::unique_ptr<Operator> MakeOperator(const pb::LimitSpec& spec, const OperatorContext& context);
std::unique_ptr<Operator> MakeOperator(const pb::MarkDistinctSpec& spec, const OperatorContext& context);
std::unique_ptr<Operator> MakeOperator(const pb::MatchSpec& spec, const OperatorContext& context);
std::unique_ptr<Operator> MakeOperator(const pb::LookupJoinSpec& spec, const OperatorContext& context);
std::unique_ptr<Operator> MakeOperator(const pb::MaterializeSpec& spec, const OperatorContext& context);
std::unique_ptr<Operator> MakeOperator(const pb::NormalizeSpec& spec, const OperatorContext& context);
std::unique_ptr<Operator> MakeOperator(const pb::NotNullSpec& spec, const OperatorContext& context);
std::unique_ptr<Operator> MakeOperator(const pb::OverSpec& spec, const OperatorContext& context);
std::unique_ptr<Operator> MakeOperator(const pb::SinkSpec& spec, const OperatorContext& context);
std::unique_ptr<Operator> MakeOperator(const pb::SortSpec& spec, const OperatorContext& context);
std::unique_ptr<Operator> MakeOperator(const pb::TimeSortSpec& spec, const OperatorContext& context);
std::unique_ptr<Operator> MakeOperator(const pb::TopNSpec& spec, const OperatorContext& context);
std::unique_ptr<Operator> MakeOperator(const pb::UnionSpec& spec, const OperatorContext& context);
std::unique_ptr<Operator> MakeOperator(const pb::UnnestSpec& spec, const OperatorContext& context);
std::unique_ptr<Operator> MakeOperator(const pb::FromChangelogSpec& spec, const OperatorContext& context);
std::unique_ptr<Operator> MakeOperator(const pb::ResolveConflictsSpec& spec, const OperatorContext& context);
std::unique_ptr<Operator> MakeOperator(const pb::ToChangelogSpec& spec, const OperatorContext& context);
std::unique_ptr<Operator> MakeOperator(const pb::ArrivalTimesSpec& spec, const OperatorContext& context);
std::unique_ptr<Operator> MakeOperator(const pb::AssignWindowsSpec& spec, const OperatorContext& context);
std::unique_ptr<Operator> MakeOperator(const pb::IntervalJoinSpec& spec, const OperatorContext& context);
std::unique_ptr<Operator> MakeOperator(const pb::TemporalJoinSpec& spec, const OperatorContext& context);
std::unique_ptr<Operator> MakeOperator(const pb::WindowAggregateSpec& spec, const OperatorContext& context);

}  // namespace millrace
