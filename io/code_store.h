#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "io/file.h"

// The jars and Python files that this process holds, each once, under its SHA-256. Safe from any thread.
namespace millrace {

class ScratchDirectory;

// A copy on the local disk, which is removed with its last reference.
class StoredCode {
 public:
  static constexpr uint64_t kMaxBytes = uint64_t{1} << 30;
  static void CheckSize(uint64_t bytes);
  static bool IsDigest(std::string_view text);

  // Null if nothing in this process holds that content.
  static std::shared_ptr<const StoredCode> Find(std::string_view digest);
  // A file that has not changed is not read again while its copy is held.
  static std::shared_ptr<const StoredCode> CopyOf(const FileInfo& file);

  // Takes content piece by piece. Used by one thread.
  class Writer {
   public:
    Writer();
    ~Writer();

    uint64_t size() const;
    void Write(std::string_view bytes);
    std::shared_ptr<const StoredCode> Finish();

   private:
    struct Parts;
    std::unique_ptr<Parts> parts_;
  };

  StoredCode(const StoredCode&) = delete;
  ~StoredCode();

  const std::string& digest() const { return digest_; }
  uint64_t size() const { return size_; }
  const std::string& path() const { return path_; }

 private:
  StoredCode();

  std::shared_ptr<const ScratchDirectory> folder_;
  std::string path_;
  std::string digest_;
  uint64_t size_ = 0;
};

struct CodeFile {
  std::string name;  // A relative path.
  std::shared_ptr<const StoredCode> content;
};

// Copies the file at a path or URI, or all the files below that folder but hidden ones and Python's caches. `check`
// is given each file's path first, and may throw.
std::vector<CodeFile> ReadCodeAt(std::string_view path_or_uri,
                                 const std::function<void(const std::string&)>& check = {});

}  // namespace millrace
