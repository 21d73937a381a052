#include "connectors/capture/capture_source.h"
#include "connectors/capture/chunk_reader.h"
#include "connectors/capture/log_reader.h"
#include "connectors/support/reader_support.h"
#include "connectors/support/stored_state.h"
#include "core/check.h"
#include "core/log.h"
#include "core/time/wakeable.h"

namespace millrace::connectors::capture {
namespace {

constexpr Millis kBetweenMeasurements = 2s;

class CaptureReader final : public SourceReader {
 public:
  CaptureReader(const Dialect& dialect, Selection selection, const TableScan& scan, const ConnectorContext& context,
                const pb::CaptureSourceState& state)
      : dialect_(dialect),
        selection_(std::move(selection)),
        scan_(scan),
        context_(context),
        server_(dialect, selection_, context.lease),
        gauge_(dialect, selection_, context.lease),
        rows_(scan, selection_.options),
        has_snapshot_ended_(state.has_place()) {
    if (context.subtask.index != 0 || !selection_.options.FollowsLog()) return;
    tap_.emplace(dialect, selection_, context, state.has_place() ? state.place() : selection_.plan.start());
    if (state.has_place()) log_.emplace(dialect, selection_, scan_, state, *tap_, server_);
  }

  SourceBatch Poll(size_t, Millis max_wait) override {
    if (tap_ && dialect_.HasSlots()) InspectServer();
    if (IsFollowingLog()) {
      ChangeBatch changes = log_->Read(max_wait);
      if (!context_.is_restartable && SteadyTime::Now() >= next_confirmation_) {
        tap_->Confirm(log_->Place());
        next_confirmation_ = SteadyTime::Now() + 1s;
      }
      return {.changes = std::move(changes)};
    }
    if (chunk_ && chunk_->is_finished()) {
      read_.push_back(*chunk_->Read());
      chunk_.reset();
      Ask(read_.back());
    } else if (!has_snapshot_ended_ && !std::exchange(has_asked_, true)) {
      Ask(std::nullopt);
    }
    if (chunk_ && chunk_->ReadPage(rows_)) return {.changes = rows_.Take()};
    const bool is_finished = has_snapshot_ended_ && !selection_.options.FollowsLog();
    if (!is_finished) sleep_.Sleep(max_wait);
    return {.changes = EmptyBatch(scan_), .finished = is_finished};
  }

  void Wake() override {
    if (tap_) tap_->Wake();
    sleep_.Wake();
  }

  void Receive(const std::string& message) override {
    pb::CaptureOrder order;
    const bool is_valid = order.ParseFromString(message);
    CHECK(is_valid, "the coordinator has sent no order");
    if (order.has_chunk()) {
      chunk_.emplace(order.chunk(), selection_, server_);
      return;
    }
    has_snapshot_ended_ = true;
    read_.clear();
    server_.Close();
    if (!tap_) return;
    pb::CaptureSourceState state;
    *state.mutable_place() = selection_.plan.start();
    state.mutable_read()->Swap(order.mutable_read());
    log_.emplace(dialect_, selection_, scan_, state, *tap_, server_);
    awaits_checkpoint_ = order.awaits_checkpoint();
  }

  // Rows come in the first split. The second holds the watermark back during the snapshot, which is in no order of
  // time.
  std::vector<SplitStatus> Splits() const override {
    const bool is_done = has_snapshot_ended_ && !tap_;
    const bool is_in_log = is_done || IsFollowingLog();
    return {{.held_back = !is_in_log, .is_idle = is_done}, {.finished = is_in_log, .held_back = !is_in_log}};
  }
  SplitIdentity IdentityOf(uint32_t split) const override {
    return {fmt::format("{} of subtask {}", split == 0 ? "rows" : "snapshot", context_.subtask.index), false};
  }

  SourceProgress Progress() const override { return {.retained_log = retained_log_}; }

  std::string Snapshot(CheckpointId id) override {
    pb::CaptureSourceState state;
    if (selection_.options.FollowsLog()) state.mutable_read()->Add(read_.begin(), read_.end());
    if (chunk_) {
      if (const auto part = chunk_->Read(); part && selection_.options.FollowsLog()) *state.add_read() = *part;
      if (const auto part = chunk_->Unread()) *state.add_unread() = *part;
    }
    if (log_) {
      log_->Store(state);
      places_[id] = log_->Place();
    }
    return StoreOwnState(state);
  }

  void CheckpointComplete(CheckpointId id) override {
    const auto end = places_.upper_bound(id);
    if (end == places_.begin()) return;
    tap_->Confirm(std::prev(end)->second);
    places_.erase(places_.begin(), end);
    awaits_checkpoint_ = false;
  }

 private:
  bool IsFollowingLog() const { return log_ && !awaits_checkpoint_; }

  void Ask(const std::optional<pb::CaptureChunk>& read) {
    pb::CaptureRequest request;
    if (read) *request.mutable_read() = *read;
    context_.send_to_coordinator(request.SerializeAsString());
  }

  // The log reader reports a server that is away.
  void InspectServer() try {
    const SteadyTime start = SteadyTime::Now();
    if (start < next_measurement_) return;
    retained_log_ = gauge_.Get().MeasureRetainedLog();
    gauge_.Get().VerifyPlan(!AppliesByKey(scan_));
    // Very many tables take a while.
    next_measurement_ = SteadyTime::Now() + std::max<Millis>(kBetweenMeasurements, 20 * (SteadyTime::Now() - start));
  } catch (const Error& error) {
    if (error.fault() != Fault::kTransient) throw;
    log::Debug("{}", error.what());
    gauge_.Close();
    next_measurement_ = SteadyTime::Now() + 5 * kBetweenMeasurements;
  }

  const Dialect& dialect_;
  const Selection selection_;
  const TableScan scan_;
  const ConnectorContext context_;
  LazyServer server_;
  LazyServer gauge_;  // The other may be within a chunk's transaction.

  ChangeRows rows_;
  bool has_snapshot_ended_;
  bool has_asked_ = false;
  std::optional<ChunkReader> chunk_;
  std::vector<pb::CaptureChunk> read_;

  // Only the first subtask has these.
  std::optional<LogTap> tap_;
  std::optional<LogReader> log_;
  bool awaits_checkpoint_ = false;
  std::map<CheckpointId, pb::LogPlace> places_;  // At the checkpoints that have yet to complete.
  SteadyTime next_confirmation_;                 // In a job that has none.
  std::optional<RetainedLog> retained_log_;
  SteadyTime next_measurement_;

  Wakeable sleep_;
};

}  // namespace

std::unique_ptr<SourceReader> CaptureSource::OpenReader(const TableScan& scan, const ConnectorContext& context,
                                                        ConnectorState state) const {
  const pb::CaptureSourceState loaded = LoadCaptureState(state);
  return std::make_unique<CaptureReader>(dialect_, Select(scan, context, loaded.plan()), scan, context, loaded);
}

}  // namespace millrace::connectors::capture
