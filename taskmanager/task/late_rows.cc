#include "taskmanager/task/late_rows.h"

#include <set>

#include "connectors/table_proto.h"
#include "proto/convert.h"
#include "proto/operators/table_io.pb.h"
#include "taskmanager/operators/factory.h"

namespace millrace {
namespace {

// The options of the topics of all sources that feed the port.
std::set<OptionMap> LateTopicsOf(const pb::JobGraph& graph, const pb::Node& node, uint32_t port) {
  std::set<uint32_t> upstream;  // A node comes after its inputs, so the last is visited first.
  for (const pb::Input& input : node.inputs()) {
    if (input.port() == port) upstream.insert(input.node());
  }
  std::set<OptionMap> topics;
  while (!upstream.empty()) {
    const pb::Node& each = graph.nodes(static_cast<int>(upstream.extract(std::prev(upstream.end())).value()));
    for (const pb::Input& input : each.inputs()) upstream.insert(input.node());
    pb::SourceSpec source;
    if (!each.spec().UnpackTo(&source) || !source.table().options().contains("late-rows.topic")) continue;
    topics.insert(DescribeSource(FromProto(source).table).late_rows.value());
  }
  return topics;
}

// JSON has no two members of one name.
std::vector<Field> WithDistinctNames(std::vector<Field> fields) {
  std::set<std::string> taken;
  for (Field& field : fields) {
    while (!taken.insert(field.name).second) field.name += '_';
  }
  return fields;
}

// Such as a MAP whose keys are no strings.
bool IsRefusedBy(const OptionMap& options, const Field& column) try {
  DescribeSink({.name = "of late rows", .columns = {column}, .options = options});
  return false;
} catch (const Error&) {
  return true;
}

}  // namespace

LateRowTopics::LateRowTopics(const pb::JobGraph& graph, const pb::Node& node, ConnectorContext context)
    : context_(std::move(context)) {
  // The running job has dealt with the late rows that a rehearsal meets again.
  if (graph.is_rehearsal() || node.state().tables().empty()) return;
  const std::vector<std::vector<Field>> ports = InputColumnsOf(graph, node);
  for (uint32_t port = 0; port < ports.size(); ++port) {
    for (const OptionMap& options : LateTopicsOf(graph, node, port)) {
      Topic& topic = topics_.emplace_back(port);
      std::vector<Field> fields;
      for (uint32_t column = 0; column < ports[port].size(); ++column) {
        if (IsRefusedBy(options, ports[port][column])) continue;
        topic.columns.push_back(column);
        fields.push_back(ports[port][column]);
      }
      topic.write.table = {.name = "of late rows", .columns = WithDistinctNames(fields), .options = options};
      topic.rows = MakeColumns(TypesOf(fields));
    }
  }
}

void LateRowTopics::Add(uint32_t port, const ChangeBatch& batch, size_t row) {
  // A retraction takes back a row that was in time, and is no row to be sent again.
  if (IsRetraction(batch.kind(row))) return;
  for (Topic& topic : topics_) {
    if (topic.port != port) continue;
    for (size_t i = 0; i < topic.rows.size(); ++i) topic.rows[i].AppendFrom(*batch.columns[topic.columns[i]], row);
    ++topic.row_count;
  }
}

void LateRowTopics::Send() {
  for (Topic& topic : topics_) {
    if (topic.row_count == 0) continue;
    if (!topic.writer) topic.writer = OpenSink(topic.write, context_, {});
    topic.writer->Write(TakeBatch(topic.rows, std::exchange(topic.row_count, 0)));
  }
}

void LateRowTopics::Idle() {
  Send();
  for (const Topic& topic : topics_) {
    if (topic.writer) topic.writer->Idle();
  }
}

void LateRowTopics::Flush(CheckpointId id) {
  Send();
  for (const Topic& topic : topics_) {
    if (topic.writer) topic.writer->Snapshot(id);
  }
}

}  // namespace millrace
