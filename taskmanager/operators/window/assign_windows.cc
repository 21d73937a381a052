#include "core/data/batch_size.h"
#include "core/time/datetime.h"
#include "functions/evaluator.h"
#include "proto/operators/window.pb.h"
#include "taskmanager/operators/event_time.h"
#include "taskmanager/operators/factory.h"
#include "taskmanager/operators/window/processing_time.h"
#include "taskmanager/operators/window/window_clock.h"
#include "taskmanager/operators/window/window_columns.h"

namespace millrace {
namespace {

class AssignWindows final : public Operator {
 public:
  AssignWindows(const pb::AssignWindowsSpec& spec, const OperatorContext& context)
      : wall_clock_(context.clock),
        spec_(spec),
        window_(spec_.window()),
        window_clock_(window_.local(), context.eval.zone),
        columns_(window_clock_, context.output.back().type),
        processing_time_(window_) {}

  void Process(Port, const ChangeBatch& batch, Output& out) override {
    const Column* times = ReadTimes(batch);
    const bool one_each = window_.kind() == pb::Window::TUMBLE && (times == nullptr || !times->MayHaveNulls());
    for (uint32_t row = 0; row < batch.rows; ++row) {
      if (!one_each && times != nullptr && times->IsNull(row)) continue;
      const int64_t time = readings_[row];
      // Most rows lie in the same step as the one before.
      if (time >= step_end_ || time < step_end_ - window_.step()) {
        step_end_ = time - FloorMod(time - window_.offset(), window_.step()) + window_.step();
      }
      if (one_each) {
        columns_.Add(step_end_ - window_.size(), step_end_);
      } else {
        AddEach(batch, row, out);
      }
    }
    if (one_each) {
      Emit(batch, out);
    } else {
      EmitRows(batch, out);
    }
  }

  Watermark AdvanceTime(Watermark watermark, Output&) override {
    return spec_.has_time() || watermark == kFinalWatermark ? watermark : kNoWatermark;
  }
  Watermark OwnWatermark() const override { return spec_.has_time() ? kNoWatermark : processing_time_.watermark(); }
  WallTime NextWakeUp() const override { return spec_.has_time() ? WallTime::Never() : processing_time_.next_tick(); }
  void WakeUp(WallTime now, Output&) override { processing_time_.Tick(now); }

 private:
  // Fills `readings_`, and returns the column of event times if there is one.
  const Column* ReadTimes(const ChangeBatch& batch) {
    if (!spec_.has_time()) {
      processing_time_.Advance(wall_clock_.Now());
      readings_.assign(batch.rows, window_clock_.Reading(processing_time_.now()));
      return nullptr;
    }
    const Column& times = *batch.columns[spec_.time()];
    if (spec_.skips_null_time()) {
      ReadMillis(times, readings_);
    } else {
      ReadEventTimes(times, readings_);
    }
    for (size_t row = 0; !window_clock_.IsUtc() && row < batch.rows; ++row)
      readings_[row] = window_clock_.Reading(readings_[row]);
    return &times;
  }

  void AddEach(const ChangeBatch& batch, uint32_t row, Output& out) {
    const int64_t time = readings_[row];
    const int64_t size = window_.size();
    const int64_t step = window_.step();
    const bool cumulates = window_.kind() == pb::Window::CUMULATE;
    // Hopping windows are aligned by their starts, not by their ends.
    const int64_t last_start = cumulates ? time - FloorMod(time - window_.offset(), size) : step_end_ - step;
    const int64_t last_end = last_start + size;
    const size_t row_bytes = BytesOfRow(batch.columns, row);
    for (int64_t end = last_end - FloorDiv(last_end - time - 1, step) * step; end <= last_end; end += step) {
      columns_.Add(cumulates ? last_start : end - size, end);
      rows_.push_back(row);
      bytes_ += row_bytes;
      if (rows_.size() == kBatchRows || bytes_ >= kBatchBytes) EmitRows(batch, out);
    }
  }

  void EmitRows(const ChangeBatch& batch, Output& out) {
    Emit(batch.Gather(rows_), out);
    rows_.clear();
    bytes_ = 0;
  }

  void Emit(ChangeBatch batch, Output& out) {
    columns_.MoveTo(batch.columns);
    out.Emit(batch);
  }

  const WallClock& wall_clock_;
  const pb::AssignWindowsSpec spec_;
  const pb::Window& window_;
  const WindowClock window_clock_;
  WindowColumns columns_;
  std::vector<int64_t> readings_;
  std::vector<uint32_t> rows_;
  size_t bytes_ = 0;  // Of the rows that are listed.
  int64_t step_end_ = INT64_MIN;

  ProcessingTime processing_time_;
};

}  // namespace

static std::unique_ptr<Operator> MakeOperator(const pb::AssignWindowsSpec& spec, const OperatorContext& context) {
  return std::make_unique<AssignWindows>(spec, context);
}

const OperatorRegistration<pb::AssignWindowsSpec> kAssignWindowsRegistration(MakeOperator);

}  // namespace millrace
