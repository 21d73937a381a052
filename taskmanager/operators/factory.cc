#include "taskmanager/operators/factory.h"

#include "core/error.h"
#include "proto/convert.h"
#include "proto/job_graph.pb.h"
#include "proto/operators/aggregate.pb.h"
#include "proto/operators/basic.pb.h"
#include "proto/operators/changelog.pb.h"
#include "proto/operators/join.pb.h"
#include "proto/operators/lookup_join.pb.h"
#include "proto/operators/ordered.pb.h"
#include "proto/operators/table_io.pb.h"
#include "proto/operators/unnest.pb.h"
#include "proto/operators/window.pb.h"

namespace millrace {
namespace {

template <typename Spec>
std::unique_ptr<Operator> TryMake(const pb::Node& node, const OperatorContext& context) {
  Spec spec;
  return node.spec().UnpackTo(&spec) ? MakeOperator(spec, context) : nullptr;
}

constexpr decltype(&TryMake<pb::CalcSpec>) kMakers[] = {
    // clang-format off
    TryMake<pb::ArrivalTimesSpec>,
    TryMake<pb::AssignWindowsSpec>,
    TryMake<pb::CalcSpec>,
    TryMake<pb::CollectSpec>,
    TryMake<pb::FromChangelogSpec>,
    TryMake<pb::GroupAggregateSpec>,
    TryMake<pb::IntervalJoinSpec>,
    TryMake<pb::JoinSpec>,
    TryMake<pb::LimitSpec>,
    TryMake<pb::LookupJoinSpec>,
    TryMake<pb::MarkDistinctSpec>,
    TryMake<pb::MatchSpec>,
    TryMake<pb::MaterializeSpec>,
    TryMake<pb::NormalizeSpec>,
    TryMake<pb::NotNullSpec>,
    TryMake<pb::OverSpec>,
    TryMake<pb::ResolveConflictsSpec>,
    TryMake<pb::SinkSpec>,
    TryMake<pb::SortSpec>,
    TryMake<pb::TemporalJoinSpec>,
    TryMake<pb::TimeSortSpec>,
    TryMake<pb::ToChangelogSpec>,
    TryMake<pb::TopNSpec>,
    TryMake<pb::UnionSpec>,
    TryMake<pb::UnnestSpec>,
    TryMake<pb::WindowAggregateSpec>,
    // clang-format on
};

}  // namespace

std::unique_ptr<Operator> MakeOperator(const pb::Node& node, const OperatorContext& context) {
  for (const auto make : kMakers) {
    if (auto made = make(node, context)) return made;
  }
  throw Error(Fault::kEnvironment, "this task manager has no operator " + node.spec().type_url(),
              "run the release that planned the job, or a later one");
}

std::vector<std::vector<Field>> InputColumnsOf(const pb::JobGraph& graph, const pb::Node& node) {
  std::vector<std::vector<Field>> ports;
  for (const pb::Input& input : node.inputs()) {
    ports.resize(std::max<size_t>(ports.size(), input.port() + 1));
    ports[input.port()] = FromProto(graph.nodes(static_cast<int>(input.node())).output());
  }
  return ports;
}

}  // namespace millrace
