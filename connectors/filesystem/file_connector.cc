#include "connectors/filesystem/file_connector.h"

#include "connectors/formats/cdc/event_marks.h"
#include "connectors/registry.h"

namespace millrace::connectors {

SourceTraits FileTableSource::Traits() const {
  SourceTraits traits;
  traits.changes = table_.format.changes;
  traits.bounded = !table_.monitor_interval;
  traits.how_to_bound = "remove 'source.monitor-interval' to read the files once";
  traits.metadata = {{"file.path", Type::String().NotNull()},
                     {"file.name", Type::String().NotNull()},
                     {"file.size", Type::BigInt().NotNull()},
                     {"file.modification-time", Type::TimestampLtz(3).NotNull()}};
  for (const Field& key : table_.format.metadata) {
    if (cdc::IsMark(key.name)) traits.metadata.push_back(key);
  }
  traits.watermark_on_event = true;
  for (const Field& column : table_.partition_fields) traits.filter_columns.push_back(column.name);
  if (table_.format.IsColumnar()) {
    for (const Field& column : table_.format.columns) traits.filter_columns.push_back(column.name);
  }
  traits.takes_limit = traits.bounded;
  return traits;
}

SinkTraits FileTableSink::Traits() const {
  SinkTraits traits;
  traits.accepts = table_.format.changes;
  traits.publishes_at_checkpoints = true;
  traits.can_overwrite = true;
  // A success file speaks for the whole partition, so one subtask must know of all its files.
  if (table_.success_file || table_.shuffles_by_partition) traits.shuffle_by = table_.partition_columns;
  traits.needs_watermarks = table_.partition_time.has_value();
  return traits;
}

Connector FilesystemConnector() {
  return {.name = "filesystem",
          .source = MakeSource<FileTableSource>,
          .sink = MakeSink<FileTableSink>,
          .has_coordinator = true,
          .has_committer = true};
}

}  // namespace millrace::connectors
