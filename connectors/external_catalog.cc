#include "connectors/external_catalog.h"

#include <fmt/format.h>

namespace millrace::connectors {

// Each is defined in its connector's folder.
CatalogType IcebergCatalogType();
CatalogType JdbcCatalogType();

namespace {

[[noreturn]] void RefuseChange() {
  throw Error(Fault::kUnsupported, "this catalog only lists what its database has",
              "make the change in the database, or use a TEMPORARY table");
}

std::string_view WayAround(std::string_view type) {
  if (type == "hive") return "declare the folders of its tables with the filesystem connector";
  if (type == "paimon" || type == "hudi" || type == "delta-catalog") {
    return "declare its tables with CREATE TABLE and the jar of their connector, or keep them in 'type' = 'iceberg'";
  }
  return "the types are 'generic_in_memory', 'iceberg', 'jdbc' and 'state'";
}

}  // namespace

void ExternalCatalog::PutDatabase(const std::string&, const OptionMap&) { RefuseChange(); }
void ExternalCatalog::DropDatabase(const std::string&) { RefuseChange(); }
void ExternalCatalog::CreateTable(const std::string&, const std::string&, const ExternalTable&) { RefuseChange(); }
void ExternalCatalog::AlterTable(const std::string&, const std::string&, const ExternalTable&) { RefuseChange(); }
void ExternalCatalog::RenameTable(const std::string&, const std::string&, const std::string&) { RefuseChange(); }
void ExternalCatalog::DropTable(const std::string&, const std::string&) { RefuseChange(); }

static std::vector<CatalogType>& CatalogTypes() {
  static std::vector<CatalogType> types{IcebergCatalogType(), JdbcCatalogType()};
  return types;
}

void AddCatalogType(CatalogType type) { CatalogTypes().push_back(type); }

CatalogType FindCatalogType(const std::string& name) {
  for (const CatalogType& type : CatalogTypes()) {
    if (type.name == name) return type;
  }
  throw Error(Fault::kUnsupported, fmt::format("a catalog of type '{}' is not supported", Sample(name)),
              std::string(WayAround(name)));
}

}  // namespace millrace::connectors
