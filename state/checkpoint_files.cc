#include "state/checkpoint_files.h"

#include <fmt/core.h>
#include <xxhash.h>

#include <charconv>
#include <set>

#include "core/buffer.h"
#include "core/error.h"
#include "core/ids.h"

namespace millrace {
namespace {

constexpr uint64_t kLargestInlineFile = 32 << 10;

struct Digest {
  uint64_t size = 0;
  uint64_t checksum = 0;
};

Digest Copy(FileReader& from, FileWriter& to) {
  constexpr size_t kChunk = 256 << 10;
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> hash(XXH3_createState(), XXH3_freeState);
  XXH3_64bits_reset(hash.get());
  Buffer chunk;
  chunk.Resize(kChunk);
  uint64_t size = 0;
  while (const size_t count = from.Read(chunk.data(), kChunk)) {
    XXH3_64bits_update(hash.get(), chunk.data(), count);
    to.Write({chunk.data(), count});
    size += count;
  }
  return {size, XXH3_64bits_digest(hash.get())};
}

[[noreturn]] void ThrowUnusable(const std::string& path, std::string_view state) {
  throw Error(Fault::kEnvironment, fmt::format("the checkpoint file {} is {}", path, state),
              "every process must see the same checkpoint directory; if they do, restore the file from a backup");
}

}  // namespace

std::string_view FileName(std::string_view path) { return path.substr(path.rfind('/') + 1); }

pb::StoredFile CheckpointFiles::Upload(const FileInfo& local) const {
  pb::StoredFile file;
  file.set_name(std::string(FileName(local.path)));
  Digest digest;
  if (local.size <= kLargestInlineFile && !file.name().ends_with(".sst")) {
    file.set_content(LocalFileSystem().ReadAll(local.path));
    digest = {file.content().size(), HashBytes(file.content())};
  } else {
    const std::unique_ptr<FileWriter> writer = CreateUpload(file);
    digest = Copy(*LocalFileSystem().Open(local.path, 0), *writer);
    writer->Close();
  }
  file.set_size(digest.size);
  file.set_checksum(digest.checksum);
  return file;
}

void CheckpointFiles::Download(const pb::StoredFile& file, const std::string& local_directory) const {
  const std::unique_ptr<FileWriter> writer =
      LocalFileSystem().Create(fmt::format("{}/{}", local_directory, FileName(file.name())));
  file.has_upload() ? Read(file, *writer) : writer->Write(file.content());
}

pb::StoredFile CheckpointFiles::CopyTo(const CheckpointFiles& target, const pb::StoredFile& file) const {
  pb::StoredFile copy = file;
  if (!file.has_upload()) return copy;
  const std::unique_ptr<FileWriter> writer = target.CreateUpload(copy);
  Read(file, *writer);
  writer->Close();
  return copy;
}

std::unique_ptr<FileWriter> CheckpointFiles::CreateUpload(pb::StoredFile& file) const {
  file.set_upload(fmt::format("{}-{}-{}", attempt_, RandomId(), FileName(file.name())));
  return storage_->Create(directory_ + "/" + file.upload());
}

void CheckpointFiles::Read(const pb::StoredFile& file, FileWriter& into) const {
  const std::string path = fmt::format("{}/{}", directory_, FileName(file.upload()));
  if (!storage_->Stat(path)) ThrowUnusable(path, "missing");
  const Digest digest = Copy(*storage_->Open(path, 0), into);
  if (digest.size != file.size() || digest.checksum != file.checksum()) ThrowUnusable(path, "damaged");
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
