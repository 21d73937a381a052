#include "connectors/kafka/sink/exactly_once.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <thread>

#include "connectors/filesystem/paths.h"
#include "connectors/kafka/sink/publisher.h"
#include "connectors/kafka/sink/record_screen.h"
#include "core/log.h"
#include "core/process/work_queue.h"
#include "core/text/number_text.h"
#include "io/retry.h"

namespace millrace::connectors::kafka {
namespace {

constexpr uint64_t kSegmentBytes = 64 << 20;
constexpr uint64_t kMostReleasedBytes = 4 * kSegmentBytes;
constexpr std::chrono::hours kBetweenRefreshes(1);

class ExactlyOnceDelivery final : public Delivery {
 public:
  ExactlyOnceDelivery(const KafkaTable& table, const ConnectorContext& context)
      : destination_(Destination::Of(table)), context_(context), screen_(table, context) {
    const std::string name = fmt::format("{}-{}-{}", context.attempt, context.subtask.index, RandomId().substr(0, 16));
    log_ = {.id = fmt::format("{}-{}", table.transactional_id_prefix, name),
            .folder = fmt::format("{}/{}", context.directory, name),
            .subtask = context.subtask.index};
  }

  ~ExactlyOnceDelivery() override {
    Change([&] { is_closing_ = true; });
    if (thread_.joinable()) thread_.join();
  }

  void Send(std::span<const Record> records) override {
    // Records that wait for a checkpoint do not count, or they would hold up the barrier that releases them.
    Await([&] { return ReleasedBytes() <= kMostReleasedBytes; });
    screen_.Check(records);
    if (!records.empty() && !thread_.joinable()) StartPublishing(records.front().topic);
    for (const Record& record : records) {
      if (!writer_) writer_.emplace(*context_.files, log_, appended_);
      writer_->Append(record);
    }
    if (writer_ && writer_->bytes() >= kSegmentBytes) CloseSegment();
  }

  void Idle() override {
    Await([] { return true; });
  }

  void EndOfInput() override { input_ended_ = true; }

  std::string Snapshot(CheckpointId id) override {
    if (!thread_.joinable()) return {};
    CloseSegment();
    ends_[id] = appended_;
    Await([&] { return has_marker_; });
    const std::lock_guard lock(mutex_);
    return log_.Store();
  }

  void CheckpointComplete(CheckpointId id) override {
    const auto later = ends_.upper_bound(id);
    if (later == ends_.begin()) return;
    Change([&] { released_ = std::prev(later)->second; });
    if (input_ended_) Await([&] { return ReleasedBytes() == 0; });
  }

  CheckpointId PublishedThrough(CheckpointId complete) override {
    const std::lock_guard lock(mutex_);
    if (failure_) throw *failure_;
    const uint64_t published = log_.pending.empty() ? appended_ : log_.pending.front().begin;
    while (!ends_.empty() && ends_.begin()->second <= published) ends_.erase(ends_.begin());
    return ends_.empty() ? complete : std::min(complete, ends_.begin()->first.Previous());
  }

 private:
  void StartPublishing(std::string_view marker_topic) {
    log_.marker_topic = marker_topic;
    thread_ = std::thread([this, log = log_] { PublishUntilClosed(log); });
  }

  void CloseSegment() {
    if (!writer_) return;
    const Segment segment = writer_->Close();
    writer_.reset();
    appended_ = segment.end;
    Change([&] { log_.pending.push_back(segment); });
  }

  // Requires the lock.
  uint64_t ReleasedBytes() const {
    uint64_t bytes = 0;
    for (const Segment& segment : log_.pending) bytes += segment.end <= released_ ? segment.bytes : 0;
    return bytes;
  }

  void Change(const std::function<void()>& change) {
    const std::lock_guard lock(mutex_);
    change();
    changed_.notify_all();
  }

