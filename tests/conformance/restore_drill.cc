// restore_drill SCRIPT [ROWS ROWS]: as `millrace run --output csv`, but every job crashes twice, after each reader has
// given so many rows, and goes on from a checkpoint. Exits with 3 if a job that read a table never restored.
// It also verifies each plan after each pass.

#include <array>
#include <atomic>
#include <chrono>
#include <thread>

#include "client/commands/process.h"
#include "client/commands/script_runner.h"
#include "connectors/connector.h"
#include "core/log.h"
#include "planner/passes/optimizer.h"
#include "taskmanager/worker.h"

namespace millrace {
namespace {

constexpr uint32_t kCrashes = 2;
std::array<size_t, kCrashes> rows_before_crash{2, 3};
std::atomic<bool> has_read = false;
std::atomic<bool> has_restored = false;

// Hands out a few rows, waits until a checkpoint holds them, hands out one more that the crash must undo, and crashes.
class CrashingReader final : public SourceReader {
 public:
  CrashingReader(std::unique_ptr<SourceReader> reader, size_t rows) : reader_(std::move(reader)), rows_left_(rows) {}

  SourceBatch Poll(size_t, Millis max_wait) override {
    if (has_overrun_) throw Error(Fault::kTransient, "the drill's crash");
    has_overrun_ = is_covered_;
    if (is_exhausted_ || (rows_left_ == 0 && !is_covered_)) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      return {};
    }
    SourceBatch batch = reader_->Poll(std::max<size_t>(rows_left_, 1), max_wait);
    is_exhausted_ = std::exchange(batch.finished, false);
    rows_left_ -= is_exhausted_ ? rows_left_ : std::min(rows_left_, batch.changes.rows);
    return batch;
  }

  void Receive(const std::string& message) override { reader_->Receive(message); }
  std::vector<SplitStatus> Splits() const override { return reader_->Splits(); }

  std::optional<SourceBatch> RowsBeforeBarrier(CheckpointId id) override { return reader_->RowsBeforeBarrier(id); }

  std::string Snapshot(CheckpointId id) override {
    if (rows_left_ == 0 && !covering_) covering_ = id;
    return reader_->Snapshot(id);
  }

  void CheckpointComplete(CheckpointId id) override {
    reader_->CheckpointComplete(id);
    is_covered_ = covering_ && id >= *covering_;
  }

 private:
  std::unique_ptr<SourceReader> reader_;
  size_t rows_left_;
  std::optional<CheckpointId> covering_;
  bool is_exhausted_ = false;
  bool is_covered_ = false;
  bool has_overrun_ = false;
};

std::unique_ptr<SourceReader> Wrap(std::unique_ptr<SourceReader> reader, const ConnectorContext& context) {
  has_read = true;
  if (context.attempt <= kCrashes)
    return std::make_unique<CrashingReader>(std::move(reader), rows_before_crash[context.attempt - 1]);
  has_restored = true;
  return reader;
}

int Run(const std::string& script, std::span<char*> rows) {
  for (size_t i = 0; i < rows.size(); ++i) rows_before_crash.at(i) = std::stoul(rows[i]);
  planner::VerifyEveryPlan();
  Settings settings;
  settings.Set("execution.checkpointing.interval", "2 ms");
  settings.Set("restart-strategy.type", "fixed-delay");
  settings.Set("restart-strategy.fixed-delay.attempts", std::to_string(kCrashes));
  settings.Set("restart-strategy.fixed-delay.delay", "0");
  const std::unique_ptr<Engine> engine = StartLocalEngine(settings, "", {.wrap_source = Wrap});
  const int status = ScriptRunner(*engine, {.format = OutputFormat::kCsv}).Run({ReadScript(script)});
  return has_read && !has_restored ? 3 : status;
}

}  // namespace
}  // namespace millrace

int main(int argc, char** argv) try {
  return argc < 2 ? 2 : millrace::Run(argv[1], {argv + 2, argv + argc});
} catch (...) {
  millrace::log::Write(millrace::log::Level::kError, Describe(millrace::CurrentError()));
  return 1;
}
