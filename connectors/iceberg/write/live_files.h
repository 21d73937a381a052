#pragma once

#include "connectors/iceberg/catalogs/table.h"
#include "connectors/iceberg/read/deletes.h"
#include "core/ids.h"

namespace millrace::connectors::iceberg {

// The files of a table's current snapshot, without their statistics. It reads each manifest once.
class LiveFiles {
 public:
  // Without `has_foreign_data`, it leaves out the data files that others have written, which may be very many.
  explicit LiveFiles(bool has_foreign_data) : has_foreign_data_(has_foreign_data) {}

  // Catches up with the table as it was last loaded. It ends the life of every entry.
  void Update(Table& table);

  bool has_foreign_data() const { return has_foreign_data_; }
  const std::vector<Manifest>& manifests() const { return manifests_; }
  const std::vector<ManifestEntry>& EntriesOf(const Manifest& manifest) const { return entries_.at(manifest.path); }
  void ForEach(const std::function<void(const ManifestEntry&)>& visit) const;
  // For the data files of the table.
  DeleteIndex IndexDeletes(const TableMetadata& table) const;

 private:
  const bool has_foreign_data_;
  std::string manifest_list_;
  std::vector<Manifest> manifests_;
  std::map<std::string, std::vector<ManifestEntry>> entries_;
};

// How state names a data file.
inline uint64_t FileId(const ContentFile& file) { return HashBytes(file.path()); }

}  // namespace millrace::connectors::iceberg