  // The publisher gives up when an outage lasts or the lease lapses, so this ends.
  void Await(const std::function<bool()>& condition) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return failure_ || condition(); });
    if (failure_) throw *failure_;
  }

  void PublishUntilClosed(const OutputLog& log) try {
    NameThisThread("kafka publisher");
    ConnectorContext context = context_;
    context.lease = TaskLease([this] { return !is_closing_ && context_.lease.IsHeld(); });
    Publisher publisher(destination_, log, context);
    uint64_t published = 0;
    publisher.Confirm(published);
    Change([&] { has_marker_ = true; });
    for (std::optional<Segment> segment = NextReleased(); !is_closing_; segment = NextReleased()) {
      if (!segment) {
        publisher.Confirm(published);
        continue;
      }
      publisher.Publish({&*segment, 1});
      published = segment->end;
      context_.files->Remove(log.PathOf(*segment));
      Change([&] { log_.pending.erase(log_.pending.begin()); });
    }
  } catch (...) {
    Change([this, error = CurrentError()] { failure_ = error; });
  }

  // Nothing if it is time to refresh the marker, or to close.
  std::optional<Segment> NextReleased() {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, kBetweenRefreshes, [&] { return is_closing_ || ReleasedBytes() > 0; });
    return ReleasedBytes() > 0 ? std::optional(log_.pending.front()) : std::nullopt;
  }

  const Destination destination_;
  const ConnectorContext context_;

  // For the task's thread.
  RecordScreen screen_;
  std::optional<SegmentWriter> writer_;
  uint64_t appended_ = 0;                  // The records in closed segments.
  std::map<CheckpointId, uint64_t> ends_;  // The log's end at each checkpoint that has yet to be published.
  bool input_ended_ = false;
  std::thread thread_;  // Starts with the first record.

  std::mutex mutex_;
  std::condition_variable changed_;
  OutputLog log_;  // Only `pending` changes once the thread runs.
  uint64_t released_ = 0;
  bool has_marker_ = false;
  std::optional<Error> failure_;
  std::atomic<bool> is_closing_ = false;
};

// What earlier attempts wrote after the checkpoint. A folder's name begins with its attempt.
void RemoveAbandonedLogs(const ConnectorContext& context, const std::vector<OutputLog>& kept) {
  for (const FileInfo& folder : context.files->List(context.directory)) {
    const std::string_view name = FileName(folder.path);
    const bool is_earlier = ParseInteger<int64_t>(name.substr(0, name.find('-'))).value_or(INT64_MAX) < context.attempt;
    const auto is_it = [&](const OutputLog& log) { return log.folder == folder.path; };
    if (is_earlier && std::none_of(kept.begin(), kept.end(), is_it)) context.files->Remove(folder.path);
  }
}

}  // namespace

void CheckTransactions(const KafkaTable& table, const ConnectorContext& context) {
  const OutputLog log{.id = fmt::format("{}-check-{}", table.transactional_id_prefix, RandomId().substr(0, 16)),
                      .marker_topic = table.topics.empty() ? "" : table.topics.front()};
  Publisher(Destination::Of(table), log, context).Check();
}

void DrainLogs(const KafkaTable& table, const ConnectorContext& context, ConnectorState state) {
  std::vector<OutputLog> logs;
  for (const std::string& snapshot : state) {
    if (!snapshot.empty()) logs.push_back(OutputLog::Load(snapshot));
  }
  for (size_t i = context.subtask.index; i < logs.size(); i += context.subtask.count) {
    const OutputLog& log = logs[i];
    if (!log.pending.empty()) Publisher(Destination::Of(table), log, context).Publish(log.pending);
    // The files of another job's checkpoint are not this one's to remove.
    if (FolderOf(log.folder) == context.directory) context.files->Remove(log.folder);
  }
  if (context.subtask.index == 0 && !context.directory.empty()) RemoveAbandonedLogs(context, logs);
}

void AwaitPublication(const KafkaTable& table, const ConnectorContext& context, const std::string& snapshot) {
  constexpr Millis kLongestWait = 5min;
  const OutputLog log = OutputLog::Load(snapshot);
  if (log.pending.empty()) return;
  // A last look follows the end of the lease, because a job that ends has published just before it stops.
  bool was_held = true;
  Retry({.limit = kLongestWait, .goes_on = [&] { return was_held; }}, [&] {
    was_held = context.lease.IsHeld();
    if (ReadMarker(table.properties, log, RequestDeadline(Fault::kTransient)) >= log.pending.back().end) return;
    throw Error(Fault::kTransient, "the sink has not published the output of the checkpoint");
  });
}

std::unique_ptr<Delivery> DeliverExactlyOnce(const KafkaTable& table, const ConnectorContext& context) {
  return std::make_unique<ExactlyOnceDelivery>(table, context);
}

}  // namespace millrace::connectors::kafka
