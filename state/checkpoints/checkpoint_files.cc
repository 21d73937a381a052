#include "state/checkpoints/checkpoint_files.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <charconv>
#include <utility>

#include "core/data/buffer.h"
#include "core/error.h"
#include "core/ids.h"
#include "core/process/parallel.h"

namespace millrace {
namespace {

constexpr uint64_t kLargestInlineFile = 32 << 10;
// One stream to or from S3 spends most of its time waiting for answers. Every subtask downloads for itself, and outside
// the TransferLimit.
constexpr size_t kDownloadsAtOnce = 4;
constexpr size_t kRequestsAtOnce = 16;

struct Digest {
  uint64_t size = 0;
  uint64_t checksum = 0;
};

// With no writer, it only reads.
Digest Copy(FileReader& from, FileWriter* to, const TransferLimit& limit) {
  constexpr size_t kChunk = 256 << 10;
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> hash(XXH3_createState(), XXH3_freeState);
  XXH3_64bits_reset(hash.get());
  Buffer chunk;
  chunk.Resize(kChunk);
  uint64_t size = 0;
  while (const size_t count = from.Read(chunk.data(), kChunk)) {
    limit.RequireWanted();
    XXH3_64bits_update(hash.get(), chunk.data(), count);
    if (to != nullptr) to->Write({chunk.data(), count});
    size += count;
  }
  return {size, XXH3_64bits_digest(hash.get())};
}

[[noreturn]] void ThrowUnusable(const std::string& path, std::string_view state) {
  throw Error(Fault::kEnvironment, fmt::format("the checkpoint file {} is {}", path, state),
              "every process must see the same checkpoint directory; if they do, restore the file from a backup");
}

bool Matches(const Digest& digest, const pb::StoredFile& file) {
  return digest.size == file.size() && digest.checksum == file.checksum();
}

// RocksDB may write to its other files.
bool IsTable(const pb::StoredFile& file) { return file.name().ends_with(".sst"); }

bool LinkIfIntact(const std::string& existing, const pb::StoredFile& file, const std::string& path,
                  const TransferLimit& limit) {
  if (!existing.starts_with('/') || !HardLink(existing, path)) return false;
  if (Matches(Copy(*LocalFileSystem().Open(path, 0), nullptr, limit), file)) return true;
  LocalFileSystem().Remove(path);
  return false;
}

// The attempt and the checkpoint with which an upload's name begins. Before format version 3 it named no checkpoint. A
// file that is no upload comes after all attempts.
std::pair<uint32_t, CheckpointId> OriginOfUpload(std::string_view name) {
  uint32_t attempt = UINT32_MAX;
  const char* const after_attempt = std::from_chars(name.begin(), name.end(), attempt).ptr;
  if (after_attempt == name.end()) return {attempt, CheckpointId()};
  uint64_t checkpoint = 0;
  const char* const after_checkpoint = std::from_chars(after_attempt + 1, name.end(), checkpoint).ptr;
  const bool has_checkpoint = after_checkpoint != name.end() && *after_checkpoint == '-';
  return {attempt, has_checkpoint ? CheckpointId(checkpoint) : CheckpointId()};
}

}  // namespace

std::vector<pb::StoredFile*> UploadsOf(pb::NodeSnapshot& node) {
  std::vector<pb::StoredFile*> uploads;
  if (!node.has_keyed()) return uploads;
  for (pb::StoredFile& file : *node.mutable_keyed()->mutable_files()) {
    if (file.has_upload()) uploads.push_back(&file);
  }
  return uploads;
}

void AddUploadNames(const pb::NodeSnapshot& node, UploadNames& names) {
  for (const pb::StoredFile& file : node.keyed().files()) {
    if (file.has_upload()) names.insert(file.upload());
  }
}

void AddUploadNames(const pb::Manifest& manifest, UploadNames& names) {
  for (const pb::NodeSnapshot& node : manifest.nodes()) AddUploadNames(node, names);
}

CheckpointFiles CheckpointFiles::At(CheckpointId checkpoint) const {
  CheckpointFiles files = *this;
  files.checkpoint_ = checkpoint;
  return files;
}

void CheckpointFiles::Upload(const std::string& local_directory, pb::KeyedSnapshot& snapshot) const {
  std::vector<pb::StoredFile*> uploads;
  for (pb::StoredFile& file : *snapshot.mutable_files()) {
    if (file.place_case() != pb::StoredFile::PLACE_NOT_SET) continue;
    if (file.size() > kLargestInlineFile || IsTable(file)) {
      uploads.push_back(&file);
      continue;
    }
    file.set_content(LocalFileSystem().ReadAll(fmt::format("{}/{}", local_directory, file.name())));
    file.set_size(file.content().size());
    file.set_checksum(HashBytes(file.content()));
  }
  ForEachInParallel(uploads.size(), kRequestsAtOnce, [&](size_t place) {
    pb::StoredFile& file = *uploads[place];
    limit_->WithRoomFor(file.size(), [&] { file = UploadFile(fmt::format("{}/{}", local_directory, file.name())); });
  });
}

pb::StoredFile CheckpointFiles::UploadFile(const std::string& local_path) const {
  pb::StoredFile file;
  file.set_name(std::string(FileName(local_path)));
  const std::string path = NameUpload(file);
  Digest digest;
  if (IsTable(file) && storage_->Adopt(local_path, path)) {
    digest = Copy(*LocalFileSystem().Open(local_path, 0), nullptr, *limit_);
  } else {
    const std::unique_ptr<FileWriter> writer = storage_->Create(path);
    digest = Copy(*LocalFileSystem().Open(local_path, 0), writer.get(), *limit_);
    writer->Close();
    if (IsTable(file) && !copies_.empty()) HardLink(local_path, CopyOf(file));
  }
  file.set_size(digest.size);
  file.set_checksum(digest.checksum);
  return file;
}

void CheckpointFiles::Download(const pb::KeyedSnapshot& snapshot, const std::string& local_directory) const {
  ForEachInParallel(snapshot.files_size(), kDownloadsAtOnce,
                    [&](size_t place) { DownloadFile(snapshot.files(static_cast<int>(place)), local_directory); });
}

BorrowedFiles CheckpointFiles::Borrow(const pb::KeyedSnapshot& snapshot, const std::string& local_directory) const {
  BorrowedFiles borrowed{storage_};
  for (const pb::StoredFile& file : snapshot.files()) {
    if (IsTable(file) && file.has_upload()) {
      borrowed.by_name[file.name()] = {.path = PathOf(file), .size = file.size()};
    } else {
      DownloadFile(file, local_directory);
    }
  }
  return borrowed;
}

void CheckpointFiles::DownloadFile(const pb::StoredFile& file, const std::string& local_directory) const {
  const std::string path = fmt::format("{}/{}", local_directory, FileName(file.name()));
  const bool has_copies = IsTable(file) && !copies_.empty();
  if (has_copies && LinkIfIntact(CopyOf(file), file, path, *limit_)) return;
  if (IsTable(file) && LinkIfIntact(PathOf(file), file, path, *limit_)) return;
  const std::unique_ptr<FileWriter> writer = LocalFileSystem().Create(path);
  if (file.has_upload()) {
    Read(file, *writer);
  } else {
    writer->Write(file.content());
  }
  if (!has_copies) return;
  LocalFileSystem().Remove(CopyOf(file));
  HardLink(path, CopyOf(file));
}

void CheckpointFiles::CopyTo(const CheckpointFiles& target, std::span<pb::StoredFile* const> files) const {
  ForEachInParallel(files.size(), kRequestsAtOnce, [&](size_t place) {
    pb::StoredFile& copy = *files[place];
    const pb::StoredFile original = copy;
    limit_->WithRoomFor(original.size(), [&] {
      const std::unique_ptr<FileWriter> writer = target.storage_->Create(target.NameUpload(copy));
      Read(original, *writer);
      writer->Close();
    });
  });
}

void CheckpointFiles::RemoveUploadsBut(const UploadNames& needed) const {
  const std::vector<std::string> obsolete = ListObsolete(*storage_, directory_, needed);
  ForEachInParallel(obsolete.size(), kRequestsAtOnce, [&](size_t place) {
    limit_->RequireWanted();
    storage_->Remove(obsolete[place]);
  });
}

void CheckpointFiles::RemoveCopiesBut(const UploadNames& needed) const {
  if (copies_.empty()) return;
  for (const std::string& path : ListObsolete(LocalFileSystem(), copies_, needed)) LocalFileSystem().Remove(path);
}

std::vector<std::string> CheckpointFiles::ListObsolete(FileSystem& files, const std::string& folder,
                                                       const UploadNames& needed) const {
  std::vector<std::string> obsolete;
  for (const FileInfo& file : files.List(folder)) {
    const std::string_view name = FileName(file.path);
    if (OriginOfUpload(name) <= std::pair(attempt_, checkpoint_) && !needed.contains(name))
      obsolete.push_back(file.path);
  }
  return obsolete;
}

std::string CheckpointFiles::NameUpload(pb::StoredFile& file) const {
  file.set_upload(fmt::format("{}-{}-{}-{}", attempt_, checkpoint_, RandomId(), FileName(file.name())));
  return PathOf(file);
}

std::string CheckpointFiles::PathOf(const pb::StoredFile& file) const {
  return fmt::format("{}/{}", directory_, FileName(file.upload()));
}

std::string CheckpointFiles::CopyOf(const pb::StoredFile& file) const {
  return fmt::format("{}/{}", copies_, FileName(file.upload()));
}

void CheckpointFiles::Read(const pb::StoredFile& file, FileWriter& into) const {
  const std::string path = PathOf(file);
  if (!storage_->Stat(path)) ThrowUnusable(path, "missing");
  if (!Matches(Copy(*storage_->Open(path, 0), &into, *limit_), file)) ThrowUnusable(path, "damaged");
}

}  // namespace millrace
