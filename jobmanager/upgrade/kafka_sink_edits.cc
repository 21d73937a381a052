#include "jobmanager/upgrade/kafka_sink_edits.h"

#include <absl/functional/function_ref.h>
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "connectors/table_proto.h"
#include "proto/operators/table_io.pb.h"

namespace millrace {
namespace {

std::map<std::string, TableDefinition> UpsertSinksByTopic(const pb::JobGraph& graph) {
  std::map<std::string, TableDefinition> sinks;
  for (const pb::Node& node : graph.nodes()) {
    pb::SinkSpec sink;
    if (!node.spec().UnpackTo(&sink)) continue;
    const TableDefinition table = FromProto(sink).table;
    if (!table.primary_key.empty() && table.options.contains("topic") && table.options.contains("key.format")) {
      sinks.emplace(table.options.at("topic"), table);
    }
  }
  return sinks;
}

// `describe` says what is wrong with the edit of a table, or gives an empty text.
void RequireOfTopics(const pb::JobGraph& running, const pb::JobGraph& edited,
                     absl::FunctionRef<std::string(const TableDefinition&, const TableDefinition&)> describe) {
  const std::map<std::string, TableDefinition> before = UpsertSinksByTopic(running);
  for (const auto& [topic, table] : UpsertSinksByTopic(edited)) {
    const std::string problem = before.contains(topic) ? describe(before.at(topic), table) : "";
    if (problem.empty()) continue;
    throw Error(Fault::kQuery,
                fmt::format("topic {} would keep the old version's records, since {}", Sample(topic), problem),
                "write to a new topic, with --rebuild");
  }
}

std::string KeyFormOf(const TableDefinition& table) {
  std::string form = table.options.at("key.format");
  for (const uint32_t column : table.primary_key) {
    const Field& field = table.columns[column];
    form += fmt::format(", {} {}", Sample(field.name), field.type.Nullable().ToString());
  }
  return form;
}

}  // namespace

void RequireSameTopicKeys(const pb::JobGraph& running, const pb::JobGraph& edited) {
  RequireOfTopics(running, edited, [](const TableDefinition& was, const TableDefinition& is) {
    return KeyFormOf(was) == KeyFormOf(is)
               ? ""
               : fmt::format("their key is ({}), and the new one ({})", KeyFormOf(was), KeyFormOf(is));
  });
}

void RequireAllTopicColumns(const pb::JobGraph& running, const pb::JobGraph& edited) {
  RequireOfTopics(running, edited, [](const TableDefinition& was, const TableDefinition& is) {
    const auto lost = std::ranges::find_if(was.columns, [&](const Field& column) {
      return std::ranges::count(is.columns, column.name, &Field::name) == 0;
    });
    return lost == was.columns.end() ? "" : fmt::format("the new one has no column {}", Sample(lost->name));
  });
}

}  // namespace millrace
