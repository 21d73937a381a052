#include "state/checkpoints/checkpoint_files.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <charconv>
#include <set>

#include "core/data/buffer.h"
#include "core/error.h"
#include "core/ids.h"
#include "core/process/parallel.h"

namespace millrace {
namespace {

constexpr uint64_t kLargestInlineFile = 32 << 10;
// One stream from S3 spends most of its time waiting for answers.
constexpr size_t kTransfersAtOnce = 4;

struct Digest {
  uint64_t size = 0;
  uint64_t checksum = 0;
};

// With no writer, it only reads.
Digest Copy(FileReader& from, FileWriter* to) {
  constexpr size_t kChunk = 256 << 10;
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> hash(XXH3_createState(), XXH3_freeState);
  XXH3_64bits_reset(hash.get());
  Buffer chunk;
  chunk.Resize(kChunk);
  uint64_t size = 0;
  while (const size_t count = from.Read(chunk.data(), kChunk)) {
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

bool LinkIfIntact(const std::string& existing, const pb::StoredFile& file, const std::string& path) {
  if (!existing.starts_with('/') || !HardLink(existing, path)) return false;
  if (Matches(Copy(*LocalFileSystem().Open(path, 0), nullptr), file)) return true;
  LocalFileSystem().Remove(path);
  return false;
}

}  // namespace

pb::StoredFile CheckpointFiles::Upload(const FileInfo& local) const {
  pb::StoredFile file;
  file.set_name(std::string(FileName(local.path)));
  Digest digest;
  if (local.size <= kLargestInlineFile && !IsTable(file)) {
    file.set_content(LocalFileSystem().ReadAll(local.path));
    digest = {file.content().size(), HashBytes(file.content())};
  } else if (const std::string path = NameUpload(file); IsTable(file) && storage_->Adopt(local.path, path)) {
    digest = Copy(*LocalFileSystem().Open(local.path, 0), nullptr);
  } else {
    const std::unique_ptr<FileWriter> writer = storage_->Create(path);
    digest = Copy(*LocalFileSystem().Open(local.path, 0), writer.get());
    writer->Close();
    if (IsTable(file) && !copies_.empty()) HardLink(local.path, CopyOf(file));
  }
  file.set_size(digest.size);
  file.set_checksum(digest.checksum);
  return file;
}

void CheckpointFiles::Download(const pb::KeyedSnapshot& snapshot, const std::string& local_directory) const {
  ForEachInParallel(snapshot.files_size(), kTransfersAtOnce,
                    [&](size_t place) { DownloadFile(snapshot.files(static_cast<int>(place)), local_directory); });
}

void CheckpointFiles::DownloadFile(const pb::StoredFile& file, const std::string& local_directory) const {
  const std::string path = fmt::format("{}/{}", local_directory, FileName(file.name()));
  const bool has_copies = IsTable(file) && !copies_.empty();
  if (has_copies && LinkIfIntact(CopyOf(file), file, path)) return;
  if (IsTable(file) && LinkIfIntact(PathOf(file), file, path)) return;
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

void CheckpointFiles::RemoveCopiesBut(const std::set<std::string>& uploads) const {
  if (copies_.empty()) return;
  for (const FileInfo& copy : LocalFileSystem().List(copies_)) {
    if (!uploads.contains(std::string(FileName(copy.path)))) LocalFileSystem().Remove(copy.path);
  }
}

void CheckpointFiles::CopyTo(const CheckpointFiles& target, pb::KeyedSnapshot& snapshot) const {
  ForEachInParallel(snapshot.files_size(), kTransfersAtOnce, [&](size_t place) {
    pb::StoredFile& copy = *snapshot.mutable_files(static_cast<int>(place));
    if (!copy.has_upload()) return;
    const pb::StoredFile original = copy;
    const std::unique_ptr<FileWriter> writer = target.storage_->Create(target.NameUpload(copy));
    Read(original, *writer);
    writer->Close();
  });
}

std::string CheckpointFiles::NameUpload(pb::StoredFile& file) const {
  file.set_upload(fmt::format("{}-{}-{}", attempt_, RandomId(), FileName(file.name())));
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
  if (!Matches(Copy(*storage_->Open(path, 0), &into), file)) ThrowUnusable(path, "damaged");
}

void CheckpointFiles::RemoveUnnamed(const pb::Manifest& manifest) const {
  std::set<std::string_view> named;
  for (const pb::NodeSnapshot& node : manifest.nodes()) {
    for (const pb::StoredFile& file : node.keyed().files()) named.insert(file.upload());
  }
  for (const FileInfo& file : storage_->List(directory_)) {
    const std::string_view name = FileName(file.path);
    uint32_t attempt = UINT32_MAX;
    std::from_chars(name.begin(), name.end(), attempt);
    if (attempt <= attempt_ && !named.contains(name)) storage_->Remove(file.path);
  }
}

}  // namespace millrace
