#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "connectors/formats/record_limits.h"
#include "connectors/table.h"
#include "connectors/task_lease.h"
#include "core/data/change_batch.h"
#include "core/ids.h"
#include "core/time/clock.h"
#include "core/time/time_zone.h"
#include "io/file.h"

// What tasks know of connectors. Each reader and writer is used by its task's thread only.
namespace millrace {

class KeyedStore;

namespace functions {
class JobHelpers;
}

struct ConnectorContext {
  std::string job_id;
  std::string operator_id;  // Letters and digits, unique in the job and the same in every attempt.
  uint32_t attempt = 0;
  Subtask subtask;
  TimeZone zone;
  size_t memory_bytes = size_t{32} << 20;  // For this subtask's queues and buffers.
  size_t max_record_bytes = connectors::kMaxRecordBytes;
  Millis buffer_timeout = 0ms;  // How long a trickle of rows may be gathered.
  FileSystem* files = &LocalFileSystem();
  bool is_restartable = false;     // Whether the job stores checkpoints.
  bool takes_checkpoints = false;  // Whether it does so at an interval.
  bool is_rehearsal = false;       // As in the job graph.
  bool has_watermark = false;      // Whether a reader's table has one.
  std::string directory;           // For files that snapshots name. It lasts as long as they do, and may not exist yet.
  TaskLease lease;
  std::function<void(std::string)> on_first_bad_record;  // Takes its place and its fault. May be null.
  std::function<void(std::string)> send_to_coordinator;  // For the reader of a source that has one.
  std::shared_ptr<functions::JobHelpers> helpers;        // For a coordinator. A task finds its own through its thread.
  KeyedStore* store = nullptr;                           // For the writer of a sink that keeps an index of its keys.
};

// A connector's stored state: the snapshots of all its subtasks at one checkpoint, at whatever parallelism it had
// then. Each subtask takes its own share. Snapshots hold no secrets.
using ConnectorState = std::span<const std::string>;

// Rows that came from one split, such as a partition. Each split has a watermark of its own.
struct SplitRun {
  uint32_t split = 0;  // A position in SourceReader::Splits().
  uint32_t end = 0;    // The run stops before this row of the batch.
};

struct SplitStatus {
  bool finished = false;
  bool held_back = false;  // The split is silent because the reader has paused it, and so is not idle.
  bool is_idle = false;    // Other subtasks read what is to come, so it holds no watermark back.
};

// How a split is known again after a restore, so that it gets its watermark back.
struct SplitIdentity {
  std::string name;
  // Whether it is only a subtask's share of the input, which a restore may deal out anew. A share whose name was not
  // stored gets the least watermark of those that were.
  bool is_share = true;
};

struct SourceBatch {
  ChangeBatch changes;
  std::vector<SplitRun> runs;  // Covers the rows. A reader with one split may leave it empty.
  uint64_t bad_records = 0;    // Skipped, sent to a dead-letter topic, or given NULLs.
  bool finished = false;       // Nothing follows these rows.
  // Rows may follow that are earlier. The times of these count only with the next batch that does not say so.
  // Requires that the reader has one split.
  bool defers_watermark = false;
};

struct PartitionProgress {
  std::string topic;
  uint32_t index = 0;
  std::optional<int64_t> offset;            // The next to be read.
  std::optional<uint64_t> pending_records;  // From the offset on, when the partition was last fetched.
  uint64_t earlier_records = 0;             // Before the offset.
};

// What a database cannot delete of its log, because the source has not confirmed it.
struct RetainedLog {
  uint64_t bytes = 0;
  uint64_t usual_bytes = 0;  // The size to which the database would keep its log.
};

struct SourceProgress {
  std::vector<PartitionProgress> partitions;  // One for each split, if the splits are partitions.
  std::optional<uint64_t> left;               // How much of bounded input is left, in any one unit.
  std::optional<RetainedLog> retained_log;
};

class SourceReader {
 public:
  virtual ~SourceReader() = default;

