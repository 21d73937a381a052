#pragma once

#include <functional>
#include <memory>

#include "connectors/external_catalog.h"
#include "connectors/jdbc/jdbc_table.h"
#include "connectors/jdbc/session.h"
#include "connectors/lookup.h"
#include "core/time/time_zone.h"

// All that differs between databases. A dialect implements Database, and adds itself to the list in database.cc.
namespace millrace::connectors::jdbc {

// What a connection is for.
struct Access {
  Role role = Role::kSource;
  std::vector<Field> columns;    // The columns that are read or written.
  std::vector<Field> keys;       // The columns that are looked up, or a sink's primary key.
  TimeZone zone;                 // In which a time without a zone and an instant stand for each other.
  std::vector<ExprPtr> filters;  // Of a scan, over `columns`.
};

// How far a scan has come.
struct ScanPosition {
  uint64_t rows = 0;
  std::vector<std::string> last_key;     // In the database's own spelling, if the table has a primary key there.
  std::vector<std::string> key_columns;  // The names of that key's columns.
  std::optional<uint64_t> digest;        // A hash of the rows so far, if the scan is ordered and has no such key.
};

struct ScanRequest {
  std::string column;  // Empty for the whole table, and else at least `from` and less than, or up to, `to`.
  int64_t from = 0;
  int64_t to = 0;
  bool includes_to = false;
  bool is_ordered = false;  // Only then does the position mean anything.
  ScanPosition position;
};

// One connection, to one table. A call throws kTransient if the connection is lost or the statement may succeed when it
// is repeated; it must then be replaced.
class Database {
 public:
  virtual ~Database() = default;

  // Takes keys that differ here, oldest change first. Of those that the database takes for equal, as it may 'A' and
  // 'a', it returns the position of the last.
  virtual std::vector<uint32_t> LastOfEqualKeys(const ChangeBatch& keys) = 0;

  // Each is one transaction. No key is upserted twice, and a batch to delete holds the keys alone.
  virtual void Append(std::span<const ChangeBatch> batches) = 0;
  virtual void Upsert(const ChangeBatch& rows) = 0;
  virtual void Delete(const ChangeBatch& keys) = 0;

  // Throws kEnvironment if the rows after the position cannot be told from those before it.
  virtual void BeginScan(const ScanRequest& request) = 0;
  // Moves the position. Fewer rows than were asked for end the scan.
  virtual ChangeBatch NextRows(size_t rows, ScanPosition& position) = 0;

  virtual LookupMatches Find(const ChangeBatch& keys) = 0;
};

struct Dialect {
  std::string_view scheme;
  // Throws for a parameter that would change what is read or written, and that the dialect lacks.
  std::vector<std::string> (*unused_parameters)(const JdbcUrl& url);
  // Checks that the table exists and fits the access.
  std::unique_ptr<Database> (*connect)(const JdbcTable& table, const Access& access, const TaskLease& lease);

  // For catalogs. The last three take a session that the first has opened, and concern its database.
  std::unique_ptr<Session> (*open_session)(const JdbcUrl& url, const TaskLease& lease);
  std::vector<std::string> (*list_databases)(Session& session);
  std::vector<std::string> (*list_tables)(Session& session);
  std::optional<ExternalTable> (*describe_table)(Session& session, const std::string& name);
};

// Compares two keys, given as SQL, column by column: (a >= x AND (a > x OR b > y)). `relation` is > or <=. MySQL uses
// no index for a comparison of rows.
std::string KeyComparison(std::span<const std::string> left, std::string_view relation,
                          std::span<const std::string> right);

// Throws kUnsupported if there is none.
const Dialect& DialectOf(const JdbcUrl& url);

// For when a job is submitted: a database that cannot be reached is then the environment's fault.
void CheckAccess(const JdbcTable& table, const Access& access);

// A connection that is made when it is needed, and made again when it is lost.
class Reconnecting {
 public:
  Reconnecting(JdbcTable table, Access access, TaskLease lease)
      : table_(std::move(table)), access_(std::move(access)), lease_(std::move(lease)) {}

  // Waits for the database to come back for up to the table's reconnect time.
  Database& Get();
  // Repeats the work up to `retries` times.
  void Run(int64_t retries, const std::function<void(Database&)>& work);

 private:
  const JdbcTable table_;
  const Access access_;
  const TaskLease lease_;
  std::unique_ptr<Database> database_;
};

}  // namespace millrace::connectors::jdbc
