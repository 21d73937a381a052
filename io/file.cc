#include "io/file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "core/error.h"
#include "core/ids.h"

namespace millrace {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void ThrowFileError(std::string_view action, const std::string& path, int code = errno) {
  const bool lasting = code == ENOENT || code == EACCES || code == EPERM || code == ENOTDIR || code == EISDIR ||
                       code == EROFS || code == ENAMETOOLONG || code == ELOOP || code == EEXIST;
  throw Error(lasting ? Fault::kEnvironment : Fault::kTransient,
              fmt::format("cannot {} {}: {}", action, path, std::generic_category().message(code)),
              code == ENOSPC || code == EDQUOT ? "free some space on that disk" : "");
}

class Descriptor {
 public:
  Descriptor(const std::string& path, int flags, mode_t mode = 0) : fd_(open(path.c_str(), flags | O_CLOEXEC, mode)) {
    if (fd_ < 0) ThrowFileError((flags & O_CREAT) != 0 ? "create" : "open", path);
  }
  Descriptor(const Descriptor&) = delete;
  ~Descriptor() { close(fd_); }

  int get() const { return fd_; }

 private:
  int fd_;
};

std::string Parent(const std::string& path) { return fs::absolute(path).parent_path(); }

void SyncDirectory(const std::string& directory) {
  // Some network file systems cannot sync a directory, and need not.
  if (fsync(Descriptor(directory, O_RDONLY).get()) != 0 && errno != EINVAL) ThrowFileError("write", directory);
}

void MakeDirectories(const std::string& directory) {
  if (access(directory.c_str(), F_OK) == 0) return;
  MakeDirectories(Parent(directory));
  if (mkdir(directory.c_str(), 0777) != 0 && errno != EEXIST) ThrowFileError("create the directory", directory);
  SyncDirectory(Parent(directory));
}

class LocalReader final : public FileReader {
 public:
  LocalReader(const std::string& path, uint64_t offset) : path_(path), file_(path, O_RDONLY) {
    if (offset > 0 && lseek(file_.get(), static_cast<off_t>(offset), SEEK_SET) < 0) ThrowFileError("read", path_);
  }

  size_t Read(char* into, size_t bytes) override {
    const ssize_t count = TEMP_FAILURE_RETRY(read(file_.get(), into, bytes));
    if (count < 0) ThrowFileError("read", path_);
    return count;
  }

 private:
  std::string path_;
  Descriptor file_;
};

class LocalWriter final : public FileWriter {
 public:
  LocalWriter(const std::string& path, mode_t mode) : path_(path), file_(path, O_WRONLY | O_CREAT | O_TRUNC, mode) {}

  void Write(std::string_view bytes) override {
    while (!bytes.empty()) {
      const ssize_t count = TEMP_FAILURE_RETRY(write(file_.get(), bytes.data(), bytes.size()));
      if (count < 0) ThrowFileError("write", path_);
      bytes.remove_prefix(count);
    }
  }

  void SyncContent() {
    if (fsync(file_.get()) != 0) ThrowFileError("write", path_);
  }

  bool Sync() override {
    Close();
    return true;
  }

  void Close() override {
    SyncContent();
    SyncDirectory(Parent(path_));
  }

 private:
  std::string path_;
  Descriptor file_;
};

class LocalFiles final : public FileSystem {
 public:
  std::optional<FileInfo> Stat(const std::string& path) override {
    struct stat status{};
    if (stat(path.c_str(), &status) != 0) {
      if (errno == ENOENT || errno == ENOTDIR) return std::nullopt;
      ThrowFileError("read", path);
    }
    return FileInfo{.path = path,
                    .is_directory = S_ISDIR(status.st_mode),
                    .size = static_cast<uint64_t>(status.st_size),
                    .modified = WallTime(status.st_mtim.tv_sec * 1000 + status.st_mtim.tv_nsec / 1'000'000)};
  }

  std::vector<FileInfo> List(const std::string& directory) override {
    std::vector<FileInfo> entries;
    std::error_code code;
    for (fs::directory_iterator entry(directory, code), end; !code && entry != end; entry.increment(code)) {
      if (auto info = Stat(entry->path())) entries.push_back(*std::move(info));
    }
    if (code && code.value() != ENOENT) ThrowFileError("list", directory, code.value());
    std::sort(entries.begin(), entries.end(), [](const FileInfo& a, const FileInfo& b) { return a.path < b.path; });
    return entries;
  }

