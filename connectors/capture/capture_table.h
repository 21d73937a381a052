#pragma once

#include <optional>
#include <string>

#include "connectors/jdbc/jdbc_table.h"
#include "connectors/options/pattern.h"
#include "core/time/time_zone.h"

namespace millrace::connectors::capture {

enum class Startup : uint8_t {
  kInitial,   // The tables as they are, and then the log.
  kSnapshot,  // Only the tables.
  kLatest,
  kEarliest,  // In PostgreSQL, where the slot is.
  kSpecific,
  kTimestamp,
};

// The options of postgres-cdc or mysql-cdc.
struct CaptureTable {
  static CaptureTable ReadForPostgres(const TableDefinition& table, Options& options);
  static CaptureTable ReadForMysql(const TableDefinition& table, Options& options);

  bool Matches(std::string_view schema, std::string_view table) const;
  bool TakesSnapshot() const { return startup == Startup::kInitial || startup == Startup::kSnapshot; }
  bool FollowsLog() const { return startup != Startup::kSnapshot; }
  // A job that is restored with another one cannot go on.
  std::string Origin() const;

  JdbcUrl url;
  std::optional<Pattern> schemas;  // In MySQL, of databases.
  std::optional<Pattern> tables;
  std::vector<std::string> primary_key;  // As it is declared.
  Startup startup = Startup::kInitial;
  int64_t chunk_rows = 0;
  std::optional<std::string> chunk_column;
  bool is_append_only = false;  // Whether every change is given as an insert.
  Millis reconnect_time = 0ms;

  // For PostgreSQL.
  std::string slot;
  std::string publication;
  bool changes_publication = true;
  bool publishes_all_tables = false;

  // For MySQL.
  uint32_t server_id = 0;
  std::optional<TimeZone> server_zone;
  std::string start_file;
  int64_t start_offset = 0;
  std::optional<std::string> start_gtids;  // Encoded.
  int64_t start_millis = 0;
  bool ignores_cascades = false;
};

}  // namespace millrace::connectors::capture
