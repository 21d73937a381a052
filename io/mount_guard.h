#pragma once

#include <string>

#include "core/error.h"
#include "io/file.h"

namespace millrace {

// The file by which a folder is known as Millrace's own.
inline constexpr const char* kOwnFolderMark = "/made-by-millrace";

// A file system that tells a folder whose volume is away from a folder whose files have been deleted.
//
// While a volume is unmounted, its files read as missing, and a write makes the folder anew on the disk below, where
// it vanishes once the volume is back. So the folder has a mark, which is a file that lasts as long as the folder
// does. A call on a path in the folder throws kTransient unless the mark is there both before and after it.
//
// Other paths pass unchecked, as does everything if the folder is empty or is not on a disk. Safe from any thread.
class MountGuard final : public FileSystem {
 public:
  MountGuard(FileSystem& files, const std::string& folder) : MountGuard(files, folder, folder + kOwnFolderMark) {}
  MountGuard(FileSystem& files, std::string folder, std::string mark)
      : files_(files), folder_(std::move(folder)), mark_(std::move(mark)) {}

  bool is_active() const { return folder_.starts_with('/'); }
  // Makes the folder and its mark.
  void Mark();
  bool IsPresent() const;
  void RequirePresent() const;
  // What is thrown while the folder is away.
  Error Absence() const;

  std::optional<FileInfo> Stat(const std::string& path) override;
  std::vector<FileInfo> List(const std::string& directory) override;
  std::unique_ptr<FileReader> Open(const std::string& path, uint64_t offset) override;
  std::string ReadAt(const std::string& path, uint64_t offset, size_t bytes) override;
  // The writer must not outlive the guard.
  std::unique_ptr<FileWriter> Create(const std::string& path) override;
  bool CreateIfAbsent(const std::string& path, std::string_view content) override;
  void Rename(const std::string& from, const std::string& to) override;
  void Remove(const std::string& path) override;
  bool Adopt(const std::string& local_path, const std::string& path) override;

 private:
  bool Covers(std::string_view path) const;
  template <typename Call>
  auto Guarded(const std::string& path, const Call& call) const;

  FileSystem& files_;
  const std::string folder_;
  const std::string mark_;
};

}  // namespace millrace