  std::unique_ptr<FileReader> Open(const std::string& path, uint64_t offset) override {
    return std::make_unique<LocalReader>(path, offset);
  }

  std::string ReadAt(const std::string& path, uint64_t offset, size_t bytes) override {
    const Descriptor file(path, O_RDONLY);
    struct stat status{};
    if (fstat(file.get(), &status) != 0) ThrowFileError("read", path);
    const auto size = static_cast<uint64_t>(status.st_size);
    std::string content(std::min<uint64_t>(bytes, size - std::min(offset, size)), 0);
    size_t filled = 0;
    while (filled < content.size()) {
      const auto from = static_cast<off_t>(offset + filled);
      const ssize_t count =
          TEMP_FAILURE_RETRY(pread(file.get(), content.data() + filled, content.size() - filled, from));
      if (count < 0) ThrowFileError("read", path);
      if (count == 0) break;
      filled += count;
    }
    content.resize(filled);
    return content;
  }

  std::unique_ptr<FileWriter> Create(const std::string& path) override {
    MakeDirectories(Parent(path));
    return std::make_unique<LocalWriter>(path, 0666);
  }

  bool CreateIfAbsent(const std::string& path, std::string_view content) override {
    MakeDirectories(Parent(path));
    const std::string draft = fmt::format("{}/.{}.{}", Parent(path), fs::path(path).filename().string(), RandomId());
    try {
      LocalWriter writer(draft, 0600);
      writer.Write(content);
      writer.SyncContent();
    } catch (...) {
      unlink(draft.c_str());
      throw;
    }
    const int code = link(draft.c_str(), path.c_str()) == 0 ? 0 : errno;
    unlink(draft.c_str());
    if (code != 0 && code != EEXIST) ThrowFileError("create", path, code);
    SyncDirectory(Parent(path));
    return code == 0;
  }

  void Rename(const std::string& from, const std::string& to) override {
    MakeDirectories(Parent(to));
    if (rename(from.c_str(), to.c_str()) != 0) ThrowFileError("rename " + from + " to", to);
    SyncDirectory(Parent(to));
  }

  void Remove(const std::string& path) override {
    std::error_code code;
    fs::remove_all(path, code);
    if (code && code.value() != ENOENT) ThrowFileError("remove", path, code.value());
  }

  bool Adopt(const std::string& local_path, const std::string& path) override {
    MakeDirectories(Parent(path));
    if (link(local_path.c_str(), path.c_str()) != 0) return false;
    if (fsync(Descriptor(path, O_RDONLY).get()) != 0) ThrowFileError("write", path);
    SyncDirectory(Parent(path));
    return true;
  }
};

}  // namespace

std::string FileSystem::ReadAll(const std::string& path) {
  constexpr size_t kChunk = 64 << 10;
  const std::unique_ptr<FileReader> reader = Open(path, 0);
  std::string content;
  for (size_t count = 1; count > 0;) {
    const size_t size = content.size();
    content.resize(size + kChunk);
    count = reader->Read(content.data() + size, kChunk);
    content.resize(size + count);
  }
  return content;
}

FileSystem& LocalFileSystem() {
  static LocalFiles files;
  return files;
}

bool HardLink(const std::string& existing, const std::string& path) {
  std::error_code reported_by_link;
  fs::create_directories(Parent(path), reported_by_link);
  return link(existing.c_str(), path.c_str()) == 0;
}

std::string LocalPath(std::string_view path_or_uri) {
  std::string_view path = path_or_uri;
  if (path.starts_with("file:")) {
    path.remove_prefix(path.starts_with("file://localhost/") ? 16 : path.starts_with("file://") ? 7 : 5);
  } else if (const size_t colon = path.find("://"); colon < path.find('/')) {
    throw Error(Fault::kUnsupported,
                fmt::format("Millrace does not support {}:// paths here", Sample(path.substr(0, colon))),
                "use a local or shared disk; tables, checkpoints and savepoints can also be on s3://");
  }
  if (path.empty()) throw Error(Fault::kQuery, "the path is empty");
  std::string normal = fs::absolute(path).lexically_normal();
  if (normal.size() > 1 && normal.back() == '/') normal.pop_back();
  return normal;
}

}  // namespace millrace
