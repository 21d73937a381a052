#include "taskmanager/task/operator_node.h"

#include <fmt/format.h>

#include "core/check.h"
#include "core/data/batch_checks.h"
#include "core/data/batch_size.h"
#include "core/log.h"
#include "core/time/datetime.h"
#include "proto/convert.h"
#include "taskmanager/operators/factory.h"

namespace millrace {

size_t OperatorNode::AddChannels(const pb::Input& input, size_t count) {
  const pb::Node& producer = attempt_.graph().nodes(static_cast<int>(input.node()));
  watermarks_.AddChannels(count, attempt_.time_origins[input.node()], count == attempt_.ParallelismOf(producer));
  ports_.insert(ports_.end(), count, input.port());
  return ports_.size() - count;
}

pb::NodeMetrics OperatorNode::Metrics() const {
  pb::NodeMetrics metrics = RunningNode::Metrics();
  meter_.AddTo(metrics);
  return metrics;
}

void OperatorNode::Open() {
  RestoreStore();
  std::vector<std::vector<Field>> columns = InputColumnsOf(attempt_.graph(), node_);
  std::vector<std::vector<Type>> inputs;
  std::ranges::transform(columns, std::back_inserter(inputs), TypesOf);
  context_ = std::make_unique<OperatorContext>(OperatorContext{.inputs = std::move(inputs),
                                                               .input_columns = std::move(columns),
                                                               .output = FromProto(node_.output()),
                                                               .store = *store_,
                                                               .eval = eval_,
                                                               .clock = store_->clock(),
                                                               .counters = counters_,
                                                               .connector = connector_,
                                                               .restored = RestoredUnkeyed(),
                                                               .send_results = attempt_.send_results});
  late_topics_.emplace(attempt_.graph(), node_, connector_);
  context_->on_late_row = std::bind_front(&LateRowTopics::Add, &*late_topics_);
  operator_ = MakeOperator(node_, *context_);
  store_->FinishDeclaring();
}

void OperatorNode::RestoreStore() {
  const Subtask subtask = connector_.subtask;
  store_ = std::make_unique<KeyedStore>(fmt::format("{}/{}-{}", attempt_.state_directory, index_, subtask.index),
                                        attempt_.key_groups, subtask, attempt_.budget, node_.state().tables());
  store_->WatchProgress([this] {
    counters_.cached_state_bytes.Set(store_->cached_bytes());
    progress_.NotePiece();
  });
  const std::vector<const pb::NodeSnapshot*> snapshots = RestoredSnapshots();
  std::vector<const pb::KeyedSnapshot*> keyed;
  std::optional<Watermark> watermark;
  ended_before_restore_ = !snapshots.empty();
  for (const pb::NodeSnapshot* snapshot : snapshots) {
    if (snapshot->has_keyed()) keyed.push_back(&snapshot->keyed());
    if (snapshot->has_watermark())
      watermark = std::min(watermark.value_or(kFinalWatermark), Watermark(snapshot->watermark()));
    ended_before_restore_ &= snapshot->input_ended();
  }
  eval_.watermark = watermark.value_or(kNoWatermark);
  store_->Restore(keyed, attempt_.checkpoint_files);
}

void OperatorNode::Close() {
  operator_.reset();
  store_.reset();
  late_topics_.reset();
}

void OperatorNode::Idle() {
  operator_->Idle();
  late_topics_->Idle();
}

void OperatorNode::Accept(size_t input, const Element& element) {
  const Working working = Work();
  switch (element.kind) {
    case Element::Kind::kBatch:
      CHECK(!has_ended(), "a batch has come after the end of input");
      if (kDebugChecks) CheckBatch(element.batch, context_->inputs[ports_[input]]);
      meter_.Count(ports_[input], element.batch);
      Process(ports_[input], element.batch);
      break;
    case Element::Kind::kWatermark:
      watermarks_.Advance(input, element.watermark);
      MergeTime();
      break;
    case Element::Kind::kIdle:
      watermarks_.SetIdle(input);
      MergeTime();
      break;
    case Element::Kind::kEnd:
      EndInput();
      break;
    case Element::Kind::kBarrier:
      break;
  }
}

// Narrow rows may have wide state, so a batch is cut to as many rows as the store can load the entries of.
void OperatorNode::Process(Port port, const ChangeBatch& batch) {
  for (size_t begin = 0; begin < batch.rows;) {
    const size_t end = EndOfPieceByRows(batch, begin, store_->KeysPerProbe());
    if (end - begin == batch.rows) {
      ProcessPiece(port, batch);
    } else {
      ProcessPiece(port, batch.Slice(begin, end));
    }
    begin = end;
  }
}

void OperatorNode::ProcessPiece(Port port, const ChangeBatch& piece) {
  operator_->Process(port, piece, output_);
  late_topics_->Send();
  if (!has_late_rows_ && counters_.late_rows.get() > 0) LogFirstLateRow();
  // An operator before this one may emit any number of batches before the task's next tick.
  if (store_->IsOverBudget()) Tick(WallTime::Now());
}

void OperatorNode::LogFirstLateRow() {
  has_late_rows_ = true;
  Buffer watermark;
  FormatTimestamp(Timestamp::FromMillis(eval_.watermark.millis()), 3, watermark);
  log::Warning("{}: a row came too late, behind the watermark {}; a longer delay in WATERMARK would wait for such rows",
               node_.label(), watermark.view());
}

void OperatorNode::MergeTime() {
  // A restored watermark is passed on once the inputs have caught up with it.
  const Watermark merged = watermarks_.Merged();
  if (merged > reached_ && merged >= eval_.watermark) {
    reached_ = merged;
    eval_.watermark = merged;
    counters_.input_watermark.Set(merged);
    passed_on_ = operator_->AdvanceTime(merged, output_);
  }
  // The final watermark is EndInput's to send, or the rows that the operator emits at the end would all be late.
  if (passed_on_ != kFinalWatermark) output_.SetTime(passed_on_, watermarks_.IsIdle());
}

void OperatorNode::EndInput() {
  if (++ended_inputs_ < ports_.size()) return;
  operator_->Flush(output_);
  if (!ended_before_restore_) operator_->EndOfInput(output_);
  output_.SetTime(kFinalWatermark, false);
  output_.SendEnd();
}

WallTime OperatorNode::Tick(WallTime now) {
  if (store_->Tick(now)) {
    operator_->Flush(output_);
    store_->Shrink();
  }
  counters_.cached_state_bytes.Set(store_->cached_bytes());
  if (IsTimeToMeasure(now)) {
    meter_.WantSamples();
    counters_.disk_state_bytes.Set(store_->disk_bytes());
  }
  if (has_ended()) return WallTime::Never();
  if (operator_->NextWakeUp() <= now) {
    operator_->WakeUp(now, output_);
    output_.SetTime(operator_->OwnWatermark(), watermarks_.IsIdle());
  }
  return operator_->NextWakeUp();
}

PendingSnapshot OperatorNode::Snapshot(CheckpointId id) {
  late_topics_->Flush(id);
  pb::NodeSnapshot snapshot = EmptySnapshot();
  if (auto unkeyed = operator_->Snapshot(id)) snapshot.set_unkeyed(*std::move(unkeyed));
  snapshot.set_watermark(eval_.watermark.millis());
  snapshot.set_input_ended(has_ended() || ended_before_restore_);
  if (!attempt_.StoresCheckpoints() || !store_->has_tables()) return {std::move(snapshot)};
  return {std::move(snapshot), store_->Snapshot(attempt_.checkpoint_files.At(id))};
}

}  // namespace millrace