  // Returns the rows that are at hand, waiting up to `max_wait` only while there are none. It stops taking records
  // once it has `max_rows` rows or about a megabyte.
  virtual SourceBatch Poll(size_t max_rows, Millis max_wait) = 0;
  // Ends the wait of the Poll under way, or of the next, if the reader can. The only call made from another thread.
  virtual void Wake() {}
  // Takes a message from the source's coordinator, and is followed by a Poll unless the input has ended or paused.
  virtual void Receive(const std::string& /*message*/) {}
  // The splits that this subtask reads side by side: none if it has nothing to read. The list only grows.
  virtual std::vector<SplitStatus> Splits() const = 0;
  virtual SplitIdentity IdentityOf(uint32_t /*split*/) const { return {}; }
  // Follows each Poll of a source with a watermark: that of each split, by which it may hold back those that are ahead.
  virtual void KeepInStep(std::span<const Watermark>) {}
  // In a rehearsal: lets it read up to the position in these snapshots, and no further. Until the first call it reads
  // nothing. A bounded source may ignore it.
  virtual void MoveFence(ConnectorState) {}

  // Where a row of the batch that it has just returned is from, such as "topic t, partition 0, offset 7". May be empty.
  virtual std::string PlaceOfRow(size_t /*row*/) const { return {}; }

  // For metrics. Asked a few times a second, so it must not wait.
  virtual SourceProgress Progress() const { return {}; }
  // For a reader that can tell its position only ahead of the rows that it has returned: the rows up to there.
  // Precedes each Snapshot, unless the input has ended or was paused at an earlier one.
  virtual std::optional<SourceBatch> RowsBeforeBarrier(CheckpointId) { return std::nullopt; }
  // The position after the last row returned. Also called after the reader has finished.
  virtual std::string Snapshot(CheckpointId id) = 0;
  // Comes once every sink of the job has published its output up to the checkpoint. Stands for all earlier
  // checkpoints too, whose own notice may never come.
  virtual void CheckpointComplete(CheckpointId) {}
};

class SinkWriter {
 public:
  virtual ~SinkWriter() = default;

  // May block to apply backpressure, but throws kTransient rather than block for good.
  virtual void Write(const ChangeBatch& batch) = 0;
  // The task has nothing to do for now, or has long been busy, so output that is due should be sent on its way.
  virtual void Idle() {}
  // Event time has moved on. It does so only for a sink whose traits ask for watermarks.
  virtual void AdvanceTime(Watermark) {}
  // No more rows follow. A last Snapshot and CheckpointComplete do, even in a job without checkpoints.
  virtual void EndOfInput() {}
  // Precedes the Snapshot of a savepoint, and that of the job's last checkpoint. The completion of these must publish
  // every row so far, so no file may stay open across them.
  virtual void CloseOutput() {}
  // When it returns, every row so far is either delivered or recoverable from the snapshot.
  virtual std::string Snapshot(CheckpointId id) = 0;
  // Publishes the output up to this checkpoint. Stands for all earlier checkpoints too.
  virtual void CheckpointComplete(CheckpointId) {}
  // The newest checkpoint, up to the one that was completed last, of which all output has been published.
  virtual CheckpointId PublishedThrough(CheckpointId complete) { return complete; }
};

// The job manager calls these once, when a job is submitted, and stores what they return as the state that the job
// starts from. They fix what "latest" means, and report within ten seconds what is missing or out of reach.
// A job from a savepoint calls them only where it has no saved state, and for a sink with a committer, whose saved
// snapshots the new one joins.
std::string PrepareSource(const TableScan& scan, const ConnectorContext& context);
std::string PrepareSink(const TableWrite& write, const ConnectorContext& context);

// For a savepoint. Takes one subtask's snapshot from a completed checkpoint, and waits until the running job has
// published the output that it holds. Returns a snapshot that holds none, and names no file in the job's folder.
std::string SettleSinkState(const TableWrite& write, const ConnectorContext& context, const std::string& snapshot);

// These two are for a job that is stopped or cancelled, once its tasks have stopped. They take the state in the newest
// completed checkpoint. The first publishes the output that it holds, so that a restore from it repeats none, and
// tries for as long as the lease is held. The second does what the source's readers do at CheckpointComplete: a Kafka
// source commits its offsets to its consumer group.
void PublishLeftoverOutput(const TableWrite& write, const ConnectorContext& context, ConnectorState state);
void CommitPosition(const TableScan& scan, const ConnectorContext& context, ConnectorState state);

std::unique_ptr<SourceReader> OpenSource(const TableScan& scan, const ConnectorContext& context, ConnectorState state);
// A sink without a committer publishes whatever the state holds that a crash left unpublished.
std::unique_ptr<SinkWriter> OpenSink(const TableWrite& write, const ConnectorContext& context, ConnectorState state);

}  // namespace millrace
