#include "planner/catalog/memory_catalog.h"

#include "planner/catalog/object_name.h"

namespace millrace::planner {

MemoryCatalog::MemoryCatalog(NamespaceInfo info, std::string default_database)
    : info_(std::move(info)), default_database_(std::move(default_database)) {
  databases_.try_emplace(default_database_);
}

std::vector<std::string> MemoryCatalog::ListDatabases() const {
  std::vector<std::string> names;
  names.reserve(databases_.size());
  for (const auto& [name, database] : databases_) names.push_back(name);
  return names;
}

std::optional<NamespaceInfo> MemoryCatalog::FindDatabase(const std::string& database) const {
  const auto found = databases_.find(database);
  if (found == databases_.end()) return std::nullopt;
  return found->second.info;
}

void MemoryCatalog::PutDatabase(const std::string& database, NamespaceInfo info) {
  databases_[database].info = std::move(info);
}

void MemoryCatalog::DropDatabase(const std::string& database) { databases_.erase(database); }

std::vector<std::string> MemoryCatalog::ListTables(const std::string& database) const {
  std::vector<std::string> names;
  for (const auto& [name, table] : databases_.at(database).tables) names.push_back(name);
  return names;
}

std::vector<std::string> MemoryCatalog::ListViews(const std::string& database) const {
  std::vector<std::string> names;
  for (const auto& [name, table] : databases_.at(database).tables) {
    if (table->view) names.push_back(name);
  }
  return names;
}

std::shared_ptr<const CatalogTable> MemoryCatalog::FindTable(const std::string& database,
                                                             const std::string& name) const {
  const auto& tables = databases_.at(database).tables;
  const auto found = tables.find(name);
  return found != tables.end() ? found->second : nullptr;
}

void MemoryCatalog::PutTable(const std::string& database, const std::string& name, CatalogTable table) {
  databases_.at(database).tables[name] = std::make_shared<const CatalogTable>(std::move(table));
}

void MemoryCatalog::RenameTable(const std::string& database, const std::string& name, const std::string& new_name) {
  auto& tables = databases_.at(database).tables;
  tables.emplace(new_name, tables.at(name));
  tables.erase(name);
}

void MemoryCatalog::DropTable(const std::string& database, const std::string& name) {
  databases_.at(database).tables.erase(name);
}

MemoryCatalog MakeDefaultCatalog() { return {{.options = {{"type", "generic_in_memory"}}}, DatabaseName().database}; }

}  // namespace millrace::planner
