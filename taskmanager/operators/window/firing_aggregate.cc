#include <set>

#include "core/check.h"
#include "taskmanager/operators/stored_rows.h"
#include "taskmanager/operators/timeline.h"
#include "taskmanager/operators/window/window_aggregate.h"

// Windows with early or late firing. Each group is a partition, and each of its windows is a pane, which may be fired
// many times. Firing merges the pane's items, and emits the change from the result that it showed last. With both kinds
// of firing and a lateness of 1 minute, the SUM of a window that ends at 10:00 goes:
//
//   a row of 3, and the early delay passes            +I(3)
//   a row of 4, and the watermark reaches 10:00       -U(3) +U(7)
//   a late row of 1, and the late delay passes        -U(7) +U(8)
//   the watermark reaches 10:01                       the pane is dropped, and so are its later rows
namespace millrace {
namespace {

// Keeps the one row that a pane's merge emits.
class LastRow final : public Output {
 public:
  void Emit(const ChangeBatch& batch) override {
    CHECK(batch.rows == 1 && !row, "a pane has several results");
    EncodedRows encoded;
    EncodeValues(batch.columns, 1, encoded);
    row = encoded[0];
  }

  std::optional<std::string> row;
};

class FiringAggregate final : public WindowAggregate {
 public:
  FiringAggregate(const pb::WindowAggregateSpec& spec, const OperatorContext& context)
      : WindowAggregate(spec, context),
        firing_(spec_.firing()),
        types_(TypesOf(context.output)),
        shown_(context.store, context.store.TakeSpec(pb::TABLE_ROWS)),
        delays_(context.store, context.store.TakeSpec(pb::TABLE_TIMERS)) {}

  WallTime NextWakeUp() const override { return WallTime(delays_.earliest()); }
  void WakeUp(WallTime now, Output& out) override {
    Flush(out);
    RowEmitter emitter(types_, out);
    while (delays_.earliest() <= now.millis()) {
      for (const TimeQueue::Item& timer : delays_.TakeDue(now.millis())) Show(timer.key, emitter);
    }
    emitter.Finish();
  }

 private:
  // A pane is named by its window's end and then its group's key.
  static std::string PaneAt(int64_t end, std::string_view key) { return TimeKey(end).append(key); }
  KeyedPartition PlaceOf(std::string_view pane) const {
    const std::string_view key = pane.substr(sizeof(int64_t));
    return {key, context_.store.key_groups().OfHash(HashBytes(key))};
  }
  int64_t ExpiryOf(int64_t end) const { return clock_.Deadline(end) + firing_.lateness_millis(); }

  void Admit(const EncodedRows& keys, std::vector<int64_t>& ends, std::vector<uint32_t>& admitted) override {
    for (uint32_t row = 0; row < ends.size(); ++row) {
      if (ExpiryOf(ends[row]) <= watermark_) {
        NoteLate(row);
        continue;
      }
      admitted.push_back(row);
      changed_panes_.insert(PaneAt(ends[row], keys[row]));
    }
  }

  void AfterBatch(Output& out) override {
    std::vector<std::string> due_now;
    const int64_t now = context_.clock.Now().millis();
    for (const std::string& pane : std::exchange(changed_panes_, {})) {
      const KeyGroup group = PlaceOf(pane).group;
      const int64_t deadline = clock_.Deadline(TimeOfKey(pane));
      const bool is_late = deadline <= watermark_;
      timers_.Put(group, is_late ? ExpiryOf(TimeOfKey(pane)) : deadline, pane);
      if (!is_late && !firing_.has_early_millis()) continue;
      const int64_t delay = is_late ? firing_.late_millis() : firing_.early_millis();
      if (delay == 0) {
        due_now.push_back(pane);
      } else {
        delays_.Put(group, now - now % delay + delay, pane);  // The rows of one period share a timer.
      }
    }
    if (due_now.empty()) return;
    Flush(out);
    RowEmitter emitter(types_, out);
    for (const std::string& pane : due_now) Show(pane, emitter);
    emitter.Finish();
  }

  void Stored(const Part&, int64_t, std::string_view) override {}

  void Fire(std::span<const TimeQueue::Item> timers, Watermark watermark, Output& out) override {
    Flush(out);
    RowEmitter emitter(types_, out);
    for (const TimeQueue::Item& timer : timers) {
      Show(timer.key, emitter);
      const int64_t end = TimeOfKey(timer.key);
      const KeyedPartition place = PlaceOf(timer.key);
      if (ExpiryOf(end) > watermark) {
        timers_.Put(place.group, ExpiryOf(end), timer.key);
      } else {
        Discard(place, {end, end});
        shown_.Erase(shown_.Find(place.partition), TimeKey(end));
      }
    }
    emitter.Finish();
  }

  // Requires that the buffer has been stored. A pane that has been dropped has neither items nor a shown row.
  void Show(std::string_view pane, RowEmitter& emitter) {
    context_.store.YieldIfDue();
    const int64_t end = TimeOfKey(pane);
    const KeyedPartition place = PlaceOf(pane);
    LastRow result;
    EmitAndKeep(place, {end - spec_.window().size(), end}, {end, end}, result);

    SortedTable::Partition& shown = shown_.Find(place.partition);
    const std::optional<std::string_view> before = shown_.Get(shown, TimeKey(end));
    if (before == result.row) return;
    if (!result.row) {
      emitter.Add(RowKind::kDelete, *before);
      shown_.Erase(shown, TimeKey(end));
      return;
    }
    if (before && firing_.emit_update_before()) emitter.Add(RowKind::kUpdateBefore, *before);
    emitter.Add(before ? RowKind::kUpdateAfter : RowKind::kInsert, *result.row);
    shown_.Put(shown, TimeKey(end), *result.row);
  }

  const pb::WindowFiring& firing_;
  const std::vector<Type> types_;
  SortedTable shown_;                    // For each group, the last result of each of its windows.
  TimeQueue delays_;                     // Panes that wait for the wall clock.
  std::set<std::string> changed_panes_;  // By the batch that is being processed.
};

}  // namespace

std::unique_ptr<Operator> MakeFiringAggregate(const pb::WindowAggregateSpec& spec, const OperatorContext& context) {
  return std::make_unique<FiringAggregate>(spec, context);
}

}  // namespace millrace
