#pragma once

#include <string>

namespace millrace {

// A name in the system's folder for temporary files. The folder is removed with it.
class TemporaryDirectory {
 public:
  explicit TemporaryDirectory(const std::string& prefix = "millrace-");
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory();

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

// A private folder among the temporary files, for as long as it lives. The first one that a process makes removes those
// that killed processes have left.
class ScratchDirectory {
 public:
  ScratchDirectory();
  ScratchDirectory(const ScratchDirectory&) = delete;
  ~ScratchDirectory();

  const std::string& path() const { return folder_.path(); }

 private:
  TemporaryDirectory folder_{"millrace-scratch-"};
  int lock_;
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
