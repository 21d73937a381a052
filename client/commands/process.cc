#include "client/commands/process.h"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>

#include "core/error.h"
#include "core/text/charset.h"
#include "io/file.h"

namespace millrace {
namespace {

constexpr size_t kMaxScriptBytes = 64 << 20;

std::atomic<int> stop_signal = 0;

void OnStopSignal(int signal) {
  if (stop_signal.exchange(signal) != 0) _exit(128 + signal);
}

}  // namespace

void RaiseDescriptorLimit() {
  // Some containers allow a billion, and a child process that closes every possible descriptor would take minutes.
  constexpr rlim_t kEnough = 1 << 20;
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = std::max(limit.rlim_cur, std::min(limit.rlim_max, kEnough));
  setrlimit(RLIMIT_NOFILE, &limit);
}

void EnlargeFutexTable() {
  // PR_FUTEX_HASH and PR_FUTEX_HASH_SET_SLOTS, which the toolchain's headers lack. An older kernel refuses the call.
  constexpr int kFutexHash = 78;
  constexpr unsigned long kSetSlots = 1;
  constexpr unsigned long kSlots = 4096;
  prctl(kFutexHash, kSetSlots, kSlots, 0UL, 0UL);
}

void CatchStopSignals() {
  struct sigaction action{};
  action.sa_handler = OnStopSignal;
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
}

int StopSignal() { return stop_signal; }

void ForgetInterrupt() {
  int interrupt = SIGINT;
  stop_signal.compare_exchange_strong(interrupt, 0);
}

void WriteOutput(std::string_view text) {
  if (text.empty() || (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0))
    return;
  if (errno == EPIPE) throw OutputClosed();
  throw Error(Fault::kEnvironment, "cannot write to standard output: " + std::generic_category().message(errno));
}

std::string ReadScript(const std::string& path) {
  const std::unique_ptr<FileReader> file = path == "-" ? nullptr : LocalFileSystem().Open(path, 0);
  std::string script;
  std::string chunk(64 << 10, '\0');
  while (const size_t count =
             file ? file->Read(chunk.data(), chunk.size()) : std::fread(chunk.data(), 1, chunk.size(), stdin)) {
    script.append(chunk, 0, count);
    if (script.size() > kMaxScriptBytes) throw Error(Fault::kQuery, fmt::format("the script {} is over 64 MiB", path));
  }
  if (script.starts_with("\xEF\xBB\xBF")) return script.substr(3);
  if (!script.starts_with("\xFF\xFE") && !script.starts_with("\xFE\xFF")) return script;
  Buffer text;
  Charset(script[0] == '\xFE' ? "UTF-16BE" : "UTF-16LE").Decode(std::string_view(script).substr(2), text);
  return std::string(text.view());
}

}  // namespace millrace
