// OVER windows, for rows that can be had in order.

#include "state/external_sorter.h"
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
  // Any number of partitions may have a row of one time. Those from earlier batches are closed before the first row of
  // a later time.
  void Consume(const ChangeBatch& batch, Output& out) override {
    if (!tied_keys_) return AddRows(batch, out);
    size_t ties = 0;
    while (ties < batch.rows && TimeOf(batch, ties) == tied_time_) ++ties;
    if (ties == batch.rows) return AddRows(batch, out);
    if (ties > 0) AddRows(batch.Slice(0, ties), out);
    CloseTies(out);
    AddRows(batch.Slice(ties, batch.rows), out);
  }

  void AddRows(const ChangeBatch& batch, Output& out) {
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
        if (!Admit(partition, time, open)) {
          context_.DropLate(0, batch, row);
          continue;
        }
      }
      frames_.Append(partition, row, out);
    }
    KeepOpen(open);
    frames_.Emit(out);
  }

  void KeepOpen(std::span<const Frames::Partition> open) {
    constexpr size_t kMostKeysToProbeAgain = 16;
    if (!tied_keys_ && open.size() > kMostKeysToProbeAgain) {
      tied_keys_.emplace(context_.store);
      tied_time_ = open[0].state().last_time;
    }
    for (const Frames::Partition& partition : open) {
      if (tied_keys_) {
        tied_keys_->Add(partition.entry->key(), {});
      } else {
        open_keys_.Add(partition.entry->key());
      }
    }
  }

  void CloseTies(Output& out) {
    if (!tied_keys_) return;
    ForEachPiece(*tied_keys_, out, [&](std::vector<Frames::Partition>& open) { Close(open, out); });
    tied_keys_.reset();
  }

  // Takes the partitions with these keys, as many at a time as memory holds. It may evict.
  void ForEachPiece(ExternalSorter& keys, Output& out, absl::FunctionRef<void(std::vector<Frames::Partition>&)> take) {
    EncodedRows piece;
    size_t most_keys = std::min(context_.store.KeysPerProbe(), kBatchRows);
    const auto take_piece = [&] {
      std::vector<Frames::Partition> partitions = frames_.Probe(piece);
      take(partitions);
      frames_.Emit(out);
      piece.Clear();
      context_.store.Yield();
      most_keys = std::min(context_.store.KeysPerProbe(), kBatchRows);
    };
    keys.Drain([&](std::string_view key, std::string_view) {
      piece.Add(key);
      if (piece.size() == most_keys) take_piece();
    });
    take_piece();
  }

  bool Admit(Frames::Partition partition, int64_t time, std::vector<Frames::Partition>& open) {
    FrameState& state = partition.state();
    if (time <= state.closed_time) return false;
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
    CloseTies(out);
    std::vector<Frames::Partition> open = frames_.Probe(std::exchange(open_keys_, {}));
    Close(open, out);
    frames_.Emit(out);
    if (timers_ && watermark != kFinalWatermark) ForgetQuiet(watermark.millis(), out);
  }

  void Finish(Output& out) override {
    Settle(kFinalWatermark, out);
    ExternalSorter waiting(context_.store);
    frames_.ListWaiting(waiting);
    ForEachPiece(waiting, out, [&](const std::vector<Frames::Partition>& partitions) {
      for (const Frames::Partition& partition : partitions) frames_.Advance(partition, RowsToCome::kNone, out);
    });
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
  // The open partitions are in one of these two, by their number. Both are empty whenever a snapshot can be taken.
  EncodedRows open_keys_;
  std::optional<ExternalSorter> tied_keys_;
  int64_t tied_time_ = 0;
};

}  // namespace

static std::unique_ptr<Operator> MakeOperator(const pb::OverSpec& spec, const OperatorContext& context) {
  if (spec.order().clock() == pb::RowOrder::NONE) return MakeUnorderedOver(spec, context);
  return std::make_unique<OrderedOver>(spec, context);
}

const OperatorRegistration<pb::OverSpec> kOverRegistration(MakeOperator);

}  // namespace millrace
