#include "connectors/iceberg/read/steps.h"

namespace millrace::connectors::iceberg {
namespace {

constexpr std::string_view kScanFirst = "TABLE_SCAN_THEN_INCREMENTAL";

const Snapshot& RequireSnapshot(const TableMetadata& table, int64_t id) {
  if (const Snapshot* snapshot = table.Find(id)) return *snapshot;
  throw Error(Fault::kEnvironment, fmt::format("the table has no snapshot {}", id), "it may have expired");
}

// The main branch of an empty table has no snapshot.
const Snapshot* RequireRef(const TableMetadata& table, const std::string& ref) {
  if (const Snapshot* head = table.Head(ref); head != nullptr || ref == "main") return head;
  throw Error(Fault::kEnvironment, fmt::format("the table has no branch or tag '{}'", Sample(ref)));
}

// The log says which snapshot was current when, also if the table has been rolled back since.
const Snapshot& SnapshotAsOf(const TableMetadata& table, int64_t millis) {
  std::optional<int64_t> found;
  ReadingJson("the table's log of snapshots", [&] {
    for (const Json& entry : Items(table.json, "snapshot-log")) {
      if (entry.at("timestamp-ms").get<int64_t>() <= millis) found = entry.at("snapshot-id").get<int64_t>();
    }
  });
  if (!found)
    throw Error(Fault::kEnvironment,
                fmt::format("the table has no snapshot as old as 'as-of-timestamp' = '{}'", millis));
  return RequireSnapshot(table, *found);
}

Place Before(const Snapshot* snapshot, bool is_whole) {
  Place progress;
  progress.set_readers(1);
  if (snapshot != nullptr) progress.mutable_step()->set_snapshot(snapshot->id);
  progress.mutable_step()->set_is_whole(is_whole);
  return progress;
}

Place After(const Snapshot* snapshot) {
  Place progress = Before(snapshot, false);
  progress.set_manifest(kStepIsRead);
  return progress;
}

Place FirstPlace(const ReadOptions& options, const TableMetadata& table) {
  const Snapshot* head = RequireRef(table, options.ref);
  const Snapshot* start = options.start_snapshot ? &RequireSnapshot(table, *options.start_snapshot)
                          : options.start_tag    ? RequireRef(table, *options.start_tag)
                                                 : nullptr;
  if (start != nullptr) return options.strategy == "INCREMENTAL_FROM_SNAPSHOT_ID" ? Before(start, false) : After(start);
  if (options.snapshot) return Before(&RequireSnapshot(table, *options.snapshot), true);
  if (options.as_of_millis) return Before(&SnapshotAsOf(table, *options.as_of_millis), true);
  const bool has_end = options.end_snapshot || options.end_tag;
  if (options.strategy == "INCREMENTAL_FROM_LATEST_SNAPSHOT") return Before(head, false);
  if (options.strategy == "INCREMENTAL_FROM_LATEST_SNAPSHOT_EXCLUSIVE") return After(head);
  if (options.strategy == kScanFirst && !has_end) return Before(head, true);
  std::vector<const Snapshot*> since = table.Ancestry(head);
  std::erase_if(since,
                [&](const Snapshot* snapshot) { return snapshot->millis < options.start_millis.value_or(INT64_MIN); });
  return since.empty() ? After(head) : Before(since.back(), false);
}

}  // namespace

ReadOptions ReadOptions::Read(Options& options) {
  ReadOptions read{
      .is_streaming = options.Bool("streaming"),
      .snapshot = options.Int("snapshot-id"),
      .as_of_millis = options.Int("as-of-timestamp"),
      .strategy = std::string(options.Choice(
          "starting-strategy", {kScanFirst, "INCREMENTAL_FROM_LATEST_SNAPSHOT",
                                "INCREMENTAL_FROM_LATEST_SNAPSHOT_EXCLUSIVE", "INCREMENTAL_FROM_EARLIEST_SNAPSHOT",
                                "INCREMENTAL_FROM_SNAPSHOT_ID", "INCREMENTAL_FROM_SNAPSHOT_TIMESTAMP"})),
      .start_snapshot = options.Int("start-snapshot-id"),
      .start_millis = options.Int("start-snapshot-timestamp"),
      .start_tag = options.Text("start-tag"),
      .end_snapshot = options.Int("end-snapshot-id"),
      .end_tag = options.Text("end-tag"),
      .monitor_interval = options.Duration("monitor-interval").value_or(60s),
      .skips_overwrites = options.Bool("streaming-skip-overwrite-snapshots"),
      .skips_deletes = options.Bool("streaming-skip-delete-snapshots"),
      .part_bytes = options.Int("split-size", 1 << 10)
                        .value_or(options.Int("read.split.target-size", 1 << 10).value_or(128 << 20))};
  const std::optional<std::string> branch = options.Text("branch");
  const std::optional<std::string> tag = options.Text("tag");
  read.ref = tag.value_or(branch.value_or("main"));
  const bool has_start = read.start_snapshot || read.start_tag;
  const bool has_end = read.end_snapshot || read.end_tag;
  const bool is_incremental = read.is_streaming || has_start || has_end;
  if (options.role() == Role::kSink) return read;
  if (read.snapshot.has_value() + read.as_of_millis.has_value() + tag.has_value() + (is_incremental || branch) > 1) {
    throw Error(Fault::kQuery,
                "'snapshot-id', 'as-of-timestamp' and 'tag' go with no other option that chooses snapshots");
  }
  if (read.is_streaming && has_end)
    RejectOption("streaming", "has no end, so it goes without 'end-snapshot-id' and 'end-tag'");
  if (read.strategy == "INCREMENTAL_FROM_SNAPSHOT_ID" && !has_start) RejectMissingOption("start-snapshot-id");
  if (read.strategy == "INCREMENTAL_FROM_SNAPSHOT_TIMESTAMP") options.Required("start-snapshot-timestamp");
  if (read.start_millis && read.strategy == kScanFirst) read.strategy = "INCREMENTAL_FROM_SNAPSHOT_TIMESTAMP";
  if (!is_incremental) read.strategy = kScanFirst;
  if (read.monitor_interval <= 0ms) RejectOption("monitor-interval", "must be longer than 0");
  return read;
}

std::string ReadOptions::Origin() const {
  if (is_streaming) return fmt::format("a stream of '{}'", ref);
  if (snapshot || as_of_millis) return fmt::format("the table as of {}", snapshot.value_or(as_of_millis.value_or(0)));
  return fmt::format("'{}' up to {}", ref, end_snapshot ? std::to_string(*end_snapshot) : end_tag.value_or("its end"));
}

pb::IcebergSourceState FirstState(const ReadOptions& options, const TableMetadata& table) {
  pb::IcebergSourceState state;
  state.set_table_uuid(table.uuid);
  state.set_schema_id(table.schema_id);
  state.set_part_bytes(options.part_bytes);
  state.set_is_bounded(!options.is_streaming);
  const Step& first = (*state.add_progress() = FirstPlace(options, table)).step();
  if (options.is_streaming || first.is_whole()) return state;
  const Snapshot* last = options.end_snapshot ? &RequireSnapshot(table, *options.end_snapshot)
                                              : RequireRef(table, options.end_tag.value_or(options.ref));
  if (last == nullptr) return state;
  state.set_last_snapshot(last->id);
  NextStep(first, options, state, table);  // It throws if the end does not descend from the start.
  return state;
}

std::optional<Step> NextStep(const Step& step, const ReadOptions& options, const pb::IcebergSourceState& state,
                             const TableMetadata& table) {
  if (state.is_bounded() && !state.has_last_snapshot()) return std::nullopt;
  const Snapshot* last =
      state.is_bounded() ? &RequireSnapshot(table, state.last_snapshot()) : RequireRef(table, options.ref);
  const std::optional<int64_t> read = step.has_snapshot() ? std::optional(step.snapshot()) : std::nullopt;
  if (read == (last != nullptr ? std::optional(last->id) : std::nullopt)) return std::nullopt;
  for (const Snapshot* snapshot : table.Ancestry(last)) {
    if (snapshot->parent != read) continue;
    Step next;
    next.set_number(step.number() + 1);
    next.set_snapshot(snapshot->id);
    return next;
  }
  throw Error(Fault::kEnvironment,
              fmt::format("the snapshots that follow {} have expired, or do not descend from it",
                          read ? std::to_string(*read) : "the empty table"),
              "start the job afresh, and keep snapshots for longer than a reader may lag");
}

bool AddsRows(const Snapshot& snapshot, const ReadOptions& options) {
  const std::string_view operation = snapshot.operation();
  const bool is_skipped =
      operation == "replace" || (operation == "delete" ? options.skips_deletes : options.skips_overwrites);
  if (operation == "append" || is_skipped) return operation == "append";
  throw Error(
      Fault::kData,
      fmt::format("snapshot {} changes rows by '{}', and this source gives only appended rows", snapshot.id,
                  Sample(operation)),
      fmt::format("to pass over all that such snapshots do, as Flink does, set 'streaming-skip-{}-snapshots' = 'true'",
                  operation == "delete" ? "delete" : "overwrite"));
}

}  // namespace millrace::connectors::iceberg
