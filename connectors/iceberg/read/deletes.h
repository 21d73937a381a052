#pragma once

#include <absl/container/flat_hash_map.h>

#include "connectors/iceberg/read/file_rows.h"
#include "core/data/row_encoding.h"

namespace millrace::connectors::iceberg {

// The delete files of a snapshot, by the data files that they apply to.
class DeleteIndex {
 public:
  // The entry must outlive it.
  void Add(const ManifestEntry& deletes, const TableMetadata& table);
  std::vector<const ManifestEntry*> For(const ManifestEntry& data) const;

 private:
  using Entries = std::vector<const ManifestEntry*>;

  absl::flat_hash_map<std::string, Entries> by_file_;
  std::map<std::pair<int32_t, std::string>, Entries> by_partition_;
  Entries global_;
};

// Works out which rows of a data file are deleted. It keeps the delete files that it has read while they fit in
// `memory_bytes`, and goes through the others again for each data file.
class DeleteReader {
 public:
  // For each data file, by its path.
  using Positions = absl::flat_hash_map<std::string, std::vector<int64_t>>;

  DeleteReader(ReadContext context, size_t memory_bytes) : context_(context), memory_bytes_(memory_bytes) {}

  std::vector<bool> DeletedRows(const TableMetadata& table, const ManifestEntry& data,
                                std::span<const ManifestEntry* const> deletes);
  // Those of a file of position deletes, in one or more pieces.
  void ForEachPosition(const TableMetadata& table, const ContentFile& deletes,
                       const std::function<void(const Positions&)>& visit);

 private:
  void ApplyVector(const ContentFile& vector, const std::function<void(int64_t)>& remove) const;
  void ApplyEqualities(const TableMetadata& table, const ContentFile& data, std::span<const ContentFile* const> deletes,
                       const std::function<void(int64_t)>& remove);
  void ForEachKey(const TableMetadata& table, const ContentFile& deletes, const FieldSelection& key,
                  const std::function<void(const EncodedRows&)>& visit);
  // Returns false if it will not fit, even alone.
  bool MakeRoom(size_t bytes);

  const ReadContext context_;
  const size_t memory_bytes_;
  size_t cached_bytes_ = 0;
  absl::flat_hash_map<std::string, Positions> positions_;
  absl::flat_hash_map<std::string, std::vector<EncodedRows>> keys_;
};

// The columns of a file of position deletes.
std::vector<SchemaField> PositionDeleteFields();

}  // namespace millrace::connectors::iceberg
