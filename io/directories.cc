#include "io/directories.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <filesystem>

#include "core/error.h"

namespace millrace {

TemporaryDirectory::TemporaryDirectory() {
  const char* chosen = std::getenv("TMPDIR");
  const std::string parent = chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
  path_ = parent + "/millrace-XXXXXX";
  if (mkdtemp(path_.data()) == nullptr) {
    throw Error(Fault::kEnvironment,
                fmt::format("cannot create a folder in {}: {}", parent, std::generic_category().message(errno)),
                "name another place with --data-dir or TMPDIR");
  }
}

TemporaryDirectory::~TemporaryDirectory() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

DirectoryLock::DirectoryLock(const std::string& path, const std::string& owner) {
  std::error_code reported_by_open;
  std::filesystem::create_directories(path, reported_by_open);
  descriptor_ = open((path + "/.lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  if (descriptor_ < 0) {
    throw Error(Fault::kEnvironment,
                fmt::format("cannot write to {}: {}", path, std::generic_category().message(errno)));
  }
  if (flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    close(descriptor_);
    throw Error(Fault::kEnvironment, fmt::format("another {} is using {}", owner, path),
                "give each its own --data-dir");
  }
}

DirectoryLock::~DirectoryLock() { close(descriptor_); }

}  // namespace millrace
