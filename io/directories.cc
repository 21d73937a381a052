#include "io/directories.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <mutex>

#include "core/error.h"

namespace millrace {
namespace {

// A scratch folder is locked from just after its creation until its process ends.
void RemoveAbandonedScratch(const std::filesystem::path& parent) {
  constexpr time_t kSecondsToLock = 60;
  std::error_code code;
  for (std::filesystem::directory_iterator entry(parent, code), end; !code && entry != end; entry.increment(code)) {
    if (!entry->path().filename().string().starts_with("millrace-scratch-")) continue;
    const int folder = open(entry->path().c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0) continue;
    struct stat status{};
    const bool is_ours_and_old =
        fstat(folder, &status) == 0 && status.st_uid == geteuid() && time(nullptr) - status.st_mtime > kSecondsToLock;
    std::error_code ignored;
    if (is_ours_and_old && flock(folder, LOCK_EX | LOCK_NB) == 0) std::filesystem::remove_all(entry->path(), ignored);
    close(folder);
  }
}

}  // namespace

TemporaryDirectory::TemporaryDirectory(const std::string& prefix) {
  const char* chosen = std::getenv("TMPDIR");
  const std::string parent = chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
  path_ = fmt::format("{}/{}XXXXXX", parent, prefix);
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

ScratchDirectory::ScratchDirectory() : lock_(open(path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
  flock(lock_, LOCK_EX);
  static std::once_flag has_swept;
  std::call_once(has_swept, RemoveAbandonedScratch, std::filesystem::path(path()).parent_path());
}

ScratchDirectory::~ScratchDirectory() { close(lock_); }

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
