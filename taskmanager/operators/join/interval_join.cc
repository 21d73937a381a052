#include <array>

#include "core/time/datetime.h"
#include "functions/evaluator.h"
#include "proto/convert.h"
#include "proto/operators/join.pb.h"
#include "proto/operators/window.pb.h"
#include "state/keyed_store.h"
#include "state/tables/time_queue.h"
#include "taskmanager/operators/event_time.h"
#include "taskmanager/operators/factory.h"
#include "taskmanager/operators/join/row_pairs.h"
#include "taskmanager/operators/timeline.h"
#include "taskmanager/operators/window/window_clock.h"

// Interval and window joins. Pairs are emitted as soon as both rows are there. A row is kept, by its key and time,
// until no partner can come any more, and is then padded if it has had none.
namespace millrace {
namespace {

using Spec = pb::IntervalJoinSpec;

// The first byte of a stored row.
constexpr char kUnmatched = 0;
constexpr char kMatched = 1;

struct Side {
  Side(Port port, const Spec::Side& spec, const OperatorContext& context)
      : keys(FromProto(spec.keys())),
        time(spec.time()),
        nulls(EncodeNulls(context.inputs[port])),
        rows(context.store,
             context.store.TakeSpec(port == 0 ? pb::TABLE_LEFT_ROWS : pb::TABLE_RIGHT_ROWS, MigrateValues(1))),
        timers(context.store, context.store.TakeSpec(port == 0 ? pb::TABLE_TIMERS : pb::TABLE_RIGHT_TIMERS)) {}

  std::vector<uint32_t> keys;
  uint32_t time;
  std::string nulls;
  SortedTable rows;
  TimeQueue timers;
  bool is_preserved = false;  // The output depends on whether a row has any partner.
  int64_t lower = 0;          // A partner's time minus the row's.
  int64_t upper = 0;
};

class IntervalJoin final : public Operator {
 public:
  IntervalJoin(const Spec& spec, const OperatorContext& context)
      : spec_(spec),
        kind_(static_cast<pb::JoinSpec::Kind>(spec.kind())),
        context_(context),
        clock_(spec.window().local(), context.eval.zone),
        output_types_(TypesOf(context.output)),
        sides_{Side(0, spec.left(), context), Side(1, spec.right(), context)},
        pairs_(context, spec.has_condition() ? FromProto(spec.condition()) : nullptr),
        now_(ByEventTime() ? context.eval.watermark.millis() : 0) {
    sides_[0].is_preserved = kind_ != pb::JoinSpec::INNER && kind_ != pb::JoinSpec::RIGHT;
    sides_[1].is_preserved = kind_ == pb::JoinSpec::RIGHT || kind_ == pb::JoinSpec::FULL;
    sides_[0].lower = spec.lower();
    sides_[0].upper = spec.upper();
    sides_[1].lower = -spec.upper();
    sides_[1].upper = -spec.lower();
  }

  void Process(Port port, const ChangeBatch& batch, Output& out) override {
    Side& own = sides_[port];
    if (ByEventTime()) {
      ReadEventTimes(*batch.columns[own.time], times_);
    } else {
      now_ = std::max(now_, context_.clock.Now().millis());
      times_.assign(batch.rows, now_);
    }
    EncodeKeys(batch.Select(own.keys), batch.rows, keys_);
    EncodeValues(batch.columns, batch.rows, values_);
    matched_.assign(batch.rows, false);
    context_.counters.join_probes += batch.rows;
    RowEmitter alone(output_types_, out);
    const auto key_at = [&](size_t row) { return keys_[row]; };
    for (uint32_t row = 0; row < batch.rows; ++row) {
      sides_[1 - port].rows.Prefetch(row, batch.rows, key_at);
      if (CanMatch(own, batch, row) && !IsDropped(own, row)) FindPartners(port, row, alone, out);
    }
    TestCandidates(port, alone, out);
    for (uint32_t row = 0; row < batch.rows; ++row) {
      own.rows.Prefetch(row, batch.rows, key_at);
      if (IsDropped(own, row)) {
        context_.DropLate(port, batch, row);
      } else {
        Settle(port, batch, row, alone);
      }
    }
    alone.Finish();
  }

