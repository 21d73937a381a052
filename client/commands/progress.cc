#include "client/commands/progress.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "core/log.h"
#include "jobmanager/monitor/wording.h"

namespace millrace {
namespace {

constexpr Millis kUpdateInterval = 250ms;
// A job that ends sooner shows no progress.
constexpr Millis kLongJob = 1s;

bool CanRedrawLines() {
  const char* terminal = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && (terminal == nullptr || std::string_view(terminal) != "dumb");
}

// A line that wraps could not be erased.
std::string FitToTerminal(const std::string& line) {
  winsize size{};
  ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
  return line.substr(0, size.ws_col > 0 ? size.ws_col - 1 : line.size());
}

std::string ProgressLine(const JobInfo& job, Millis elapsed) {
  uint64_t rows = 0;
  double rate = 0;
  std::optional<double> done;  // The share of its input that the slowest source has read.
  for (const NodeInfo& node : job.nodes) {
    if (!node.inputs.empty()) continue;
    const SubtaskInfo total = node.Total();
    rows += total.rows_out;
    rate += total.rows_out_per_second;
    if (total.input_size > 0)
      done =
          std::min(done.value_or(1), 1 - static_cast<double>(total.input_left) / static_cast<double>(total.input_size));
  }
  return fmt::format("{}{} read, {} a second, {}", done ? PercentText(std::floor(*done * 100) / 100) + ": " : "",
                     CountText(rows, "row"), CountText(std::llround(rate)), DurationText(elapsed));
}

bool GivesResults(const JobInfo& job) {
  return std::ranges::any_of(job.nodes,
                             [](const NodeInfo& node) { return node.is_sink && node.Total().rows_in_per_second > 0; });
}

bool IsWorthSaying(const JobInfo& job, std::string_view kind) {
  if (kind == "late-rows" || kind == "bad-records" || kind == "restarting") return false;  // The log has these.
  // A bounded job may rightly give nothing before its end, and works at the pace of its slowest part by design.
  if (job.is_bounded) return kind.ends_with("-input");
  return !GivesResults(job) || kind == "join-never-matches";  // An outer join gives results even so.
}

}  // namespace

Progress::Progress(Engine& engine, std::string job_id)
    : engine_(engine),
      job_id_(std::move(job_id)),
      is_terminal_(CanRedrawLines()),
      next_update_(SteadyTime::Now() + kUpdateInterval) {}

void Progress::Update() {
  if (SteadyTime::Now() < next_update_) return;
  next_update_ = SteadyTime::Now() + kUpdateInterval;
  std::string line;
  for (JobInfo& job : engine_.ListJobs()) {
    if (HasEnded(job.status) || (!job_id_.empty() && job.id != job_id_)) continue;
    if (job.nodes.empty()) job = engine_.AwaitJob(job.id);  // A cluster's list has no details.
    Explain(job);
    const Millis elapsed = WallTime::Now() - job.submitted;
    if (job.is_bounded && elapsed >= kLongJob) line = ProgressLine(job, elapsed);
  }
  if (is_terminal_) log::ShowStatusLine(FitToTerminal(line));
}

void Progress::Hide() { log::ShowStatusLine({}); }

void Progress::Explain(const JobInfo& job) {
  for (const Diagnosis& diagnosis : job.diagnoses) {
    if (IsWorthSaying(job, diagnosis.kind) && explained_.insert(job.id + diagnosis.kind + diagnosis.node).second)
      log::Warning("{}", Describe({Fault::kEnvironment, diagnosis.message, diagnosis.hint}));
  }
}

}  // namespace millrace
