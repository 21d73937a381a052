// OVER windows, for rows that can be had in order.

#include "state/keyed_store.h"
#include "taskmanager/operators/factory.h"
#include "taskmanager/operators/ordered/ordered_operator.h"
#include "taskmanager/operators/over/frames.h"
#include "taskmanager/operators/over/unordered_over.h"

namespace millrace {
namespace {

using RowsToCome = Frames::RowsToCome;

class OrderedOver final : public OrderedOperator {
 public:
  OrderedOver(const pb::OverSpec& spec, const OperatorContext& context)
      : OrderedOperator(spec.order(), context), retention_(spec.range_millis() / 2 * 3 + 2), frames_(spec, context) {
    if (spec.range_millis() > 0) timers_.emplace(context.store, context.store.TakeSpec(pb::TABLE_TIMERS));
  }

  WallTime NextWakeUp() const override {
    return timers_ && clock_ == pb::RowOrder::ARRIVAL ? WallTime(timers_->earliest()) : WallTime::Never();
  }
  void WakeUp(WallTime now, Output& out) override { ForgetQuiet(now.millis(), out); }

 private:
  void Consume(const ChangeBatch& batch, Output& out) override {
    EncodedRows keys;
    EncodeKeys(batch.Select(partition_), batch.rows, keys);
    frames_.Prepare(batch);
    std::vector<Frames::Partition> open = frames_.Probe(std::exchange(open_keys_, {}));
    const std::vector<Frames::Partition> partitions = frames_.Probe(keys);
    for (size_t row = 0; row < batch.rows; ++row) {
      const Frames::Partition partition = partitions[row];
      if (clock_ == pb::RowOrder::AT_END) {
        if (!open.empty() && open[0].entry != partition.entry) Close(open, out);
        if (open.empty()) open.push_back(partition);
      } else if (clock_ == pb::RowOrder::EVENT_TIME || timers_) {
        const int64_t time = TimeOf(batch, row);
        if (!open.empty() && open[0].state().last_time != time) Close(open, out);
        if (!Admit(partition, time, open)) continue;
      }
      frames_.Append(partition, row, out);
    }
    for (const Frames::Partition& partition : open) open_keys_.Add(partition.entry->key());
    frames_.Emit(out);
  }

  bool Admit(Frames::Partition partition, int64_t time, std::vector<Frames::Partition>& open) {
    FrameState& state = partition.state();
    if (time <= state.closed_time) {
      ++context_.counters.late_rows;
      return false;
    }
    if (std::exchange(state.last_time, time) != time && clock_ == pb::RowOrder::EVENT_TIME) open.push_back(partition);
    if (timers_ && !std::exchange(state.has_timer, true)) SetTimer(partition);
    return true;
  }

  // The rows that have come since last time were the last of their partitions, or the last of their time.
  void Close(std::vector<Frames::Partition>& open, Output& out) {
    for (const Frames::Partition& partition : open) {
      FrameState& state = partition.state();
      state.closed_time = state.last_time;
      if (clock_ == pb::RowOrder::AT_END) {
        frames_.Advance(partition, RowsToCome::kNone, out);
        frames_.Forget(partition, out);
      } else if (state.emitted < state.rows.end() || partition.entry->mark != kNoRow) {
        frames_.Advance(partition, RowsToCome::kNoMorePeers, out);
      }
    }
    open.clear();
  }

  void Settle(Watermark watermark, Output& out) override {
    std::vector<Frames::Partition> open = frames_.Probe(std::exchange(open_keys_, {}));
    Close(open, out);
    frames_.Emit(out);
    if (timers_ && watermark != kFinalWatermark) ForgetQuiet(watermark.millis(), out);
  }

  void Finish(Output& out) override {
    Settle(kFinalWatermark, out);
    ExternalSorter waiting(context_.store);
    frames_.ListWaiting(waiting);
    EncodedRows keys;
    size_t most_keys = std::min(context_.store.KeysPerProbe(), kBatchRows);
    const auto finish_keys = [&] {
      for (const Frames::Partition& partition : frames_.Probe(keys)) frames_.Advance(partition, RowsToCome::kNone, out);
      frames_.Emit(out);
      keys.Clear();
      context_.store.Yield();
      most_keys = std::min(context_.store.KeysPerProbe(), kBatchRows);
    };
    waiting.Drain([&](std::string_view key, std::string_view) {
      keys.Add(key);
      if (keys.size() == most_keys) finish_keys();
    });
    finish_keys();
  }

  void SetTimer(Frames::Partition partition) {
    timers_->Put(partition.entry->group(), partition.state().last_time + retention_, partition.entry->key());
  }

  void ForgetQuiet(int64_t now, Output& out) {
    for (auto due = timers_->TakeDue(now); !due.empty(); due = timers_->TakeDue(now)) {
      for (const Frames::Partition& partition : frames_.Probe(KeysOf(due))) {
        if (partition.state().last_time + retention_ <= now) {
          frames_.Forget(partition, out);
        } else {
          SetTimer(partition);
        }
      }
      frames_.Emit(out);
    }
  }

  const int64_t retention_;  // As in Flink, half as long again as the frame.
  Frames frames_;
  std::optional<TimeQueue> timers_;
  EncodedRows open_keys_;  // Empty whenever a snapshot can be taken.
};

}  // namespace

static std::unique_ptr<Operator> MakeOperator(const pb::OverSpec& spec, const OperatorContext& context) {
  if (spec.order().clock() == pb::RowOrder::NONE) return MakeUnorderedOver(spec, context);
  return std::make_unique<OrderedOver>(spec, context);
}

const OperatorRegistration<pb::OverSpec> kOverRegistration(MakeOperator);

}  // namespace millrace
