#include "io/mount_guard.h"

#include <fmt/format.h>

namespace millrace {
namespace {

// An open file stays on its volume, but syncing its folder goes by name.
class GuardedWriter final : public FileWriter {
 public:
  GuardedWriter(std::unique_ptr<FileWriter> writer, const MountGuard& guard)
      : writer_(std::move(writer)), guard_(guard) {}

  void Write(std::string_view bytes) override { writer_->Write(bytes); }

  void Close() override try { writer_->Close(); } catch (const Error&) {
    guard_.RequirePresent();
    throw;
  }

  bool Sync() override try { return writer_->Sync(); } catch (const Error&) {
    guard_.RequirePresent();
    throw;
  }

 private:
  std::unique_ptr<FileWriter> writer_;
  const MountGuard& guard_;
};

}  // namespace

void MountGuard::Mark() {
  if (is_active()) files_.CreateIfAbsent(mark_, "");
}

bool MountGuard::IsPresent() const try { return !is_active() || files_.Stat(mark_); } catch (const Error&) {
  // An empty mount point may be closed to this user, and a stale one answers with errors.
  return false;
}

void MountGuard::RequirePresent() const {
  if (!IsPresent()) throw Absence();
}

Error MountGuard::Absence() const {
  return {Fault::kTransient, fmt::format("the folder {} is not there, since {} cannot be found", folder_, mark_),
          "mount its volume, or put it back; every process of a cluster must see it; if the folder was emptied on "
          "purpose, create that file"};
}

bool MountGuard::Covers(std::string_view path) const {
  return is_active() && path.starts_with(folder_) && (path.size() == folder_.size() || path[folder_.size()] == '/');
}

template <typename Call>
auto MountGuard::Guarded(const std::string& path, const Call& call) const {
  if (!Covers(path)) return call();
  RequirePresent();
  try {
    auto result = call();
    RequirePresent();
    return result;
  } catch (const Error&) {
    RequirePresent();
    throw;
  }
}

std::optional<FileInfo> MountGuard::Stat(const std::string& path) {
  return Guarded(path, [&] { return files_.Stat(path); });
}

std::vector<FileInfo> MountGuard::List(const std::string& directory) {
  return Guarded(directory, [&] { return files_.List(directory); });
}

std::unique_ptr<FileReader> MountGuard::Open(const std::string& path, uint64_t offset) {
  return Guarded(path, [&] { return files_.Open(path, offset); });
}

std::string MountGuard::ReadAt(const std::string& path, uint64_t offset, size_t bytes) {
  return Guarded(path, [&] { return files_.ReadAt(path, offset, bytes); });
}

std::unique_ptr<FileWriter> MountGuard::Create(const std::string& path) {
  if (!Covers(path)) return files_.Create(path);
  return std::make_unique<GuardedWriter>(Guarded(path, [&] { return files_.Create(path); }), *this);
}

bool MountGuard::CreateIfAbsent(const std::string& path, std::string_view content) {
  return Guarded(path, [&] { return files_.CreateIfAbsent(path, content); });
}

void MountGuard::Rename(const std::string& from, const std::string& to) {
  Guarded(to, [&] {
    files_.Rename(from, to);
    return true;
  });
}

void MountGuard::Remove(const std::string& path) {
  if (path == folder_) {
    // The mark goes with the folder.
    RequirePresent();
    files_.Remove(path);
    return;
  }
  Guarded(path, [&] {
    files_.Remove(path);
    return true;
  });
}

bool MountGuard::Adopt(const std::string& local_path, const std::string& path) {
  return Guarded(path, [&] { return files_.Adopt(local_path, path); });
}

}  // namespace millrace
