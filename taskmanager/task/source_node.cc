#include "taskmanager/task/source_node.h"

#include "connectors/table_proto.h"
#include "core/settings/query_settings.h"
#include "proto/convert.h"
#include "taskmanager/operators/stored_rows.h"
#include "taskmanager/task/stored_watermarks.h"

namespace millrace {
namespace {

class ValuesReader final : public SourceReader {
 public:
  ValuesReader(pb::ValuesSpec spec, std::vector<Type> types, ConnectorState state)
      : spec_(std::move(spec)), types_(std::move(types)) {
    if (!state.empty()) next_ = static_cast<int>(ByteReader(state[0]).ReadVarint());
  }

  SourceBatch Poll(size_t max_rows, Millis) override {
    EncodedRows rows;
    while (next_ < spec_.rows_size() && rows.size() < max_rows) rows.Add(spec_.rows(next_++));
    return {.changes = {DecodeValues(rows, types_), rows.size()}, .finished = next_ == spec_.rows_size()};
  }

  std::vector<SplitStatus> Splits() const override { return {{}}; }

  std::string Snapshot(CheckpointId) override {
    Buffer state;
    state.AppendVarint(next_);
    return std::string(state.view());
  }

 private:
  pb::ValuesSpec spec_;
  std::vector<Type> types_;
  int next_ = 0;
};

// This is also how long a barrier may wait for a reader that cannot be woken. One that has long been quiet sleeps
// longer, since waking is all that it costs.
Millis LongestWait(Millis quiet_for) { return std::clamp(quiet_for / 20, 50ms, 1000ms); }

}  // namespace

pb::NodeMetrics SourceNode::Metrics() const {
  pb::NodeMetrics metrics = RunningNode::Metrics();
  meter_.AddTo(metrics);
  return metrics;
}

void SourceNode::Open() {
  connector_.on_first_bad_record = [this](std::string description) { meter_.NoteBadRecord(std::move(description)); };
  connector_.send_to_coordinator = [this](std::string content) {
    pb::WorkerMessage message = NewEvent();
    message.mutable_task()->set_to_coordinator(std::move(content));
    attempt_.report(std::move(message));
  };
  const std::vector<std::string> state = RestoredUnkeyed();
  for (const pb::NodeSnapshot* snapshot : RestoredSnapshots()) is_drained_ |= snapshot->is_drained();
  std::unique_ptr<SourceReader> reader;
  if (pb::SourceSpec spec; node_.spec().UnpackTo(&spec)) {
    if (const Millis idle_timeout(spec.watermark().idle_timeout_millis()); idle_timeout > 0ms) {
      // Rows that are being gathered must not make their split look idle.
      connector_.buffer_timeout = std::min(connector_.buffer_timeout, idle_timeout / 4);
    }
    connector_.is_rehearsal = attempt_.graph().is_rehearsal();
    connector_.has_watermark = spec.has_watermark();
    reader = OpenSource(FromProto(spec), connector_, state);
    if (spec.has_watermark()) {
      watermarks_.emplace(spec.watermark(), attempt_.settings.Get(setting::kAutoWatermarkInterval), eval_, output_);
      watermark_rule_ = WatermarkRuleOf(spec, connector_.zone);
      watermarks_->Restore(LoadWatermarks(*reader, watermark_rule_, state));
      watermarks_->RestoreJumps(LoadJumps(*reader, watermark_rule_, state));
      JoinAlignmentGroup();
    }
  } else if (pb::ValuesSpec values; node_.spec().UnpackTo(&values)) {
    reader = std::make_unique<ValuesReader>(std::move(values), TypesOf(FromProto(node_.output())), state);
  } else {
    throw Error(Fault::kInternal, "this task manager has no source " + node_.spec().type_url());
  }
  if (attempt_.worker.wrap_source) reader = attempt_.worker.wrap_source(std::move(reader), connector_);
  ReplaceReader(std::move(reader));
}

void SourceNode::JoinAlignmentGroup() {
  AlignmentGroup group = AlignmentGroupOf(attempt_.graph(), attempt_.time_origins, index_);
  if (group.subtasks < 2) return;
  const auto send = [this](const SourceAlignment::Report& report) {
    pb::WorkerMessage message = NewEvent();
    *message.mutable_task()->mutable_alignment() = report;
    attempt_.report(std::move(message));
  };
  alignment_.emplace(std::move(group), connector_.memory_bytes / 2, send, SteadyTime::Now());
}

pb::WorkerMessage SourceNode::NewEvent() const {
  pb::WorkerMessage message;
  message.mutable_task()->set_stage(node_.stage());
  message.mutable_task()->set_subtask(connector_.subtask.index);
  return message;
}

void SourceNode::TakeCue(const pb::Cue& cue) {
  is_cued_ = true;
  reader_->MoveFence(std::vector<std::string>(cue.fence().begin(), cue.fence().end()));
  if (!watermarks_ || has_ended_) return;
  watermarks_->HoldAt(cue.has_watermark() ? Watermark(cue.watermark()) : kFinalWatermark);
  if (cue.reaches_watermark()) watermarks_->ReachHold();
}

void SourceNode::Release(Watermark slowest) {
  const SteadyTime now = SteadyTime::Now();
  if (alignment_->MustWait()) watermarks_->Resume(now);
  alignment_->Release(slowest, now);
}

// The old one is destroyed after the lock is released, since closing a connection takes time.
void SourceNode::ReplaceReader(std::unique_ptr<SourceReader> reader) {
  const std::lock_guard lock(reader_mutex_);
  reader_.swap(reader);
}

void SourceNode::Wake() {
  const std::lock_guard lock(reader_mutex_);
  if (reader_) reader_->Wake();
}

WallTime SourceNode::Tick(WallTime now) {
  if (IsTimeToMeasure(now)) meter_.Publish(*reader_, watermarks_ ? &*watermarks_ : nullptr, IsAhead());
  return WallTime::Never();
}

// A poll that may wait follows one that found nothing, so it counts as idle time.
SourceBatch SourceNode::Poll(Millis max_wait) {
  if (max_wait > 0ms) return reader_->Poll(kBatchRows, max_wait);
  const Working working = Work();
  return reader_->Poll(kBatchRows, 0ms);
}

bool SourceNode::Read(Millis max_wait) {
  if (is_drained_) {
    End();
    return true;
  }
  const SourceBatch batch = Poll(std::min(max_wait, LongestWait(SteadyTime::Now() - last_row_time_)));
  Forward(batch);
  return batch.changes.rows > 0 || batch.bad_records > 0 || batch.finished;
}

void SourceNode::CatchUp(CheckpointId id) {
  if (has_ended_ || is_drained_ || AwaitsCue()) return;
  if (const std::optional<SourceBatch> batch = reader_->RowsBeforeBarrier(id)) Forward(*batch);
}

void SourceNode::Forward(const SourceBatch& batch) {
  progress_.BeginStep();
  if (batch.changes.rows > 0) last_row_time_ = SteadyTime::Now();
  const Working working = Work();
  counters_.bad_records += batch.bad_records;
  meter_.Count(batch);
  if (watermarks_) {
    watermarks_->Forward(batch, *reader_, SteadyTime::Now());
    reader_->KeepInStep(watermarks_->OfSplits());
  } else {
    output_.Emit(batch.changes);
  }
  if (batch.finished) {
    End();
  } else if (alignment_) {
    alignment_->Update(batch, *reader_, watermarks_->splits(), SteadyTime::Now());
    if (alignment_->MustWait()) watermarks_->Pause();
  }
}

void SourceNode::End() {
  has_ended_ = true;
  if (alignment_) alignment_->Leave();
  output_.SetTime(kFinalWatermark, false);
  output_.SendEnd();
}

PendingSnapshot SourceNode::Snapshot(CheckpointId id) {
  pb::NodeSnapshot snapshot = EmptySnapshot();
  snapshot.set_unkeyed(reader_->Snapshot(id));
  if (watermarks_)
    StoreWatermarks(*reader_, watermark_rule_, watermarks_->OfSplits(), *snapshot.mutable_unkeyed(),
                    watermarks_->jumps());
  snapshot.set_input_ended(has_ended_);
  snapshot.set_is_drained(is_drained_);
  return {std::move(snapshot)};
}

}  // namespace millrace
