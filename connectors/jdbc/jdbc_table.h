#pragma once

#include <optional>
#include <string>

#include "connectors/options/options.h"
#include "connectors/table.h"
#include "core/time/clock.h"

namespace millrace::connectors {

// jdbc:SCHEME://HOST:PORT,HOST:PORT/DATABASE?NAME=VALUE&NAME=VALUE
struct JdbcUrl {
  struct Server {
    std::string host;
    std::string port;  // Empty for the dialect's own.
  };

  static JdbcUrl Parse(std::string_view text);
  // For messages: it has no parameters, which may be secret.
  std::string ToString() const;
  // Throws if a parameter names a file that is out of a script's reach.
  void CheckFiles() const;

  std::string scheme;
  std::vector<Server> servers;
  std::string database;
  OptionMap parameters;
};

// The result has the user and the password among its parameters. It is empty while a secret in the URL is not known.
JdbcUrl ReadJdbcUrl(Options& options, const std::string& key, const std::string& user_key = "username",
                    const std::string& password_key = "password");

struct LookupCacheOptions {
  std::optional<int64_t> most_rows;
  std::optional<Millis> after_write;
  std::optional<Millis> after_access;
  bool keeps_misses = true;
};

// Splits a scan into ranges of one numeric column. Rows outside the bounds are not read.
struct ScanRanges {
  std::string column;
  int64_t count = 1;
  int64_t lower = 0;
  int64_t upper = 0;
};

struct JdbcTable {
  static JdbcTable Read(const TableDefinition& table, Options& options);

  JdbcUrl url;  // With the user and the password among its parameters.
  std::string name;
  bool has_key = false;
  Millis reconnect_time = 0ms;

  std::optional<ScanRanges> ranges;
  std::vector<std::string> filter_columns;
  std::optional<LookupCacheOptions> cache;
  int64_t lookup_retries = 0;

  int64_t flush_rows = 0;  // 0 turns either off.
  Millis flush_interval = 0ms;
  int64_t sink_retries = 0;
};

}  // namespace millrace::connectors
