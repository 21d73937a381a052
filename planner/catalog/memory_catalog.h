#pragma once

#include <map>

#include "planner/catalog/catalog.h"

namespace millrace::planner {

// A catalog of the type 'generic_in_memory'. A copy is cheap, since it shares the tables, which never change in place.
class MemoryCatalog final : public Catalog {
 public:
  // It starts with its default database.
  MemoryCatalog(NamespaceInfo info, std::string default_database);

  // Whether one is a copy of the other, and neither has changed.
  bool IsSameAs(const MemoryCatalog& other) const { return info_ == other.info_ && databases_ == other.databases_; }

  NamespaceInfo Info() const override { return info_; }
  void SetInfo(NamespaceInfo info) override { info_ = std::move(info); }
  std::string DefaultDatabase() const override { return default_database_; }

  std::vector<std::string> ListDatabases() const override;
  std::optional<NamespaceInfo> FindDatabase(const std::string& database) const override;
  void PutDatabase(const std::string& database, NamespaceInfo info) override;
  void DropDatabase(const std::string& database) override;

  std::vector<std::string> ListTables(const std::string& database) const override;
  std::vector<std::string> ListViews(const std::string& database) const override;
  std::shared_ptr<const CatalogTable> FindTable(const std::string& database, const std::string& name) const override;
  void PutTable(const std::string& database, const std::string& name, CatalogTable table) override;
  void RenameTable(const std::string& database, const std::string& name, const std::string& new_name) override;
  void DropTable(const std::string& database, const std::string& name) override;

 private:
  struct Database {
    NamespaceInfo info;
    std::map<std::string, std::shared_ptr<const CatalogTable>> tables;

    bool operator==(const Database&) const = default;
  };

  NamespaceInfo info_;
  std::string default_database_;
  std::map<std::string, Database> databases_;
};

// default_catalog, as a session starts with it.
MemoryCatalog MakeDefaultCatalog();

}  // namespace millrace::planner
