#pragma once

#include <memory>

#include "connectors/iceberg/catalogs/catalog_options.h"
#include "connectors/iceberg/catalogs/table_files.h"
#include "connectors/iceberg/spec/metadata.h"

namespace millrace::connectors::iceberg {

// A database is a namespace just below the catalog's base.
struct TableName {
  std::string ToString() const { return Sample(database + "." + table); }

  std::string database;
  std::string table;
};

struct LoadedTable {
  std::string metadata_location;
  std::shared_ptr<const TableMetadata> metadata;
  OptionMap storage;  // The properties with which its files are reached. They may hold credentials that expire.
};

// Used by one thread. A call throws kTransient if the catalog is out of reach.
class Catalog {
 public:
  virtual ~Catalog() = default;

  virtual std::vector<std::string> ListDatabases() = 0;
  virtual std::optional<OptionMap> FindDatabase(const std::string& database) = 0;
  // Creates it, or replaces its properties.
  virtual void PutDatabase(const std::string& database, const OptionMap& properties) = 0;
  virtual void DropDatabase(const std::string& database) = 0;

  virtual std::vector<std::string> ListTables(const std::string& database) = 0;
  virtual std::optional<LoadedTable> Load(const TableName& name) = 0;
  // Returns false if the name is taken.
  virtual bool Create(const TableName& name, const NewTable& table) = 0;
  // Gives nothing if another writer has committed first. After an Error the change may or may not have been made.
  virtual std::optional<LoadedTable> Commit(const TableName& name, const LoadedTable& base,
                                            const MetadataChange& change) = 0;
  virtual void Rename(const TableName& name, const std::string& new_name) = 0;
  // Deletes its files too, as Flink does.
  virtual void Drop(const TableName& name) = 0;
};

// None of them connects before its first call.
std::unique_ptr<Catalog> OpenCatalog(const CatalogOptions& options, const TaskLease& lease);
std::unique_ptr<Catalog> OpenRestCatalog(const CatalogOptions& options);
std::unique_ptr<Catalog> OpenHadoopCatalog(const CatalogOptions& options);
std::unique_ptr<Catalog> OpenJdbcCatalog(const CatalogOptions& options, const TaskLease& lease);

// The rest is for the two catalogs that keep metadata files themselves.

LoadedTable ReadMetadataFile(TableFiles& files, const std::string& location, const OptionMap& storage);
// Deletes the metadata files that the table no longer lists, if its properties ask for that.
void DiscardOldMetadata(TableFiles& files, const TableMetadata& before, const TableMetadata& after);
// Deletes what the table's snapshots name, unless its properties say that it shares files with others.
void DiscardTable(TableFiles& files, const LoadedTable& table);
// The folder of a database, or of a table in it. Throws for a name that would lead elsewhere.
std::string FolderInWarehouse(const CatalogOptions& options, std::initializer_list<std::string_view> names);

}  // namespace millrace::connectors::iceberg
