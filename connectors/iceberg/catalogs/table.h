#pragma once

#include "connectors/iceberg/catalogs/catalog.h"
#include "connectors/iceberg/spec/manifests.h"

namespace millrace::connectors::iceberg {

// A table in its catalog, as it was when it was last loaded. Used by one thread.
class Table {
 public:
  // Throws kEnvironment if there is none.
  Table(const CatalogOptions& catalog, TableName name, TaskLease lease, size_t max_record_bytes);
  Table(const Table&) = delete;

  const TableName& name() const { return name_; }
  const TaskLease& lease() const { return lease_; }
  // The reference lasts until the next Refresh or Commit.
  const TableMetadata& metadata() const { return *loaded_.metadata; }
  std::shared_ptr<const TableMetadata> SharedMetadata() const { return loaded_.metadata; }
  TableFiles& files() { return files_; }
  ReadContext reading() { return {files_, max_record_bytes_}; }

  // Waits a while for a catalog that is away. Throws kEnvironment if the table has been dropped.
  void Refresh();
  // As Catalog::Commit. Returns false if another writer has committed first.
  bool Commit(const MetadataChange& change);
  // Refreshes the table and calls `attempt`, until that returns true. It also goes on after a transient Error, so an
  // attempt must look whether the one before it has succeeded after all.
  void Insist(const std::function<bool()>& attempt);

  // Locations for new files.
  std::string DataLocation(std::string_view name) const;
  std::string MetadataLocation(std::string_view name) const;

 private:
  LoadedTable Load();
  void TakeCredentials(const OptionMap& storage);

  const TableName name_;
  const TaskLease lease_;
  const size_t max_record_bytes_;
  const std::unique_ptr<Catalog> catalog_;
  LoadedTable loaded_;
  TableFiles files_{OptionMap()};
  SteadyTime renew_credentials_at_ = SteadyTime::Never();
};

}  // namespace millrace::connectors::iceberg
