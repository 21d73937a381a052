#include "connectors/filesystem/pieces.h"

#include <fmt/format.h>

#include <map>

#include "connectors/filesystem/part_files.h"
#include "connectors/filesystem/paths.h"
#include "core/error.h"
#include "core/process/parallel.h"
#include "io/confinement.h"

namespace millrace::connectors {
namespace {

constexpr size_t kMostRemovalsAtOnce = 16;

// The folder has the name of a draft, so the pieces that no checkpoint covers are removed as stray drafts are.
std::string FolderOfPieces(const std::string& path) { return DraftPath(path + ".pieces"); }

std::string PiecePath(const std::string& path, uint64_t offset) {
  return fmt::format("{}/{}", FolderOfPieces(path), offset);
}

class DraftWithPieces final : public FileWriter {
 public:
  DraftWithPieces(FileSystem& files, std::string path)
      : files_(files), path_(std::move(path)), draft_(files.Create(DraftPath(path_))) {}

  void Write(std::string_view bytes) override {
    if (bytes.empty()) return;
    if (piece_ == nullptr) piece_ = files_.Create(PiecePath(path_, size_));
    piece_->Write(bytes);
    draft_->Write(bytes);
    size_ += bytes.size();
  }

  // The last piece is abandoned, since no checkpoint will refer to it.
  void Close() override {
    piece_.reset();
    draft_->Close();
  }

  bool Sync() override {
    if (piece_ != nullptr) piece_->Close();
    piece_.reset();
    return true;
  }

  size_t HeldBytes() const override { return draft_->HeldBytes() + (piece_ != nullptr ? piece_->HeldBytes() : 0); }

 private:
  FileSystem& files_;
  const std::string path_;
  const std::unique_ptr<FileWriter> draft_;
  std::unique_ptr<FileWriter> piece_;  // Null while no byte has followed the last Sync.
  uint64_t size_ = 0;
};

}  // namespace

std::unique_ptr<FileWriter> CreateDraftWithPieces(FileSystem& files, const std::string& path) {
  return std::make_unique<DraftWithPieces>(files, path);
}

void PublishPieces(FileSystem& files, const std::string& path, uint64_t size) {
  CheckAllowed(path, PathUse::kWrite);  // A savepoint that names it may be of a script's own making.
  std::map<std::string, uint64_t> sizes;
  for (const FileInfo& piece : files.List(FolderOfPieces(path))) sizes[piece.path] = piece.size;
  if (sizes.contains(PiecePath(path, 0))) {
    // The object appears whole or not at all, so it needs no draft.
    const std::unique_ptr<FileWriter> joined = files.Create(path);
    for (uint64_t offset = 0; offset < size;) {
      const std::string piece = PiecePath(path, offset);
      const uint64_t bytes = std::min(sizes[piece], size - offset);
      if (bytes == 0) {
        throw Error(Fault::kEnvironment, fmt::format("{} holds output that has not been published, and is gone", piece),
                    "put the object back, and let no rule of the bucket expire hidden objects so soon");
      }
      CopyDraft(files, piece, bytes, *joined);
      offset += bytes;
    }
    joined->Close();
  }
  if (!sizes.empty()) RemovePieces(files, path);
}

// The first piece goes first, because PublishPieces takes its absence to mean that the file has been published.
void RemovePieces(FileSystem& files, const std::string& path) {
  files.Remove(PiecePath(path, 0));
  const std::vector<FileInfo> pieces = files.List(FolderOfPieces(path));
  ForEachInParallel(pieces.size(), kMostRemovalsAtOnce, [&](size_t index) { files.Remove(pieces[index].path); });
  files.Remove(FolderOfPieces(path));  // Some stores keep an empty folder.
}

}  // namespace millrace::connectors
