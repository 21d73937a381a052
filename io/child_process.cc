#include "io/child_process.h"

#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <vector>

#include "core/error.h"

namespace millrace {
namespace {

constexpr int kCannotRun = 127;
constexpr long kCloseRangeCall = 436;  // Since Linux 5.9. The headers of glibc 2.28 lack it.

[[noreturn]] void ThrowCannotStart() {
  throw Error(Fault::kTransient, "cannot start a process: " + std::generic_category().message(errno));
}

struct Pipe {
  OwnedDescriptor read_end;
  OwnedDescriptor write_end;
};

Pipe MakePipe() {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) ThrowCannotStart();
  return {OwnedDescriptor(ends[0]), OwnedDescriptor(ends[1])};
}

// It runs in the parent's memory, and so may only call the system. posix_spawn cannot ask for a signal at the parent's
// death, which is what ends a child that hangs.
[[noreturn]] void BecomeChild(const std::array<int, 3>& streams, char* const* command, char* const* variables) {
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (int stream = 0; stream < 3; ++stream) dup2(streams[stream], stream);
  // Some libraries open their sockets without O_CLOEXEC.
  if (syscall(kCloseRangeCall, 3, ~0U, 0) != 0) {
    for (auto descriptor = static_cast<int>(sysconf(_SC_OPEN_MAX)); descriptor >= 3; --descriptor) close(descriptor);
  }
  execve(command[0], command, variables);
  _exit(kCannotRun);
}

[[gnu::noinline]] pid_t StartChild(const std::array<int, 3>& streams, char* const* command, char* const* variables) {
  const pid_t id = vfork();
  if (id == 0) BecomeChild(streams, command, variables);
  return id;
}

bool IsProgram(const std::string& path) {
  std::error_code ignored;
  return access(path.c_str(), X_OK) == 0 && std::filesystem::is_regular_file(path, ignored);
}

}  // namespace

OwnedDescriptor::~OwnedDescriptor() {
  if (descriptor_ >= 0) close(descriptor_);
}

std::optional<std::string> FindProgram(const std::string& name) {
  if (name.find('/') != std::string::npos) return IsProgram(name) ? std::optional(name) : std::nullopt;
  const char* const search = std::getenv("PATH");
  for (const std::string_view folder : absl::StrSplit(search != nullptr ? search : "", ':', absl::SkipEmpty())) {
    if (std::string path = fmt::format("{}/{}", folder, name); IsProgram(path)) return path;
  }
  return std::nullopt;
}

ChildProcess::ChildProcess(std::span<const std::string> command) {
  std::vector<char*> words;
  for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  std::vector<char*> variables;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (!std::string_view(*variable).starts_with("MILLRACE_")) variables.push_back(*variable);
  }
  variables.push_back(nullptr);

  Pipe input = MakePipe();
  Pipe output = MakePipe();
  Pipe errors = MakePipe();
  id_ = StartChild({input.read_end.get(), output.write_end.get(), errors.write_end.get()}, words.data(),
                   variables.data());
  if (id_ < 0) ThrowCannotStart();
  input_ = std::move(input.write_end);
  childs_input_ = std::move(input.read_end);
  output_ = std::move(output.read_end);
  errors_ = std::move(errors.read_end);
  for (const int stream : {output_.get(), errors_.get()}) fcntl(stream, F_SETFL, O_NONBLOCK);
}

// The child is reaped only here, so its id cannot have become another's.
ChildProcess::~ChildProcess() {
  kill(-id_, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(id_, nullptr, 0));
}

std::optional<ChildProcess::Ending> ChildProcess::FindEnding() const {
  siginfo_t info{};
  // That fails in a program that ignores SIGCHLD, once the child has gone.
  if (waitid(P_PID, id_, &info, WEXITED | WNOHANG | WNOWAIT) != 0) return Ending();
  if (info.si_pid == 0) return std::nullopt;
  return info.si_code == CLD_EXITED ? Ending{.exit_status = info.si_status} : Ending{.signal = info.si_status};
}

size_t ChildProcess::AnonymousBytes() const {
  size_t all = 0;
  size_t resident = 0;
  size_t of_files = 0;
  std::ifstream(fmt::format("/proc/{}/statm", id_)) >> all >> resident >> of_files;
  return (resident - std::min(resident, of_files)) * sysconf(_SC_PAGESIZE);
}

}  // namespace millrace