  // The watermark is held back, so that the times of both sides are still attributes.
  Watermark AdvanceTime(Watermark watermark, Output& out) override {
    if (ByEventTime() || watermark == kFinalWatermark) Expire(watermark.millis(), out);
    if (spec_.has_window() || watermark == kFinalWatermark) return watermark;
    return Watermark(watermark.millis() - std::max<int64_t>({sides_[0].upper, sides_[1].upper, 0}) - 1);
  }

  WallTime NextWakeUp() const override {
    if (ByEventTime()) return WallTime::Never();
    return WallTime(std::max<int64_t>(0, std::min(sides_[0].timers.earliest(), sides_[1].timers.earliest())));
  }
  void WakeUp(WallTime now, Output& out) override { Expire(std::max(now_, now.millis()), out); }

 private:
  struct Candidate {
    uint32_t row;
    std::string sort_key;  // Only if it is to be marked as matched.
  };

  bool ByEventTime() const { return spec_.left().has_time(); }
  bool IsSemi() const { return kind_ == pb::JoinSpec::SEMI; }
  bool EmitsPairs() const { return !IsSemi() && kind_ != pb::JoinSpec::ANTI; }

  // The watermark at which a row can have no more partners.
  int64_t ExpiryOf(const Side& side, int64_t time) const {
    return spec_.has_window() ? clock_.Deadline(time) : time + side.upper + 1;
  }
  bool IsDropped(const Side& side, uint32_t row) const {
    return spec_.has_window() && ExpiryOf(side, times_[row]) <= now_;
  }

  bool CanMatch(const Side& side, const ChangeBatch& batch, size_t row) const {
    for (size_t i = 0; i < side.keys.size(); ++i) {
      if (!spec_.null_matches_null(static_cast<int>(i)) && batch.columns[side.keys[i]]->IsNull(row)) return false;
    }
    return side.lower <= side.upper;
  }

  void FindPartners(Port port, uint32_t row, RowEmitter& alone, Output& out) {
    Side& other = sides_[1 - port];
    const int64_t last = times_[row] + sides_[port].upper;
    for (std::string from = TimeKey(times_[row] + sides_[port].lower); !from.empty();) {
      SortedTable::Partition* partition = other.rows.FindUnlessEmpty(keys_[row]);
      if (partition == nullptr) return;
      other.rows.Scan(*partition, std::exchange(from, {}), [&](auto sort_key, auto stored) {
        if (TimeOfKey(sort_key) > last) return false;
        if (pairs_.IsFull()) {
          from = sort_key;
          return false;
        }
        if (port == 0) {
          pairs_.Add(values_[row], stored.substr(1));
        } else {
          pairs_.Add(stored.substr(1), values_[row]);
        }
        candidates_.push_back({row, std::string(other.is_preserved && stored[0] == kUnmatched ? sort_key : "")});
        // The left row of a semi or anti join needs one partner only.
        return EmitsPairs() || port == 1 || spec_.has_condition();
      });
      if (!pairs_.IsFull()) continue;
      TestCandidates(port, alone, out);
      // One row may mark any number of stored ones as matched.
      context_.store.YieldIfDue();
    }
  }

  void TestCandidates(Port port, RowEmitter& alone, Output& out) {
    const RowPairs::Tested tested = pairs_.Test();
    context_.counters.CountJoinPairs(tested.all.rows, tested.passed.size());
    Side& other = sides_[1 - port];
    for (const uint32_t index : tested.passed) {
      const auto& [row, sort_key] = candidates_[index];
      matched_[row] = true;
      if (sort_key.empty()) continue;
      SortedTable::Partition& partition = other.rows.Find(keys_[row]);
      const std::optional<std::string_view> stored = other.rows.Get(partition, sort_key);
      if (!stored || stored->front() == kMatched) continue;
      scratch_.assign(1, kMatched).append(stored->substr(1));
      if (EmitsPairs()) {
        other.rows.Put(partition, sort_key, scratch_);
      } else {
        other.rows.Erase(partition, sort_key);  // It is decided, and later right rows need not meet it.
      }
      if (IsSemi()) alone.Add(RowKind::kInsert, std::string_view(scratch_).substr(1));
    }
    if (EmitsPairs()) out.Emit(tested.passed.size() == tested.all.rows ? tested.all : tested.all.Gather(tested.passed));
    candidates_.clear();
  }

