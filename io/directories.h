#pragma once

#include <string>

namespace millrace {

// A name in the system's folder for temporary files. The folder is removed with it.
class TemporaryDirectory {
 public:
  TemporaryDirectory();
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory();

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

// Creates a folder, and keeps other processes from taking it. The system lets go when this process dies.
class DirectoryLock {
 public:
  // Throws if another `owner`, such as "job manager", has it.
  DirectoryLock(const std::string& path, const std::string& owner);
  DirectoryLock(const DirectoryLock&) = delete;
  ~DirectoryLock();

 private:
  int descriptor_;
};

}  // namespace millrace
