#include "savepoints/flink/takeover.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/settings/process_settings.h"
#include "jobmanager/monitor/wording.h"
#include "savepoints/edit/savepoint_writer.h"
#include "savepoints/flink/matching.h"

namespace millrace::savepoints {
namespace {

// Such as "aggregate_1  from GroupAggregate[4], 120 entries".
std::string DescribeMatch(const NodeMatch& match, std::span<const NamedTable> tables) {
  const auto table = std::ranges::find(tables, match.ours, &NamedTable::owner);
  const std::string name =
      table != tables.end() ? table->operator_name : "offsets of " + PlainTableName(match.ours->state().table());
  if (match.theirs == nullptr) return fmt::format("{:<24} needs no state", name);
  uint64_t entries = 0;
  for (const auto& state : match.theirs->saved->keyed.items()) entries += match.theirs->saved->EntriesOf(state.key());
  const std::string count =
      table == tables.end() ? "" : fmt::format(", {} {}", CountText(entries), entries == 1 ? "entry" : "entries");
  return fmt::format("{:<24} from {}{}", name, match.theirs->Label(), count);
}

void WriteMatch(const NodeMatch& match, SavepointWriter& writer) try {
  if (!match.unkeyed.empty()) {
    pb::NodeSnapshot& snapshot = *writer.manifest().add_nodes();
    snapshot.set_node_id(match.ours->node_id());
    snapshot.set_unkeyed(match.unkeyed);
  }
  const auto write = [&](OpenState& state, StateWriter* tables) {
    if (match.transfer.write) match.transfer.write(state, tables);
  };
  if (match.ours->has_layout()) writer.Change(*match.ours, write, match.transfer.watermark);
} catch (const Error& error) {
  throw error.Within(match.theirs != nullptr ? match.theirs->Label() : match.ours->label());
}

}  // namespace

std::vector<std::string> TakeOver(const FlinkTakeover& takeover) try {
  if (!takeover.target.empty()) RequireNewFolder(takeover.target);
  const FlinkSavepoint savepoint(takeover);
  const std::vector<FlinkNode> flink_nodes = ReadFlinkPlan(savepoint);
  const pb::Manifest manifest = EmptyManifestOf(takeover.graph);
  const std::vector<NodeMatch> matches = MatchPlans(takeover.graph, manifest, savepoint, flink_nodes);
  if (!takeover.target.empty()) {
    SavepointWriter writer({manifest}, takeover.target, takeover.settings.Get(setting::kMemoryBudget));
    for (const NodeMatch& match : matches) WriteMatch(match, writer);
    writer.Commit();
  }

  const std::vector<NamedTable> tables = ListStateTables(manifest);
  std::vector<std::string> lines;
  lines.reserve(matches.size());
  for (const NodeMatch& match : matches) lines.push_back(DescribeMatch(match, tables));
  return lines;
} catch (const Json::exception& failure) {
  throw Error(Fault::kUnsupported,
              fmt::format("Flink's plan or state has another form than is known: {}", Sample(failure.what(), 200)),
              "give the very script that Flink ran, and the jars of Flink 2 that ran it");
}

}  // namespace millrace::savepoints
