#include "state/manifest_log.h"

#include <fmt/core.h>

#include <charconv>

#include "core/error.h"
#include "core/log.h"
#include "state/checkpoint_files.h"
#include "state/record_file.h"

namespace millrace {
namespace {

constexpr RecordFormat kManifestFormat{"MILLCKPT", 1, "checkpoint manifest"};
constexpr std::string_view kManifestPrefix = "manifest-";

}  // namespace

std::optional<pb::Manifest> ManifestLog::ReadNewest() {
  const std::vector<uint64_t> numbers = ListNumbers();
  if (numbers.empty()) return std::nullopt;
  newest_ = numbers.back();
  pb::Manifest manifest;
  ReadRecord(*storage_, PathOf(newest_), kManifestFormat, manifest);
  return manifest;
}

void ManifestLog::Publish(const pb::Manifest& manifest) {
  const uint64_t number = newest_ + 1;
  const bool created = storage_->CreateIfAbsent(PathOf(number), EncodeRecord(kManifestFormat, manifest));
  // The number is also free if a successor has used it and deleted it since.
  const std::vector<uint64_t> numbers = ListNumbers();
  if (!created || numbers.empty() || numbers.back() != number) {
    throw Error(Fault::kEnvironment, fmt::format("another job manager has written checkpoints to {}", directory_),
                "run one job manager for each data directory");
  }
  newest_ = number;
  try {
    for (const uint64_t older : numbers) {
      if (older < number) storage_->Remove(PathOf(older));
    }
    CheckpointFiles(*storage_, directory_, manifest.attempt()).RemoveUnnamed(manifest);
  } catch (const Error& error) {
    log::Warning("an old checkpoint was not deleted: {}", error.what());
  }
}

// Ascending, because the numbers are padded and a listing is sorted.
std::vector<uint64_t> ManifestLog::ListNumbers() const {
  std::vector<uint64_t> numbers;
  for (const FileInfo& file : storage_->List(directory_)) {
    const std::string_view name = FileName(file.path);
    if (!name.starts_with(kManifestPrefix)) continue;
    uint64_t number = 0;
    std::from_chars(name.begin() + kManifestPrefix.size(), name.end(), number);
    if (file.path == PathOf(number)) numbers.push_back(number);
  }
  return numbers;
}

std::string ManifestLog::PathOf(uint64_t number) const {
  return fmt::format("{}/{}{:012}", directory_, kManifestPrefix, number);
}

}  // namespace millrace
