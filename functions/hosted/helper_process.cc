#include "functions/hosted/helper_process.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <deque>

#include "core/log.h"
#include "core/process/work_queue.h"
#include "core/settings/helper_settings.h"

namespace millrace::functions {
namespace {

constexpr Millis kBetweenLooksAtHelper = 100ms;
constexpr Millis kTimeToCloseFunctions = 5s;
// Beyond the call timeout, after which a helper that is well reports the call itself.
constexpr Millis kLongestSilenceOfHelper = 5s;
constexpr size_t kLongestPrintedLine = 16 << 10;
constexpr size_t kLinesInCause = 12;
constexpr size_t kMostMetricsOfTask = 1000;
constexpr int kPipeBytes = 256 << 10;

// Opened for both directions, so that opening never waits for the helper, and writing never raises SIGPIPE.
OwnedDescriptor MakeNamedPipe(const std::string& path) {
  OwnedDescriptor pipe(mkfifo(path.c_str(), 0600) == 0 ? open(path.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC) : -1);
  if (pipe.get() < 0) {
    throw Error(Fault::kTransient, fmt::format("cannot create {}: {}", path, std::generic_category().message(errno)));
  }
  fcntl(pipe.get(), F_SETPIPE_SZ, kPipeBytes);  // It is only slower without.
  return pipe;
}

// Cuts what comes from a pipe into lines.
class PipeLines {
 public:
  explicit PipeLines(int descriptor) : descriptor_(descriptor) {}

  // Negative once the pipe has ended, which makes poll pass it over.
  int descriptor() const { return descriptor_; }

  std::vector<std::string> Read() {
    char piece[64 << 10];
    const ssize_t count = descriptor_ >= 0 ? read(descriptor_, piece, sizeof piece) : -1;
    if (count == 0) descriptor_ = -1;
    if (count > 0) rest_.append(piece, count);
    std::vector<std::string> lines = absl::StrSplit(rest_, '\n');
    rest_.clear();
    if (descriptor_ >= 0 && lines.back().size() < kLongestPrintedLine) std::swap(rest_, lines.back());
    if (lines.back().empty()) lines.pop_back();
    return lines;
  }

 private:
  int descriptor_;
  std::string rest_;
};

}  // namespace

class HelperProcess::Watcher {
 public:
  Watcher(HelperProcess& helper, std::span<const std::string> command)
      : helper_(helper),
        setup_(helper.setup_),
        subject_(fmt::format("the {} process", NameOf(setup_.language))),
        child_(command),
        reports_(child_.output()),
        printed_(child_.errors()) {
    helper_.input_ = child_.TakeInput();
  }

  // Returns why the process has ended, or must be killed.
  Error Watch() {
    for (;;) {
      const std::optional<ChildProcess::Ending> ending = child_.FindEnding();
      pollfd pipes[] = {{reports_.descriptor(), POLLIN}, {printed_.descriptor(), POLLIN}};
      const bool is_ending = ending || pipes[0].fd < 0;
      const SteadyTime before = SteadyTime::Now();
      poll(pipes, 2, static_cast<int>((is_ending ? 1ms : kBetweenLooksAtHelper).count()));
      // A time in which this process did not run either is not counted.
      silence_ += std::min(SteadyTime::Now() - before, kBetweenLooksAtHelper);
      for (const std::string& line : printed_.Read()) TakePrinted(line);
      for (const std::string& line : reports_.Read()) TakeReport(line);
      if (ending) return Explain(*ending);
      if (std::optional<Error> reason = FindReasonToKill()) return *std::move(reason);
    }
  }

 private:
  void TakeReport(const std::string& line) {
    const std::vector<std::string> parts = absl::StrSplit(line, '\t');
    uint32_t pipes = 0;
    double value = 0;
    if (line == "alive") {
      has_started_ = true;
      silence_ = 0ms;
    } else if (parts.size() >= 2 && parts[0] == "stuck") {
      stuck_ = fmt::format("{}", fmt::join(std::span(parts).subspan(1), "\n"));
    } else if (parts.size() == 5 && parts[0] == "metric" && absl::SimpleAtoi(parts[1], &pipes) &&
               absl::SimpleAtod(parts[4], &value)) {
      const std::lock_guard lock(helper_.mutex_);
      auto& metrics = helper_.metrics_[pipes];
      const std::pair key(parts[2], parts[3]);
      if (metrics.size() < kMostMetricsOfTask || metrics.contains(key)) metrics[key] = value;
    } else {
      TakePrinted(line);  // A JVM writes its last words there.
    }
  }

  void TakePrinted(const std::string& line) {
    const std::string shown = Sample(absl::StrReplaceAll(line, {{"\t", "  "}, {"\r", ""}}), kLongestPrintedLine);
    log::Warning("{}{}: {}", NameOf(setup_.language), setup_.job_id.empty() ? "" : " in job " + setup_.job_id, shown);
    has_exhausted_heap_ |= line.starts_with("Terminating due to java.lang.OutOfMemoryError");
    last_lines_.push_back(Sample(shown, 300));
    if (last_lines_.size() > kLinesInCause) last_lines_.pop_front();
  }

