#include "jobmanager/upgrade/rehearsal_graph.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "connectors/description.h"
#include "connectors/kafka/source/replay.h"
#include "connectors/options/legacy_options.h"
#include "connectors/table_proto.h"
#include "core/settings/job_settings.h"
#include "core/settings/query_settings.h"
#include "proto/convert.h"
#include "proto/operators/basic.pb.h"
#include "proto/operators/window.pb.h"

namespace millrace {
namespace {

// These follow the id of the sink in those of the nodes that are added for it.
constexpr std::string_view kScanSuffix = "scan";
constexpr std::string_view kFilterSuffix = "filter";
constexpr std::string_view kDifferencesSuffix = "differences";

[[noreturn]] void RefuseRebuild(const std::string& why) {
  throw Error(Fault::kUnsupported, "the state cannot be rebuilt: " + why,
              "edit a savepoint with `millrace state edit`, or start the new version under another name");
}

bool DependsOnArrival(const pb::Node& node) {
  pb::AssignWindowsSpec windows;
  pb::IntervalJoinSpec join;
  return node.spec().Is<pb::ArrivalTimesSpec>() || (node.spec().UnpackTo(&windows) && !windows.has_time()) ||
         (node.spec().UnpackTo(&join) && !join.left().has_time());
}

// Whether rows that the sink has been sent can be taken back.
bool IsSentChanges(const pb::JobGraph& graph, const pb::Node& sink) {
  return std::ranges::any_of(sink.inputs(), [&](const pb::Input& input) {
    return graph.nodes(static_cast<int>(input.node())).emits_changes();
  });
}

bool IsUpsertSink(const pb::SinkSpec& sink) {
  return !sink.table().primary_key().empty() && DescribeSink(FromProto(sink).table).accepts == ChangelogMode::kUpsert;
}

// Where the table's rows are. The server's address is left out, since one server has many.
std::string PlaceOf(const pb::SinkSpec& sink) {
  const OptionMap options = connectors::WithModernNames(FromProto(sink).table.options);
  if (options.contains("topic")) return "topic " + options.at("topic");
  if (!options.contains("table-name") || !options.contains("url")) return "table " + sink.table().name();
  const std::string_view url = std::string_view(options.at("url")).substr(0, options.at("url").find('?'));
  return fmt::format("table {}.{}", FileName(url), options.at("table-name"));
}

pb::SourceSpec ScanOfSink(const pb::SinkSpec& sink) {
  TableScan scan{.table = FromProto(sink).table};
  const std::string_view connector = connectors::ConnectorOf(scan.table).name;
  if (!scan.table.from_jars.empty() || (connector != "upsert-kafka" && connector != "jdbc")) {
    RefuseRebuild(fmt::format("what table {} holds cannot be compared, as that of 'upsert-kafka' and 'jdbc' can",
                              scan.table.name));
  }
  if (std::ranges::count(sink.metadata(), "topic", &pb::Field::name) > 0) {
    RefuseRebuild(fmt::format("the rows of table {} choose their topics", scan.table.name));
  }
  std::erase_if(scan.table.options, [](const auto& option) { return option.first.starts_with("scan."); });
  // A delete has no values outside its key.
  scan.columns = scan.table.columns;
  for (Field& column : scan.columns) column.type = column.type.Nullable();
  return ToProto(scan);
}

class RehearsalBuilder {
 public:
  explicit RehearsalBuilder(const pb::JobGraph& graph) : graph_(graph), rehearsal_(graph) {
    rehearsal_.set_name(graph.name() + " (rebuilding)");
    rehearsal_.set_is_rehearsal(true);
    rehearsal_.clear_scalable();
    rehearsal_.clear_nodes();
    rehearsal_.clear_stages();
    for (const std::string_view key :
         {setting::kPipelineName.key, setting::kRecoveryPath.key, setting::kCheckpointMinPause.key}) {
      rehearsal_.mutable_settings()->erase(std::string(key));
    }
    (*rehearsal_.mutable_settings())[std::string(setting::kCheckpointRetention.key)] = "DELETE_ON_CANCELLATION";
    for (const pb::Stage& stage : graph.stages()) stages_.push_back({kOfQuery, stage.parallelism()});
  }

  pb::JobGraph Build() {
    for (pb::Node node : graph_.nodes()) {
      if (DependsOnArrival(node))
        RefuseRebuild(fmt::format("the results of {} depend on when its rows arrive", node.label()));
      const bool is_sent_changes = IsSentChanges(graph_, node);
      for (pb::Input& input : *node.mutable_inputs()) input.set_node(positions_[input.node()]);
      if (pb::SourceSpec source; node.spec().UnpackTo(&source)) AdaptSource(source, node);
      if (pb::SinkSpec sink; node.spec().UnpackTo(&sink)) AdaptSink(sink, is_sent_changes, node);
      positions_.push_back(Add(std::move(node)));
    }
    NumberStages();
    return std::move(rehearsal_);
  }

 private:
  // A stage must come after those that it reads.
  enum StageOrder : uint8_t { kOfScan, kOfQuery, kOfDifferences };

  uint32_t Add(pb::Node node) {
    *rehearsal_.add_nodes() = std::move(node);
    return rehearsal_.nodes_size() - 1;
  }

  uint32_t AddStage(StageOrder order, uint32_t parallelism) {
    stages_.emplace_back(order, parallelism);
    return stages_.size() - 1;
  }

  static void AdaptSource(pb::SourceSpec& source, pb::Node& node) {
    const TableDefinition table = FromProto(source).table;
    if (DescribeSource(table).bounded) return;
    if (!connectors::kafka::IsReplayable(table))
      RefuseRebuild(fmt::format("table {} cannot be read again, as a Kafka topic can", table.name));
    (*source.mutable_table()->mutable_options())["scan.fail-on-data-loss"] = "true";
    *node.mutable_spec() = Packed(source);
  }

