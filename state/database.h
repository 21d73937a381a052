#pragma once

#include <absl/functional/function_ref.h>

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/data/row_encoding.h"
#include "core/time/wall_clock.h"
#include "state/borrowed_files.h"
#include "state/memory_budget.h"
#include "state/tables/stored_key.h"

namespace millrace {

// One RocksDB instance in a local folder, and the only code that sees RocksDB. It has no write-ahead log: what must
// outlive the process is in checkpoints. Used by one thread. Failures are kTransient, since a restart begins with a
// fresh folder.
class Database {
 public:
  // Opens what the folder holds, or an empty database. The destructor leaves the folder as it is.
  // With `borrowed` files the database is only for a look at a checkpoint: it is never compacted, and not durable.
  Database(std::string directory, const MemoryBudget& budget, const WallClock& clock = SystemClock(),
           std::optional<BorrowedFiles> borrowed = std::nullopt);
  ~Database();

  // The clock by which rows expire.
  const WallClock& clock() const { return clock_; }

  // Lets compaction reclaim a table's expired rows. Readers must still check the time.
  void SetTtl(TableId table, Millis ttl);

  // Takes keys in ascending order, and visits those that are there.
  void MultiGet(const EncodedRows& keys, absl::FunctionRef<void(size_t key, std::string_view value)> visit);
  std::optional<std::string> Get(std::string_view key);

  class Cursor {
   public:
    virtual ~Cursor() = default;
    virtual bool Valid() const = 0;
    virtual void Next() = 0;
    virtual std::string_view key() const = 0;
    virtual std::string_view value() const = 0;
    // How many deleted keys the last move has had to pass, which stay in its way until they are compacted.
    virtual size_t skipped() const = 0;
  };
  // The keys that start with `prefix`, from prefix + from on. ScanPartition takes a whole partition prefix, for which
  // Bloom filters spare it most files. It ends before prefix + until, if that is given.
  std::unique_ptr<Cursor> Scan(std::string_view prefix);
  std::unique_ptr<Cursor> ScanPartition(std::string_view prefix, std::string_view from,
                                        std::optional<std::string_view> until = std::nullopt);
  // To open a cursor costs more than to use it, so ScanPartition keeps one, and with it the files that it sees.
  void ReleaseCursor();

  // Takes keys in strictly ascending order. Nothing is written before Commit, and ScanPartition must not come between.
  class RunWriter {
   public:
    virtual ~RunWriter() = default;
    virtual void Put(std::string_view key, std::string_view value) = 0;
    virtual void Delete(std::string_view key) = 0;
    virtual void Commit() = 0;
  };
  std::unique_ptr<RunWriter> WriteRun(size_t expected_keys);

  // Drops all other key groups, without reading them.
  void KeepGroups(uint32_t begin, uint32_t end);
  // The size of the database's files on the local disk.
  uint64_t FileBytes() const;

  // Makes a new folder that holds the database as it is now, mostly by hard links.
  void CreateCheckpoint(const std::string& directory);

 private:
  struct Instance;
  const WallClock& clock_;
  std::unique_ptr<Instance> instance_;
};

}  // namespace millrace
