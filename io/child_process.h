#pragma once

#include <sys/types.h>

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace millrace {

class OwnedDescriptor {
 public:
  explicit OwnedDescriptor(int descriptor = -1) : descriptor_(descriptor) {}
  OwnedDescriptor(OwnedDescriptor&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  OwnedDescriptor& operator=(OwnedDescriptor other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~OwnedDescriptor();

  int get() const { return descriptor_; }

 private:
  int descriptor_;
};

// The path of a program that may be run: the name itself if it has a slash, or else the first match on the PATH.
std::optional<std::string> FindProgram(const std::string& name);

// Another program, whose three standard streams are pipes to this process. Used by one thread, and killed if that
// thread ends. The child leads a process group of its own, so Ctrl-C reaches only its parent, which ends it when that
// is safe. It gets no variable that begins with MILLRACE_.
class ChildProcess {
 public:
  struct Ending {
    int exit_status = 0;
    int signal = 0;  // If a signal has ended it.
  };

  // The command begins with the program's path. If that cannot be run, the child exits with status 127.
  explicit ChildProcess(std::span<const std::string> command);
  ChildProcess(const ChildProcess&) = delete;
  // Kills the whole process group.
  ~ChildProcess();

  // The child's standard input, which ends when the result is destroyed. A write to it never raises SIGPIPE.
  OwnedDescriptor TakeInput() { return std::move(input_); }
  // Neither blocks.
  int output() const { return output_.get(); }
  int errors() const { return errors_.get(); }

  // Nothing while it runs.
  std::optional<Ending> FindEnding() const;
  // Its resident memory without the files that it has mapped.
  size_t AnonymousBytes() const;

 private:
  OwnedDescriptor input_;
  OwnedDescriptor childs_input_;  // Kept open, so that the pipe always has a reader.
  OwnedDescriptor output_;
  OwnedDescriptor errors_;
  pid_t id_ = -1;
};

}  // namespace millrace