  void Settle(Port port, const ChangeBatch& batch, uint32_t row, RowEmitter& alone) {
    Side& own = sides_[port];
    const bool can_match = CanMatch(own, batch, row);
    // The left row of a semi or anti join is decided by its first partner.
    if (matched_[row] && own.is_preserved && !EmitsPairs()) {
      if (IsSemi()) alone.Add(RowKind::kInsert, values_[row]);
      return;
    }
    int64_t expiry = ExpiryOf(own, times_[row]);
    if (!can_match || expiry <= now_) {
      if (can_match && !matched_[row] && ByEventTime() && times_[row] < now_) context_.DropLate(port, batch, row);
      if (!matched_[row]) Pad(port, values_[row], alone);
      return;
    }
    scratch_.assign(1, matched_[row] ? kMatched : kUnmatched).append(values_[row]);
    own.rows.Put(own.rows.Find(keys_[row]), NextKeyAt(times_[row], context_.store).view(), scratch_);
    if (!own.is_preserved && !spec_.has_window()) {
      // Nothing waits for these rows to go, so neighbours share a timer.
      const int64_t grain = std::max<int64_t>((own.upper - own.lower) / 2, 1000);
      expiry += FloorMod(-expiry, grain);
    }
    own.timers.Put(context_.store.key_groups().OfHash(HashBytes(keys_[row])), expiry, keys_[row]);
  }

  void Pad(Port port, std::string_view row, RowEmitter& alone) {
    if (!sides_[port].is_preserved || IsSemi()) return;
    const std::string_view nulls = EmitsPairs() ? std::string_view(sides_[1 - port].nulls) : "";
    alone.Add(RowKind::kInsert, scratch_.assign(port == 0 ? row : nulls).append(port == 0 ? nulls : row));
  }

  void Expire(int64_t now, Output& out) {
    now_ = now;
    RowEmitter alone(output_types_, out);
    for (const Port port : {0, 1}) {
      for (TimeQueue::DueItems due; !(due = sides_[port].timers.TakeDue(now)).empty();) {
        const std::span<const TimeQueue::Item> timers = due;
        for (size_t i = 0; i < timers.size(); ++i) {
          sides_[port].rows.Prefetch(i, timers.size(), [&](size_t step) { return timers[step].key; });
          ExpireKey(port, timers[i], alone);
        }
      }
    }
    alone.Finish();
  }

  void ExpireKey(Port port, const TimeQueue::Item& timer, RowEmitter& alone) {
    Side& side = sides_[port];
    std::string from;
    do {
      context_.store.YieldIfDue();
      SortedTable::Partition& partition = side.rows.Find(timer.key);
      expired_.Clear();
      side.rows.Scan(partition, from, [&](std::string_view sort_key, std::string_view stored) {
        if (ExpiryOf(side, TimeOfKey(sort_key)) > timer.time) return false;
        if (stored[0] == kUnmatched) Pad(port, stored.substr(1), alone);
        expired_.Add(sort_key);
        return expired_.size() < kBatchRows;
      });
      for (size_t i = 0; i < expired_.size(); ++i) side.rows.Erase(partition, expired_[i]);
      if (expired_.size() == kBatchRows) from = expired_[kBatchRows - 1];
    } while (expired_.size() == kBatchRows);
  }

  const Spec spec_;
  const pb::JoinSpec::Kind kind_;
  const OperatorContext& context_;
  const WindowClock clock_;
  const std::vector<Type> output_types_;
  std::array<Side, 2> sides_;
  RowPairs pairs_;
  int64_t now_;  // The watermark, or the wall clock.

  std::vector<int64_t> times_;
  EncodedRows keys_;
  EncodedRows values_;
  std::vector<bool> matched_;
  std::vector<Candidate> candidates_;
  EncodedRows expired_;
  std::string scratch_;
};

}  // namespace

static std::unique_ptr<Operator> MakeOperator(const Spec& spec, const OperatorContext& context) {
  return std::make_unique<IntervalJoin>(spec, context);
}

const OperatorRegistration<Spec> kIntervalJoinRegistration(MakeOperator);

}  // namespace millrace
