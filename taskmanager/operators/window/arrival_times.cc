#include "core/time/datetime.h"
#include "functions/evaluator.h"
#include "proto/operators/window.pb.h"
#include "state/tables/time_queue.h"
#include "taskmanager/operators/factory.h"
#include "taskmanager/operators/timeline.h"
#include "taskmanager/operators/window/processing_time.h"
#include "taskmanager/operators/window/window_clock.h"

// Windows of processing time over input that retracts. A retraction must reach the windows of its row, and not those
// that are open when it comes. So each row is remembered with its time of arrival, until its last window closes. With
// windows of a minute:
//
//   at 10:00:10  +I(a)         gives  +I(a, 10:00:10)
//   at 10:00:40  -U(a) +U(b)   gives  -D(a, 10:00:10) +I(b, 10:00:40)
//   at 10:01:20  -U(b) +U(c)   gives  +I(c, 10:01:20), since the window of b is final
namespace millrace {
namespace {

class ArrivalTimes final : public Operator {
 public:
  ArrivalTimes(const pb::ArrivalTimesSpec& spec, const OperatorContext& context)
      : window_(spec.window()),
        context_(context),
        window_clock_(window_.local(), context.eval.zone),
        processing_time_(window_),
        arrivals_(context.store, context.store.TakeSpec(pb::TABLE_ROWS_BY_CONTENT)),
        timers_(context.store, context.store.TakeSpec(pb::TABLE_TIMERS)) {}

  void Process(Port, const ChangeBatch& batch, Output& out) override {
    processing_time_.Advance(context_.clock.Now());
    ForgetClosedRows();
    const int64_t now = processing_time_.now();
    const int64_t deadline = LastDeadline(now);
    EncodeKeys(batch.columns, batch.rows, rows_);
    std::vector<uint32_t> kept;
    std::vector<RowKind> kinds;
    Column times(context_.output.back().type);
    for (uint32_t row = 0; row < batch.rows; ++row) {
      SortedTable::Partition& copies = arrivals_.Find(rows_[row]);
      const bool retracts = IsRetraction(batch.kind(row));
      int64_t time = now;
      if (retracts) {
        const std::optional<SortedTable::Row> oldest = arrivals_.First(copies, "");
        if (!oldest) continue;
        time = TimeOfKey(oldest->sort_key);
        arrivals_.Erase(copies, oldest->sort_key);
      } else {
        arrivals_.Put(copies, NextKeyAt(now, context_.store).view(), {});
        timers_.Put(context_.store.key_groups().OfHash(HashBytes(rows_[row])), deadline, rows_[row]);
      }
      kept.push_back(row);
      kinds.push_back(retracts ? RowKind::kDelete : RowKind::kInsert);
      times.Append<int64_t>(time * 1000);
    }
    ChangeBatch stamped = batch.Gather(kept);
    stamped.kinds = std::move(kinds);
    stamped.columns.push_back(Share(std::move(times)));
    out.Emit(stamped);
  }

  Watermark AdvanceTime(Watermark watermark, Output&) override {
    return watermark == kFinalWatermark ? watermark : kNoWatermark;
  }
  Watermark OwnWatermark() const override { return processing_time_.watermark(); }
  WallTime NextWakeUp() const override { return processing_time_.next_tick(); }
  void WakeUp(WallTime now, Output&) override {
    processing_time_.Tick(now);
    ForgetClosedRows();
  }

 private:
  // When the last window that holds the time closes.
  int64_t LastDeadline(int64_t time) const {
    const int64_t reading = window_clock_.Reading(time);
    const int64_t between_starts = window_.kind() == pb::Window::CUMULATE ? window_.size() : window_.step();
    return window_clock_.Deadline(reading - FloorMod(reading - window_.offset(), between_starts) + window_.size());
  }

  // Forgets the rows whose windows have all closed.
  void ForgetClosedRows() {
    const Watermark watermark = processing_time_.watermark();
    while (timers_.earliest() <= watermark) {
      for (const TimeQueue::Item& timer : timers_.TakeDue(watermark.millis())) ForgetCopies(timer.key, watermark);
    }
  }

  void ForgetCopies(std::string_view row, Watermark watermark) {
    std::vector<std::string> expired;
    do {
      context_.store.YieldIfDue();
      SortedTable::Partition& copies = arrivals_.Find(row);
      expired.clear();
      arrivals_.Scan(copies, "", [&](std::string_view arrival, std::string_view) {
        if (LastDeadline(TimeOfKey(arrival)) > watermark) return false;
        expired.emplace_back(arrival);
        return expired.size() < kBatchRows;
      });
      for (const std::string& arrival : expired) arrivals_.Erase(copies, arrival);
    } while (expired.size() == kBatchRows);
  }

  const pb::Window window_;
  const OperatorContext& context_;
  const WindowClock window_clock_;
  ProcessingTime processing_time_;
  SortedTable arrivals_;  // For each row, when each of its copies came.
  TimeQueue timers_;
  EncodedRows rows_;
};

}  // namespace

static std::unique_ptr<Operator> MakeOperator(const pb::ArrivalTimesSpec& spec, const OperatorContext& context) {
  return std::make_unique<ArrivalTimes>(spec, context);
}

const OperatorRegistration<pb::ArrivalTimesSpec> kArrivalTimesRegistration(MakeOperator);

}  // namespace millrace
