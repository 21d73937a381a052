#pragma once

#include <memory>
#include <string>
#include <vector>

#include "planner/sql_session.h"

namespace millrace {

// The jobs of a script's INSERTs, planned in this process and not run. Its queries are passed over.
class PlannedScript {
 public:
  enum class Catalogs : uint8_t { kOnline, kOffline };

  PlannedScript(const std::vector<std::string>& scripts, const Settings& settings, Catalogs catalogs);

  const std::vector<PlannedStatement>& inserts() const { return inserts_; }

  // Throws unless the script has exactly one job.
  const PlannedStatement& OnlyInsert() const;

  // All statements up to the last INSERT, but for the queries.
  const std::vector<std::string>& statements() const { return statements_; }

 private:
  SqlSession session_;  // It holds the code that the jobs call.
  std::vector<PlannedStatement> inserts_;
  std::vector<std::string> statements_;
};

}  // namespace millrace
