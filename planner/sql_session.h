#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/data/change_batch.h"
#include "core/data/row_encoding.h"
#include "core/settings/settings.h"
#include "core/warning.h"
#include "io/code_store.h"

namespace millrace {

namespace pb {
class JobGraph;
}
namespace planner {
class CatalogManager;
}

// SHOW JOBS, DESCRIBE JOB and STOP JOB.
struct JobCommand {
  enum class Kind : uint8_t { kShow, kDescribe, kStop };

  Kind kind = Kind::kShow;
  std::string job_id;
  bool with_savepoint = false;
  bool with_drain = false;
};

// What a statement asks of the caller: nothing, to show a table, or to run a job.
// A key of a query's ORDER BY.
struct ResultKey {
  std::optional<uint32_t> column;  // Absent if the query does not select it.
  SortOrder order;
};

struct PlannedStatement {
  enum class Kind {
    kDone,    // DDL, SET, USE.
    kTable,   // SHOW, DESCRIBE: `fields` and `rows`.
    kText,    // EXPLAIN, SHOW CREATE: the same, with one STRING value that is best printed as it stands.
    kQuery,   // SELECT: `job` has one CollectSpec node, which gives `fields`.
    kInsert,  // INSERT, a statement set, CREATE TABLE AS: `job`.
  };

  Kind kind = Kind::kDone;
  std::vector<Field> fields;
  ChangeBatch rows;
  std::shared_ptr<const pb::JobGraph> job;
  // If the job has a name or starts from a savepoint, and the passes have removed a cross product: the same job with
  // that product. A savepoint that holds the product's rows fits only this one, and a job of that name may be running
  // it.
  std::shared_ptr<const pb::JobGraph> job_with_cross_products;
  // Likewise with the Top-N that earlier releases made of a rank below a LIMIT, a window of processing time or a join
  // that is bounded in time, although those take no retractions.
  std::shared_ptr<const pb::JobGraph> job_with_retracting_top_n;
  std::vector<Warning> warnings;
  bool updates = false;                   // Whether a query gives any change but an insert.
  std::vector<ResultKey> order;           // How a reader sorts the rows that such changes make.
  std::optional<JobCommand> job_command;  // If there is one, it gives the statement's result.
};

// Where a session gets users' code from. A path for which the client has sent nothing is read on this machine.
struct LibraryAccess {
  bool allowed = true;
  std::optional<std::string> sent;  // The shared library that came with the statement.
  std::map<std::string, std::vector<CodeFile>>
      sent_code;           // Jars and Python files, by their paths as they were written.
  std::string jar_folder;  // The operator's. Its jars are allowed in any case.
};

// The content of the library that the statement names, if it names one, for a client to send along.
std::optional<std::string> ReadLibraryOf(std::string_view sql, uint32_t first_line);
// The paths of the jars and Python files that a statement or a setting names, for a client to send along.
std::vector<std::string> CodePathsOfStatement(std::string_view sql);
std::vector<std::string> CodePathsOfSetting(std::string_view key, std::string_view value);

// A catalog and settings, and the way from SQL text to job graphs. Used by one thread at a time.
class SqlSession {
 public:
  explicit SqlSession(Settings settings);
  ~SqlSession();

  // Takes one statement, with or without its semicolon. The message of an Error shows the offending line, counted
  // from `first_line`, with a caret, and with secrets masked. A statement that fails changes nothing.
  PlannedStatement Execute(std::string_view sql, uint32_t first_line = 1);

  // RESET returns to the settings that the session began with.
  Settings& settings();
  // For the statements that follow.
  LibraryAccess& libraries();
  planner::CatalogManager& catalog();
  // Ends the Java and Python processes that planning has started and not asked for so long.
  void EndHelpersIdleFor(Millis idle);

 private:
  class State;
  std::unique_ptr<State> state_;
};

struct ScriptStatement {
  std::string text;
  uint32_t first_line = 1;
  uint32_t offset = 0;  // The offset of the statement's first byte in the script.
};

// Cuts a script at the semicolons between statements, and keeps a statement set whole. Never fails: text that cannot
// be tokenised becomes the last statement, and fails in its turn.
std::vector<ScriptStatement> SplitScript(std::string_view script);

}  // namespace millrace
