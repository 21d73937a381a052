#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/time/clock.h"

namespace millrace {

struct FileInfo {
  std::string path;
  bool is_directory = false;
  uint64_t size = 0;
  WallTime modified;
};

class FileReader {
 public:
  virtual ~FileReader() = default;
  // Returns how many bytes it read, which is 0 only at the end.
  virtual size_t Read(char* into, size_t bytes) = 0;
};

// Unbuffered on a disk. Destroying it without Close leaves a file of unknown content.
class FileWriter {
 public:
  virtual ~FileWriter() = default;
  virtual void Write(std::string_view bytes) = 0;
  // Makes the content and the name durable.
  virtual void Close() = 0;
  // Makes what has been written so far durable, and leaves the file open. Returns false if the store cannot do that.
  virtual bool Sync() { return false; }
  // An object store takes its bytes in large parts, which the writer gathers.
  virtual size_t HeldBytes() const { return 0; }
};

// The seam through which all durable files pass. Safe from any thread. Every failure is an Error that names the
// file: kEnvironment if it is missing or forbidden, kTransient otherwise, as for a full disk.
class FileSystem {
 public:
  virtual ~FileSystem() = default;

  virtual std::optional<FileInfo> Stat(const std::string& path) = 0;
  // The entries of a directory by name, or none if it does not exist.
  virtual std::vector<FileInfo> List(const std::string& directory) = 0;
  virtual std::unique_ptr<FileReader> Open(const std::string& path, uint64_t offset) = 0;
  // Reads just that range, with one request to an object store. The result is shorter only at the end of the file.
  virtual std::string ReadAt(const std::string& path, uint64_t offset, size_t bytes) = 0;
  // Replaces the file if it exists, and makes the directories above it.
  virtual std::unique_ptr<FileWriter> Create(const std::string& path) = 0;
  // Atomic and durable. Only the owner can read the file. Returns false, and changes nothing, if the path is taken.
  virtual bool CreateIfAbsent(const std::string& path, std::string_view content) = 0;
  // Durable, and replaces the target atomically. In an object store a crash can leave both names.
  virtual void Rename(const std::string& from, const std::string& to) = 0;
  // Removes a file, or a directory with all that it holds. A missing one is no error.
  virtual void Remove(const std::string& path) = 0;
  // Stores a local file that will never change again, without copying it. Returns false if the store cannot.
  virtual bool Adopt(const std::string& /*local_path*/, const std::string& /*path*/) { return false; }

  std::string ReadAll(const std::string& path);
};

FileSystem& LocalFileSystem();

// Gives a local file a second name, which is not made durable. Returns false if the disk cannot, or for any failure.
bool HardLink(const std::string& existing, const std::string& path);

inline std::string_view FileName(std::string_view path) { return path.substr(path.rfind('/') + 1); }
inline std::string_view FolderOf(std::string_view path) { return path.substr(0, path.rfind('/')); }

// The absolute path that a plain path or a file: URI names. Throws Error for any other scheme.
std::string LocalPath(std::string_view path_or_uri);

}  // namespace millrace