  void AdaptSink(const pb::SinkSpec& sink, bool is_sent_changes, pb::Node& node) {
    pb::Node added;
    *added.mutable_inputs() = node.inputs();
    *added.mutable_output() = rehearsal_.nodes(static_cast<int>(node.inputs(0).node())).output();
    added.set_stage(node.stage());
    if (IsUpsertSink(sink)) {
      if (!places_.insert(PlaceOf(sink)).second)
        RefuseRebuild(fmt::format("two of its INSERTs write to {}", PlaceOf(sink)));
      MakeDifferences(sink, node, added);
    } else if (is_sent_changes) {
      RefuseRebuild(
          fmt::format("table {} has been sent updates, and has no key by which to correct them", sink.table().name()));
    } else {
      pb::CalcSpec filter;
      *filter.mutable_condition() = ToProto(*MakeBoolean(false));
      for (const Field& field : FromProto(added.output()))
        *filter.add_projections() = ToProto(*MakeColumnRef(filter.projections_size(), field.type));
      added.set_id(node.id() + std::string(kFilterSuffix));
      added.set_label("Rehearse: writes nothing");
      *added.mutable_spec() = Packed(filter);
    }
    node.set_stage(added.stage());
    node.clear_inputs();
    node.add_inputs()->set_node(Add(std::move(added)));
  }

  void MakeDifferences(const pb::SinkSpec& sink, const pb::Node& node, pb::Node& differences) {
    const uint32_t parallelism = stages_[node.stage()].second;
    const pb::SourceSpec spec = ScanOfSink(sink);
    pb::Node scan;
    scan.set_id(node.id() + std::string(kScanSuffix));
    scan.set_label(fmt::format("Scan {}, to compare it", sink.table().name()));
    scan.set_stage(AddStage(kOfScan, DescribeSource(FromProto(spec).table).parallelism.value_or(parallelism)));
    *scan.mutable_output() = spec.columns();
    *scan.mutable_spec() = Packed(spec);
    scan.set_emits_changes(true);

    pb::Input& of_table = *differences.add_inputs();
    of_table.set_node(Add(std::move(scan)));
    of_table.set_port(1);
    for (pb::Input& input : *differences.mutable_inputs()) {
      input.set_exchange(pb::Input::HASH);
      *input.mutable_keys() = sink.table().primary_key();
    }
    pb::DifferencesSpec keys;
    *keys.mutable_keys() = sink.table().primary_key();
    differences.set_id(node.id() + std::string(kDifferencesSuffix));
    differences.set_label("Rehearse: keeps the differences until the takeover");
    differences.set_stage(AddStage(kOfDifferences, parallelism));
    *differences.mutable_spec() = Packed(keys);
    differences.set_emits_changes(true);
    pb::TableDescription& table = *differences.mutable_state()->add_tables();
    table.set_name("rows");
    table.set_role(pb::TABLE_ROWS);
  }

  // A stage that had only a sink has no node any more.
  void NumberStages() {
    std::map<std::pair<StageOrder, uint32_t>, uint32_t> numbers;
    for (const pb::Node& node : rehearsal_.nodes()) numbers[{stages_[node.stage()].first, node.stage()}];
    for (auto& [stage, number] : numbers) {
      number = rehearsal_.stages_size();
      rehearsal_.add_stages()->set_parallelism(stages_[stage.second].second);
    }
    for (pb::Node& node : *rehearsal_.mutable_nodes())
      node.set_stage(numbers.at({stages_[node.stage()].first, node.stage()}));
  }

  const pb::JobGraph& graph_;
  pb::JobGraph rehearsal_;
  std::vector<uint32_t> positions_;                      // Of each of the graph's nodes, in the rehearsal.
  std::vector<std::pair<StageOrder, uint32_t>> stages_;  // With the parallelism of each.
  std::set<std::string> places_;                         // Of the upsert sinks.
};

}  // namespace

pb::JobGraph MakeRehearsalGraph(const pb::JobGraph& graph) {
  if (graph.bounded()) RefuseRebuild("the job's input ends");
  return RehearsalBuilder(graph).Build();
}

bool IsScanOfSink(const pb::Node& node) { return node.id().ends_with(kScanSuffix); }
bool IsFilterOfSink(const pb::Node& node) { return node.id().ends_with(kFilterSuffix); }

void RequireOnlyUpsertSinks(const pb::JobGraph& rehearsal, const pb::Node& source) {
  for (const pb::Node& node : rehearsal.nodes()) {
    if (node.inputs().empty() || !IsFilterOfSink(rehearsal.nodes(static_cast<int>(node.inputs(0).node())))) continue;
    if (std::ranges::count(source.state().sinks(), node.state().table()) == 0) continue;
    throw Error(
        Fault::kUnsupported,
        fmt::format(
            "the state cannot be rebuilt: the running job does not read table {}, and table {} takes only inserts",
            source.state().table(), node.state().table()),
        "add that source in an apply of its own, or start the new version under another name");
  }
}

void RequireOwnUpsertSinks(const pb::JobGraph& graph, const pb::JobGraph& other, const std::string& other_id) {
  for (const pb::Node& node : graph.nodes()) {
    pb::SinkSpec sink;
    if (!node.spec().UnpackTo(&sink) || !IsUpsertSink(sink)) continue;
    for (const pb::Node& each : other.nodes()) {
      if (pb::SinkSpec theirs; each.spec().UnpackTo(&theirs) && PlaceOf(theirs) == PlaceOf(sink)) {
        RefuseRebuild(fmt::format("job {} writes to {} too, and its rows would be deleted", other_id, PlaceOf(sink)));
      }
    }
  }
}

}  // namespace millrace
