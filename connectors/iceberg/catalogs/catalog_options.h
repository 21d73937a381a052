#pragma once

#include "connectors/jdbc/jdbc_table.h"

namespace millrace::connectors::iceberg {

// Where a catalog is, and how it and its files are reached. It holds secrets.
struct CatalogOptions {
  enum class Kind : uint8_t { kRest, kHadoop, kJdbc };

  static CatalogOptions Read(const std::string& name, Options& options);
  // Whether an option of a table belongs to its catalog, and so is no property of the table.
  static bool IsKey(std::string_view key);

  std::string Get(std::string_view key, std::string fallback = {}) const;

  std::string name;
  Kind kind = Kind::kRest;
  std::string warehouse;
  JdbcUrl database;
  std::vector<std::string> base_namespace;
  OptionMap properties;  // Those of Iceberg's own clients, such as 'uri' and 's3.endpoint'.
};

}  // namespace millrace::connectors::iceberg
