#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "connectors/connector.h"
#include "core/data/change_batch.h"
#include "core/ids.h"
#include "core/time/wall_clock.h"
#include "taskmanager/operators/counters.h"

namespace millrace {

namespace pb {
class Cue;
}

class KeyedStore;
struct EvalContext;

// Which operand of an operator a batch belongs to.
using Port = uint32_t;

class Output {
 public:
  // Blocks under backpressure. An empty batch is dropped.
  virtual void Emit(const ChangeBatch& batch) = 0;

 protected:
  ~Output() = default;
};

// Called from its task's thread only. The task owns barriers, the merging of watermarks, and the snapshot of the
// operator's tables. Construction restores the rest of its state.
class Operator {
 public:
  virtual ~Operator() = default;

  virtual void Process(Port port, const ChangeBatch& batch, Output& out) = 0;

  // Event time has reached the watermark on every input. Returns the watermark to pass on.
  virtual Watermark AdvanceTime(Watermark watermark, Output&) { return watermark; }
  // The time by its context's clock at which the operator wants WakeUp. Asked between batches.
  virtual WallTime NextWakeUp() const { return WallTime::Never(); }
  virtual void WakeUp(WallTime, Output&) {}
  // For an operator that makes watermarks of the wall clock. Asked after WakeUp.
  virtual Watermark OwnWatermark() const { return kNoWatermark; }
  // The task is about to wait for input, or has long been busy.
  virtual void Idle() {}

  // Emit or store whatever is buffered, and keep no handle into a table. Precedes each snapshot, each eviction and
  // the end of input.
  virtual void Flush(Output&) {}
  // Follows the final watermark, once every input has ended. It is not repeated after a restore.
  virtual void EndOfInput(Output&) {}

  // State that has no key. It comes back as OperatorContext::restored.
  virtual std::optional<std::string> Snapshot(CheckpointId) { return std::nullopt; }
  virtual void CheckpointComplete(CheckpointId) {}
  // As SinkWriter's.
  virtual CheckpointId PublishedThrough(CheckpointId complete) { return complete; }
  virtual void CloseOutput() {}

  // In a rehearsal, the job manager has sent this to the operator.
  virtual void TakeCue(const pb::Cue&, Output&) {}
};

// Takes the rows of a query and the last barrier before them. Blocks while the client lags.
using ResultSender = std::function<void(const ChangeBatch&, CheckpointId)>;

// All that it refers to outlives the operator.
struct OperatorContext {
  // Counts a row that is dropped because the watermark has passed it, or `rows` rows that it stands for.
  void DropLate(Port port, const ChangeBatch& batch, size_t row, uint64_t rows = 1) const {
    counters.late_rows += rows;
    if (on_late_row) on_late_row(port, batch, row);
  }

  std::vector<std::vector<Type>> inputs;          // For each port.
  std::vector<std::vector<Field>> input_columns;  // The inputs' types with their names.
  std::vector<Field> output;
  KeyedStore& store;
  const EvalContext& eval;  // Its watermark is the operator's, and a restored one from the start.
  const WallClock& clock;   // An operator reads no other.
  NodeCounters& counters;
  ConnectorContext connector;
  std::vector<std::string> restored;  // What Snapshot returned, in every subtask.
  ResultSender send_results;
  std::function<void(Port, const ChangeBatch&, size_t row)> on_late_row;  // May be null.
};

}  // namespace millrace
