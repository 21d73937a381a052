// OVER windows, for rows that can be had in order and for rows that cannot.

#include "state/keyed_store.h"
#include "taskmanager/operators/factory.h"
#include "taskmanager/operators/ordered/ordered_operator.h"
#include "taskmanager/operators/over/frames.h"
#include "taskmanager/operators/stored_rows.h"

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
    EncodedRows waiting;
    for (const std::string& key : frames_.KeysWithWaitingRows()) waiting.Add(key);
    for (const Frames::Partition& partition : frames_.Probe(waiting))
      frames_.Advance(partition, RowsToCome::kNone, out);
    frames_.Emit(out);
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

// Any row may change the results of all the others, so each change has its partition computed again.
class RecomputingOver final : public Operator, Output {
 public:
  RecomputingOver(const pb::OverSpec& spec, const OperatorContext& context)
      : context_(context),
        types_(TypesOf(context.output)),
        partition_(FromProto(spec.order().partition())),
        order_(FromProto(spec.order().keys())),
        emits_update_before_(spec.emit_update_before()),
        frames_(spec, context),
        shown_(context.store, context.store.TakeSpec(pb::TABLE_ROWS)) {}

  void Process(Port, const ChangeBatch& batch, Output& out) override {
    EncodedRows keys;
    EncodedRows orders;
    EncodedRows values;
    EncodeKeys(batch.Select(partition_), batch.rows, keys);
    EncodeKeys(batch.Select(order_.columns), batch.rows, orders, order_.orders);
    EncodeValues(batch.columns, batch.rows, values);
    RowEmitter emitter(types_, out);
    for (size_t row = 0; row < batch.rows; ++row) {
      SortedTable::Partition& partition = shown_.Find(keys[row]);
      if (!IsRetraction(batch.kind(row))) {
        const std::string added = std::string(orders[row]) + context_.store.NextSequence();
        shown_.Put(partition, added, values[row]);
        Recompute(keys[row], added, emitter);
      } else if (const auto gone = Find(partition, orders[row], values[row])) {
        emitter.Add(RowKind::kDelete, gone->value);
        shown_.Erase(partition, gone->sort_key);
        Recompute(keys[row], "", emitter);
      }
    }
    emitter.Finish();
  }

 private:
  // A stored row begins with the input's.
  std::optional<SortedTable::Row> Find(SortedTable::Partition& partition, std::string_view order,
                                       std::string_view row) {
    std::optional<SortedTable::Row> found;
    shown_.Scan(partition, order, [&](std::string_view sort_key, std::string_view stored) {
      if (stored.starts_with(row)) found = {std::string(sort_key), std::string(stored)};
      return !found && sort_key.starts_with(order);
    });
    return found;
  }

  void Recompute(std::string_view key, std::string_view added, RowEmitter& emitter) {
    SortedTable::Partition& stored = shown_.Find(key);
    EncodedRows sort_keys;
    EncodedRows before;
    shown_.Scan(stored, "", [&](std::string_view sort_key, std::string_view row) {
      sort_keys.Add(sort_key);
      before.Add(row);
      return true;
    });

    EncodedRows keys;
    keys.Add(key);
    const Frames::Partition partition = frames_.Probe(keys)[0];
    results_.Clear();
    frames_.Prepare({DecodeValues(before, context_.inputs[0]), before.size()});
    for (size_t row = 0; row < before.size(); ++row) frames_.Append(partition, row, *this);
    frames_.Advance(partition, RowsToCome::kNone, *this);
    frames_.Forget(partition, *this);
    frames_.Emit(*this);

    for (size_t row = 0; row < before.size(); ++row) {
      if (results_[row] == before[row]) continue;
      const bool is_new = sort_keys[row] == added;
      if (!is_new && emits_update_before_) emitter.Add(RowKind::kUpdateBefore, before[row]);
      emitter.Add(is_new ? RowKind::kInsert : RowKind::kUpdateAfter, results_[row]);
      shown_.Put(stored, sort_keys[row], results_[row]);
    }
  }

  void Emit(const ChangeBatch& batch) override {
    EncodedRows rows;
    EncodeValues(batch.columns, batch.rows, rows);
    for (size_t row = 0; row < batch.rows; ++row) results_.Add(rows[row]);
  }

  const OperatorContext& context_;
  const std::vector<Type> types_;
  const std::vector<uint32_t> partition_;
  const SortKeys order_;
  const bool emits_update_before_;
  Frames frames_;
  SortedTable shown_;
  EncodedRows results_;
};

}  // namespace

static std::unique_ptr<Operator> MakeOperator(const pb::OverSpec& spec, const OperatorContext& context) {
  if (spec.order().clock() == pb::RowOrder::NONE) return std::make_unique<RecomputingOver>(spec, context);
  return std::make_unique<OrderedOver>(spec, context);
}

const OperatorRegistration<pb::OverSpec> kOverRegistration(MakeOperator);

}  // namespace millrace
