#include "client/testing/test_tables.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <ranges>
#include <set>

#include "connectors/formats/cdc/event_marks.h"
#include "connectors/table_proto.h"
#include "core/check.h"
#include "core/settings/job_settings.h"
#include "functions/evaluator.h"
#include "functions/typing.h"
#include "proto/convert.h"
#include "proto/operators/lookup_join.pb.h"
#include "savepoints/tables/table_rows.h"

namespace millrace {
namespace {

using savepoints::Joined;

std::atomic<TestTables*> current_test_tables = nullptr;

void UseTestConnector(pb::Table& table) {
  table.clear_from_jars();
  table.clear_options();
  (*table.mutable_options())["connector"] = "test-table";
}

ChangeBatch RowsOfSource(const TableScan& scan, const TestTables::Supply& supply) {
  const std::vector<Field> wanted = Joined(scan.columns, scan.metadata);
  ChangeBatch rows = supply(scan, wanted);
  const bool has_changes = std::ranges::any_of(rows.kinds, [](RowKind kind) { return kind != RowKind::kInsert; });
  if (has_changes && DescribeSource(scan.table).changes == ChangelogMode::kAppend) {
    throw Error(Fault::kData, fmt::format("table {} only inserts, and its rows have other changes", scan.table.name));
  }
  for (size_t column = 0; column < wanted.size(); ++column) {
    if (!wanted[column].name.ends_with(connectors::cdc::kTruncateMark)) continue;
    Column never(Type::Boolean());
    std::fill_n(never.Extend<uint8_t>(rows.rows), rows.rows, 0);
    rows.columns[column] = Share(std::move(never));
  }
  return rows;
}

// The ids of the nodes whose rows come to an operator with several inputs.
std::set<std::string> NodesBeforeMerges(const pb::JobGraph& graph) {
  std::set<std::string> ids;
  for (const pb::Node& node : graph.nodes() | std::views::reverse) {
    if (node.inputs_size() < 2 && !ids.contains(node.id())) continue;
    for (const pb::Input& input : node.inputs()) ids.insert(graph.nodes(static_cast<int>(input.node())).id());
  }
  return ids;
}

ChangeBatch RowsOfLookup(const pb::LookupJoinSpec& join, const TestTables::Supply& supply) {
  const TableScan scan = FromProto(join.table());
  ChangeBatch rows = supply(scan, Joined(scan.columns, scan.metadata));
  const ChangeBatch whole = supply(scan, scan.table.columns);
  std::vector<ExprPtr> keys;
  for (const Field& key : FromProto(join.key_columns())) {
    const auto column = std::ranges::find(scan.table.columns, key.name, &Field::name);
    keys.push_back(
        MakeCast(MakeColumnRef(column - scan.table.columns.begin(), column->type.Nullable()), key.type.Nullable()));
  }
  const EvalContext context;
  std::ranges::move(Evaluator(keys, context).Evaluate(whole), std::back_inserter(rows.columns));
  return rows;
}

}  // namespace

TestTables::TestTables() { CHECK(current_test_tables.exchange(this) == nullptr, "two test cases run at once"); }
TestTables::~TestTables() { current_test_tables = nullptr; }

TestTables& TestTables::Current() {
  if (TestTables* tables = current_test_tables) return *tables;
  throw Error(Fault::kQuery, "the connector 'test-table' is only for `millrace test`");
}

pb::JobGraph TestTables::Isolate(pb::JobGraph graph, const Supply& supply) {
  const std::set<std::string> merged = NodesBeforeMerges(graph);
  for (pb::Node& node : *graph.mutable_nodes()) {
    if (pb::SourceSpec source; node.spec().UnpackTo(&source)) {
      inputs_[node.id()] = RowsOfSource(FromProto(source), supply);
      UseTestConnector(*source.mutable_table());
      // Which rows are late then follows from their order alone. Where inputs meet, it would depend on a race.
      if (merged.contains(node.id())) source.clear_watermark();
      if (source.has_watermark()) source.mutable_watermark()->set_on_event(true);
      if (source.has_watermark()) source.mutable_watermark()->clear_idle_timeout_millis();
      *node.mutable_spec() = Packed(source);
    } else if (pb::LookupJoinSpec join; node.spec().UnpackTo(&join)) {
      inputs_[node.id()] = RowsOfLookup(join, supply);
      UseTestConnector(*join.mutable_table()->mutable_table());
      join.clear_retries();
      *node.mutable_spec() = Packed(join);
    } else if (pb::SinkSpec sink; node.spec().UnpackTo(&sink)) {
      IsolateSink(sink, node);
    }
  }
  for (pb::Stage& stage : *graph.mutable_stages()) stage.set_parallelism(1);
  for (const std::string_view key : {setting::kCheckpointInterval.key, setting::kCheckpointDirectory.key,
                                     setting::kSavepointDirectory.key, setting::kRecoveryPath.key}) {
    graph.mutable_settings()->erase(std::string(key));
  }
  graph.clear_scalable();
  graph.set_bounded(true);
  graph.set_publishes_at_checkpoints(false);
  return graph;
}

void TestTables::IsolateSink(pb::SinkSpec spec, pb::Node& node) {
  const TableWrite write = FromProto(spec);
  Sink& sink = sinks_[write.table.name];
  const std::vector<Field> columns = Joined(write.table.columns, write.metadata);
  if (write.overwrite || sink.columns != columns) sink.changes.clear();
  sink.columns = columns;
  if (DescribeSink(write.table).accepts == ChangelogMode::kUpsert) sink.key = write.table.primary_key;

  UseTestConnector(*spec.mutable_table());
  spec.clear_keeps_index();
  spec.clear_overwrite();
  *node.mutable_spec() = Packed(spec);
  node.mutable_state()->clear_tables();
}

void TestTables::Write(const std::string& table, const ChangeBatch& changes) {
  const std::lock_guard lock(mutex_);
  sinks_.at(table).changes.push_back(changes);
}

ChangeBatch TestTables::RowsOf(const Sink& sink) {
  std::vector<Column> none = MakeColumns(TypesOf(sink.columns));
  const ChangeBatch all = sink.changes.empty() ? TakeBatch(none, 0) : Concatenate(sink.changes);
  const bool takes_upserts = !sink.key.empty();
  const EncodedRows keys =
      savepoints::KeysAt(all, takes_upserts ? sink.key : savepoints::ColumnRange(sink.columns.size()));
  std::map<std::string_view, std::vector<uint32_t>> live;
  for (uint32_t row = 0; row < all.rows; ++row) {
    if (takes_upserts && all.kind(row) == RowKind::kUpdateBefore) continue;
    std::vector<uint32_t>& copies = live[keys[row]];
    if (!copies.empty() && (takes_upserts || IsRetraction(all.kind(row)))) copies.pop_back();
    if (!IsRetraction(all.kind(row))) copies.push_back(row);
  }
  std::vector<uint32_t> rows;
  for (const auto& [key, copies] : live) rows.insert(rows.end(), copies.begin(), copies.end());
  std::ranges::sort(rows);
  return {all.Gather(rows).columns, rows.size()};
}

std::map<std::string, TestTables::Written> TestTables::Results() const {
  std::map<std::string, Written> results;
  for (const auto& [name, sink] : sinks_) results[name] = {sink.columns, RowsOf(sink)};
  return results;
}

}  // namespace millrace
