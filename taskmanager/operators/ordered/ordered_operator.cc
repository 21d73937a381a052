#include "taskmanager/operators/ordered/ordered_operator.h"

#include "functions/evaluator.h"
#include "state/keyed_store.h"
#include "taskmanager/operators/event_time.h"
#include "taskmanager/operators/factory.h"
#include "taskmanager/operators/stored_rows.h"
#include "taskmanager/operators/window/window_clock.h"

namespace millrace {
namespace {

// A row behind the watermark still has its place in the order, unless a later row has been emitted.
class TimeSort final : public OrderedOperator {
 public:
  TimeSort(const pb::TimeSortSpec& spec, const OperatorContext& context)
      : OrderedOperator(spec.order(), context), last_emitted_(context.eval.watermark) {
    for (const std::string& state : context.restored) last_emitted_ = ByteReader(state).ReadFixed<Watermark>();
  }

  std::optional<std::string> Snapshot(CheckpointId) override {
    if (clock_ != pb::RowOrder::EVENT_TIME) return std::nullopt;
    Buffer state;
    state.AppendFixed(last_emitted_);
    return std::string(state.view());
  }

 private:
  void Consume(const ChangeBatch& batch, Output& out) override {
    if (clock_ == pb::RowOrder::EVENT_TIME) last_emitted_ = Watermark(TimeOf(batch, batch.rows - 1));
    out.Emit(batch);
  }

  Watermark LateUntil() const override { return last_emitted_; }

  Watermark last_emitted_;
};

}  // namespace

OrderedOperator::OrderedOperator(const pb::RowOrder& order, const OperatorContext& context)
    : clock_(order.clock()),
      partition_(FromProto(order.partition())),
      order_(FromProto(order.keys())),
      context_(context),
      keeps_late_rows_(order.keeps_late_rows()) {
  if (clock_ == pb::RowOrder::ARRIVAL) return;
  waiting_.emplace(context.store, context.store.TakeSpec(pb::TABLE_WAITING_ROWS, MigrateValues()));
}

void OrderedOperator::Process(Port, const ChangeBatch& batch, Output& out) {
  if (!waiting_) return Consume(batch, out);
  const bool by_time = clock_ == pb::RowOrder::EVENT_TIME;
  EncodedRows partitions;
  EncodedRows keys;
  EncodedRows values;
  EncodeKeys(batch.Select(partition_), batch.rows, partitions);
  EncodeKeys(batch.Select(std::span(order_.columns).subspan(by_time)), batch.rows, keys,
             std::span(order_.orders).subspan(by_time));
  EncodeValues(batch.columns, batch.rows, values);

  std::vector<int64_t> times;
  if (by_time) ReadEventTimes(*batch.columns[order_.columns[0]], times);

  std::string key;
  for (size_t row = 0; row < batch.rows; ++row) {
    const KeyGroup group = context_.store.key_groups().OfHash(HashBytes(partitions[row]));
    // In batch mode the groups fall due one after another, and a partition's rows lie together.
    const int64_t time = by_time ? times[row] : group;
    if (by_time && time <= LateUntil() && !keeps_late_rows_) {
      context_.DropLate(0, batch, row);
      continue;
    }
    key.assign(by_time ? "" : partitions[row]).append(keys[row]).append(context_.store.NextSequence());
    waiting_->Put(group, time, key, values[row]);
  }
}

Watermark OrderedOperator::LateUntil() const { return context_.eval.watermark; }

Watermark OrderedOperator::AdvanceTime(Watermark watermark, Output& out) {
  if (clock_ == pb::RowOrder::EVENT_TIME) {
    Release(watermark.millis(), out);
    Settle(watermark, out);
  }
  return watermark;
}

void OrderedOperator::EndOfInput(Output& out) {
  const KeyGroupRange range = context_.store.range();
  for (uint32_t group = range.begin; clock_ == pb::RowOrder::AT_END && group < range.end; ++group) Release(group, out);
  AdvanceTime(kFinalWatermark, out);
  Finish(out);
}

void OrderedOperator::Release(int64_t until, Output& out) {
  for (auto due = waiting_->TakeDue(until); !due.empty(); due = waiting_->TakeDue(until)) {
    EncodedRows rows;
    for (const TimeQueue::Item& item : due) rows.Add(item.value);
    Consume({DecodeValues(rows, context_.inputs[0]), rows.size()}, out);
  }
}

int64_t OrderedOperator::TimeOf(const ChangeBatch& batch, size_t row) const {
  return MillisAt(*batch.columns[order_.columns[0]], row);
}

EncodedRows KeysOf(std::span<const TimeQueue::Item> timers) {
  EncodedRows keys;
  for (const TimeQueue::Item& timer : timers) keys.Add(timer.key);
  return keys;
}

static std::unique_ptr<Operator> MakeOperator(const pb::TimeSortSpec& spec, const OperatorContext& context) {
  return std::make_unique<TimeSort>(spec, context);
}

const OperatorRegistration<pb::TimeSortSpec> kOrderedOperatorRegistration(MakeOperator);

}  // namespace millrace