  std::optional<Error> FindReasonToKill() const {
    const std::string timeout_hint = fmt::format("if it needs that long, raise {}", setting::kHelperCallTimeout.key);
    if (!stuck_.empty()) return Error(Fault::kEnvironment, stuck_, setup_.job_id.empty() ? "" : timeout_hint);
    if (SteadyTime::Now() >= helper_.kill_at_.load()) return Error(Fault::kInternal, subject_ + " has been stopped");
    if (child_.AnonymousBytes() > setup_.memory_bytes) return OutOfMemory();
    if (setup_.call_timeout > 0ms && silence_ > setup_.call_timeout + kLongestSilenceOfHelper) {
      return Error(Fault::kEnvironment, fmt::format("{} has been frozen for {} s", subject_, silence_.count() / 1000),
                   timeout_hint);
    }
    return std::nullopt;
  }

  Error OutOfMemory() const {
    return {Fault::kEnvironment, fmt::format("{} has run out of its {} MiB", subject_, setup_.memory_bytes >> 20),
            fmt::format("look for a leak or a growing accumulator, or raise {}", setting::kHelperMemory.key)};
  }

  Error Explain(const ChildProcess::Ending& ending) const {
    if (has_exhausted_heap_) return OutOfMemory();
    std::string cause = ending.signal != 0 ? fmt::format("{} has died of signal {} ({})", subject_, ending.signal,
                                                         strsignal(ending.signal))
                                           : fmt::format("{} has exited with status {}", subject_, ending.exit_status);
    if (!last_lines_.empty()) cause += fmt::format(", after it wrote:\n  {}", fmt::join(last_lines_, "\n  "));
    // Only another process sends these, as when a machine shuts down, so it is like the loss of a worker. A JVM exits
    // with 128 and the signal's number.
    for (const int stop : {SIGHUP, SIGINT, SIGKILL, SIGTERM}) {
      if (ending.signal == stop || ending.exit_status == 128 + stop) return {Fault::kTransient, cause};
    }
    return {Fault::kEnvironment, cause, has_started_ ? "" : HintForStarting(setup_.language)};
  }

  HelperProcess& helper_;
  const HelperSetup& setup_;
  const std::string subject_;
  ChildProcess child_;
  PipeLines reports_;
  PipeLines printed_;
  std::deque<std::string> last_lines_;
  Millis silence_ = 0ms;
  std::string stuck_;
  bool has_started_ = false;
  bool has_exhausted_heap_ = false;
};

HelperProcess::HelperProcess(HelperSetup setup) : setup_(std::move(setup)) {
  std::promise<void> started;
  std::future<void> start = started.get_future();
  // The watcher's thread starts the process, which dies with that thread.
  watcher_ =
      std::thread([this, command = PrepareHelper(setup_, folder_.path()), started = std::move(started)]() mutable {
        NameThisThread("helper watcher");
        std::optional<Error> ending;
        std::optional<Watcher> watcher;
        try {
          watcher.emplace(*this, command);
          started.set_value();
          ending = watcher->Watch();
        } catch (...) {
          ending = CurrentError();
          if (!watcher) started.set_exception(std::current_exception());
        }
        const std::lock_guard lock(mutex_);
        ending_ = std::move(ending);
        input_ = OwnedDescriptor();
      });
  try {
    start.get();
  } catch (...) {
    watcher_.join();
    throw;
  }
}

HelperProcess::~HelperProcess() {
  kill_at_ = SteadyTime::Now() + (setup_.job_id.empty() ? 0ms : kTimeToCloseFunctions);
  {
    const std::lock_guard lock(mutex_);
    input_ = OwnedDescriptor();
  }
  watcher_.join();
}

HelperProcess::Pipes HelperProcess::OpenPipes() {
  const std::lock_guard lock(mutex_);
  if (ending_) throw Error(*ending_);
  const uint32_t number = ++last_pipes_;
  Pipes pipes{number, MakeNamedPipe(fmt::format("{}/{}.requests", folder_.path(), number)),
              MakeNamedPipe(fmt::format("{}/{}.replies", folder_.path(), number))};
  const std::string line = fmt::format("{}\n", number);
  if (TEMP_FAILURE_RETRY(write(input_.get(), line.data(), line.size())) < 0) {
    throw Error(Fault::kTransient, "cannot write to a helper process: " + std::generic_category().message(errno));
  }
  return pipes;
}

std::optional<Error> HelperProcess::FindEnding() const {
  const std::lock_guard lock(mutex_);
  return ending_;
}

std::vector<FunctionMetric> HelperProcess::MetricsOf(uint32_t pipes) const {
  const std::lock_guard lock(mutex_);
  std::vector<FunctionMetric> metrics;
  if (const auto found = metrics_.find(pipes); found != metrics_.end()) {
    for (const auto& [key, value] : found->second) metrics.push_back({key.first, key.second, value});
  }
  return metrics;
}

}  // namespace millrace::functions
