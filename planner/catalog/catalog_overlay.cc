#include "planner/catalog/catalog_overlay.h"

#include <map>

namespace millrace::planner {
namespace {

using connectors::ExternalCatalog;
using connectors::ExternalTable;

// Nothing stands for what has been dropped.
template <typename Value>
using ChangesByName = std::map<std::string, std::optional<Value>>;

template <typename Value>
std::vector<std::string> NamesAfter(const ChangesByName<Value>& changes, std::vector<std::string> names) {
  std::erase_if(names, [&](const std::string& name) { return changes.contains(name); });
  for (const auto& [name, value] : changes) {
    if (value) names.push_back(name);
  }
  return names;
}

class CatalogOverlay final : public ExternalCatalog {
 public:
  explicit CatalogOverlay(ExternalCatalog* server) : server_(server) {}

  std::vector<std::string> ListDatabases() override {
    return NamesAfter(databases_, server_ != nullptr ? server_->ListDatabases() : std::vector<std::string>());
  }
  std::optional<OptionMap> FindDatabase(const std::string& database) override {
    if (server_ == nullptr) return OptionMap();
    return databases_.contains(database) ? databases_.at(database) : server_->FindDatabase(database);
  }
  std::vector<std::string> ListTables(const std::string& database) override {
    return NamesAfter(tables_[database],
                      IsOnServer(database) ? server_->ListTables(database) : std::vector<std::string>());
  }
  std::optional<ExternalTable> FindTable(const std::string& database, const std::string& name) override {
    if (tables_[database].contains(name)) return tables_[database][name];
    return IsOnServer(database) ? server_->FindTable(database, name) : std::nullopt;
  }

  void PutDatabase(const std::string& database, const OptionMap& properties) override {
    databases_[database] = properties;
  }
  void DropDatabase(const std::string& database) override { databases_[database].reset(); }
  void CreateTable(const std::string& database, const std::string& name, const ExternalTable& table) override {
    tables_[database][name] = table;
  }
  void AlterTable(const std::string& database, const std::string& name, const ExternalTable& edited) override {
    tables_[database][name] = edited;
  }
  void RenameTable(const std::string& database, const std::string& name, const std::string& new_name) override {
    tables_[database][new_name] = FindTable(database, name);
    DropTable(database, name);
  }
  void DropTable(const std::string& database, const std::string& name) override { tables_[database][name].reset(); }

 private:
  bool IsOnServer(const std::string& database) const { return server_ != nullptr && server_->FindDatabase(database); }

  ExternalCatalog* const server_;
  ChangesByName<OptionMap> databases_;
  std::map<std::string, ChangesByName<ExternalTable>> tables_;
};

}  // namespace

std::unique_ptr<ExternalCatalog> MakeCatalogOverlay(ExternalCatalog* server) {
  return std::make_unique<CatalogOverlay>(server);
}

}  // namespace millrace::planner
