#pragma once

#include <array>
#include <functional>

#include "connectors/iceberg/iceberg.pb.h"
#include "connectors/iceberg/spec/metadata.h"
#include "io/file.h"

// A snapshot has a manifest list, which names manifests, which name files. Every Error names the file that is at fault.
namespace millrace::connectors::iceberg {

using ContentFile = pb::IcebergFile;

// The reserved ids of the columns of position deletes.
inline constexpr int32_t kFilePathId = 2'147'483'546;
inline constexpr int32_t kPositionId = 2'147'483'545;

struct ManifestEntry {
  enum Status : uint8_t { kExisting = 0, kAdded = 1, kDeleted = 2 };

  Status status = kAdded;
  int64_t snapshot = 0;
  int64_t sequence = 0;       // Of its rows: deletes apply by this.
  int64_t file_sequence = 0;  // At which the file was added.
  ContentFile file;
};

struct Manifest {
  // Of one partition field, over all the files.
  struct Summary {
    bool has_nulls = true;
    std::optional<bool> has_nans;
    std::optional<std::string> least;
    std::optional<std::string> greatest;
  };

  bool HasLiveFiles() const {
    return !has_counts || files[ManifestEntry::kAdded] + files[ManifestEntry::kExisting] > 0;
  }

  std::string path;
  int64_t bytes = 0;
  int32_t spec_id = 0;
  bool has_deletes = false;  // Whether its files are delete files.
  int64_t sequence = 0;
  int64_t least_sequence = 0;
  int64_t snapshot = 0;
  bool has_counts = true;          // Version 1 may lack them.
  std::array<int64_t, 3> files{};  // By status.
  std::array<int64_t, 3> rows{};
  std::vector<Summary> summaries;
};

// How a table's own files are read.
struct ReadContext {
  FileSystem& files;
  size_t max_record_bytes = 0;
};

std::vector<Manifest> ReadManifestList(const ReadContext& context, const Snapshot& snapshot);

enum class Statistics : uint8_t { kOmitted, kIncluded };  // The bounds of a delete file are always included.
// Gives every entry, the deleted ones too, with what it inherits from the manifest.
void ReadManifest(const ReadContext& context, const TableMetadata& table, const Manifest& manifest,
                  Statistics statistics, const std::function<void(ManifestEntry&)>& visit);

// Both write version 2. The files of the entries have one spec, and are all data or all deletes.
Manifest WriteManifest(FileSystem& files, const std::string& path, const TableMetadata& table, const Snapshot& snapshot,
                       std::span<const ManifestEntry> entries);
void WriteManifestList(FileSystem& files, const Snapshot& snapshot, std::span<const Manifest> manifests);

void WriteWholeFile(FileSystem& files, const std::string& path, std::string_view content);

}  // namespace millrace::connectors::iceberg
