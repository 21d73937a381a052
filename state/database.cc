#include "state/database.h"

#include <fmt/format.h>
#include <rocksdb/compaction_filter.h>
#include <rocksdb/convenience.h>
#include <rocksdb/db.h>
#include <rocksdb/env.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/perf_context.h>
#include <rocksdb/slice_transform.h>
#include <rocksdb/sst_file_writer.h>
#include <rocksdb/table.h>
#include <rocksdb/utilities/checkpoint.h>

#include <atomic>
#include <filesystem>
#include <map>
#include <mutex>
#include <thread>

#include "core/error.h"

namespace millrace {
namespace {

// A key costs about 2.5 µs through the memtable and 0.5 µs in an SST file, but each file costs milliseconds.
constexpr size_t kLeastKeysForFile = 2000;
constexpr size_t kMostKeysOfSmallRun = 50'000;
// While the caches hold all the state, compaction saves only space, and can wait longer.
constexpr int kRunsBeforeCompaction = 10;
constexpr int kRunsBeforeCompactionUnread = 24;
// Below this, the disk that compression saves is not worth the CPU that it costs each read.
constexpr uint64_t kLeastBytesToCompress = uint64_t{8} << 30;
// Each key of a call holds a block in memory until its end.
constexpr size_t kKeysPerMultiGet = 64;

void Check(const rocksdb::Status& status, const std::string& directory) {
  if (status.ok()) return;
  throw Error(Fault::kTransient, fmt::format("the state in {} cannot be used: {}", directory, status.ToString()),
              status.IsNoSpace() ? "free some space on that disk, or choose another with --data-dir" : "");
}

class PartitionPrefix final : public rocksdb::SliceTransform {
 public:
  const char* Name() const override { return "millrace.PartitionPrefix.1"; }
  bool InDomain(const rocksdb::Slice& key) const override { return LengthOf(key) <= key.size(); }
  rocksdb::Slice Transform(const rocksdb::Slice& key) const override { return {key.data(), LengthOf(key)}; }

 private:
  // Bounds and index separators pass through here too, so a key may be cut short anywhere.
  static size_t LengthOf(const rocksdb::Slice& key) {
    constexpr size_t kShortHead = kTablePrefixBytes + 1;
    if (key.size() < kShortHead) return SIZE_MAX;
    const auto length = static_cast<uint8_t>(key[kTablePrefixBytes]);
    if (length < UINT8_MAX) return kShortHead + length;
    if (key.size() < kShortHead + sizeof(uint32_t)) return SIZE_MAX;
    ByteReader in(key.ToStringView().substr(kShortHead));
    return kShortHead + sizeof(uint32_t) + __builtin_bswap32(in.ReadFixed<uint32_t>());
  }
};

class ExpiryFilter final : public rocksdb::CompactionFilter {
 public:
  ExpiryFilter(std::map<TableId, Millis> ttls, WallTime now) : ttls_(std::move(ttls)), now_(now) {}

  const char* Name() const override { return "millrace.Expiry"; }
  bool Filter(int, const rocksdb::Slice& key, const rocksdb::Slice& value, std::string*, bool*) const override {
    const auto ttl = ttls_.find(StoredKey::Parse(key.ToStringView()).table);
    return ttl != ttls_.end() && HasExpired(StoredValue::Parse(value.ToStringView()).written, ttl->second, now_);
  }

 private:
  std::map<TableId, Millis> ttls_;
  WallTime now_;
};

class ExpiryFilters final : public rocksdb::CompactionFilterFactory {
 public:
  explicit ExpiryFilters(const WallClock& clock) : clock_(clock) {}

  void SetTtl(TableId table, Millis ttl) {
    const std::lock_guard lock(mutex_);
    ttls_[table] = ttl;
  }

  const char* Name() const override { return "millrace.ExpiryFilters"; }
  std::unique_ptr<rocksdb::CompactionFilter> CreateCompactionFilter(
      const rocksdb::CompactionFilter::Context&) override {
    const std::lock_guard lock(mutex_);
    return ttls_.empty() ? nullptr : std::make_unique<ExpiryFilter>(ttls_, clock_.Now());
  }

 private:
  const WallClock& clock_;
  std::mutex mutex_;
  std::map<TableId, Millis> ttls_;
};

class QuietLogger final : public rocksdb::Logger {
 public:
  using rocksdb::Logger::Logv;
  QuietLogger() : rocksdb::Logger(rocksdb::InfoLogLevel::FATAL_LEVEL) {}
  void Logv(const char*, va_list) override {}
};

rocksdb::BlockBasedTableOptions TableOptions(const MemoryBudget& budget) {
  rocksdb::BlockBasedTableOptions table;
  table.block_cache = budget.block_cache();
  table.cache_index_and_filter_blocks = true;
  // Indexes and filters come in parts, so that lookups slow down gently when they outgrow the block cache.
  table.index_type = rocksdb::BlockBasedTableOptions::kTwoLevelIndexSearch;
  table.partition_filters = true;
  table.metadata_block_size = 16 << 10;
  table.index_block_restart_interval = 4;
  table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
  table.format_version = 5;  // These files are part of a stored format, which a new RocksDB must not change by itself.
  return table;
}

// Small runs pile up by the dozen while a large compaction is under way, and a lookup asks the filter of each. So their
// filters are in one piece, which is several times as quick to ask, and let fewer absent keys through.
rocksdb::Options ForSmallRuns(rocksdb::Options options, const MemoryBudget& budget) {
  rocksdb::BlockBasedTableOptions table = TableOptions(budget);
  table.partition_filters = false;
  table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(16));
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  return options;
}

rocksdb::Options MakeOptions(const MemoryBudget& budget) {
  rocksdb::Options options;
  options.create_if_missing = true;
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(TableOptions(budget)));
  options.prefix_extractor = std::make_shared<PartitionPrefix>();
  options.write_buffer_size = budget.WriteBufferBytes();
  // Each flush spans all keys, so levelled compaction would rewrite most of the database for every few of them.
  options.compaction_style = rocksdb::kCompactionStyleUniversal;
  options.level0_file_num_compaction_trigger = kRunsBeforeCompactionUnread;
  options.level0_slowdown_writes_trigger = 2 * kRunsBeforeCompactionUnread;
  options.level0_stop_writes_trigger = 3 * kRunsBeforeCompactionUnread;
  options.compaction_readahead_size = 256 << 10;
  options.writable_file_max_buffer_size = 256 << 10;
  options.compression = rocksdb::kNoCompression;
  options.info_log = std::make_shared<QuietLogger>();
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  options.max_file_opening_threads = 1;
  options.max_manifest_file_size = 1 << 20;  // Every checkpoint copies it.
  options.allow_fallocate = false;
  options.db_host_id.clear();
  options.avoid_flush_during_shutdown = true;
  return options;
}

// All databases of a process share RocksDB's two pools of threads, which have one thread each unless they are sized. A
// database runs one flush and one compaction at a time, so with a thread in each pool for each database, none waits for
// another. A checkpoint waits for its flush, which mostly waits for the disk. A compaction takes a core, and some
// megabytes of buffers, so there are fewer of those.
class BackgroundThreadShare {
 public:
  explicit BackgroundThreadShare(const MemoryBudget& budget) {
    constexpr size_t kMostFlushes = 16;
    constexpr size_t kBudgetForEachCompaction = 128 << 20;
    const size_t cores = std::max(std::thread::hardware_concurrency(), 4u);
    const size_t most_compactions = std::clamp<size_t>(budget.total_bytes() / kBudgetForEachCompaction, 1, cores);
    const size_t databases = ++Count();
    rocksdb::Env& env = *rocksdb::Env::Default();
    env.IncBackgroundThreadsIfNeeded(static_cast<int>(std::min(databases, kMostFlushes)), rocksdb::Env::HIGH);
    env.IncBackgroundThreadsIfNeeded(static_cast<int>(std::min(databases, most_compactions)), rocksdb::Env::LOW);
  }
  BackgroundThreadShare(const BackgroundThreadShare&) = delete;
  ~BackgroundThreadShare() { --Count(); }

 private:
  static std::atomic<size_t>& Count() {
    static std::atomic<size_t> count = 0;
    return count;
  }
};

// An iterator that can be pointed at one range after another.
class BoundedIterator {
 public:
  BoundedIterator(rocksdb::DB& db, bool seeks_partitions) {
    rocksdb::ReadOptions options;
    options.iterate_upper_bound = &bound_slice_;
    options.total_order_seek = !seeks_partitions;
    options.fill_cache = seeks_partitions;
    iterator_.reset(db.NewIterator(options));
  }

  rocksdb::Iterator& Seek(std::string_view prefix, std::string_view from, std::optional<std::string_view> until) {
    bound_ = prefix;
    if (until) {
      bound_ += *until;
    } else {
      // A key group's first byte is below 255, so the prefix has a successor.
      while (static_cast<uint8_t>(bound_.back()) == UINT8_MAX) bound_.pop_back();
      bound_.back() = static_cast<char>(bound_.back() + 1);
    }
    bound_slice_ = bound_;
    iterator_->Seek(target_.assign(prefix).append(from));
    return *iterator_;
  }

 private:
  std::string target_;
  std::string bound_;
  rocksdb::Slice bound_slice_;
  std::unique_ptr<rocksdb::Iterator> iterator_;
};

class RangeCursor final : public Database::Cursor {
 public:
  RangeCursor(std::shared_ptr<BoundedIterator> owner, const std::string& directory, std::string_view prefix,
              std::string_view from, std::optional<std::string_view> until = std::nullopt)
      : directory_(directory), owner_(std::move(owner)) {
    const uint64_t before = all_skipped_;
    iterator_ = &owner_->Seek(prefix, from, until);
    skipped_ = all_skipped_ - before;
  }

  bool Valid() const override {
    if (!iterator_->Valid()) Check(iterator_->status(), directory_);
    return iterator_->Valid();
  }
  void Next() override {
    const uint64_t before = all_skipped_;
    iterator_->Next();
    skipped_ = all_skipped_ - before;
  }
  std::string_view key() const override { return iterator_->key().ToStringView(); }
  std::string_view value() const override { return iterator_->value().ToStringView(); }
  size_t skipped() const override { return skipped_; }

 private:
  const std::string& directory_;
  std::shared_ptr<BoundedIterator> owner_;
  rocksdb::Iterator* iterator_ = nullptr;
  const uint64_t& all_skipped_ = rocksdb::get_perf_context()->internal_delete_skipped_count;  // By this thread.
  size_t skipped_ = 0;
};

class BatchRun final : public Database::RunWriter {
 public:
  explicit BatchRun(rocksdb::DB& db) : db_(db) {}

  void Put(std::string_view key, std::string_view value) override { Check(batch_.Put(key, value), db_.GetName()); }
  void Delete(std::string_view key) override { Check(batch_.Delete(key), db_.GetName()); }
  void Commit() override {
    rocksdb::WriteOptions options;
    options.disableWAL = true;
    Check(db_.Write(options, &batch_), db_.GetName());
  }

 private:
  rocksdb::DB& db_;
  rocksdb::WriteBatch batch_;
};

class FileRun final : public Database::RunWriter {
 public:
  FileRun(rocksdb::DB& db, const rocksdb::Options& options)
      : db_(db), path_(db.GetName() + "/run.draft"), writer_({}, options, nullptr, false) {
    Check(writer_.Open(path_), db_.GetName());
  }

  void Put(std::string_view key, std::string_view value) override {
    Check(writer_.Put(key, value), db_.GetName());
    is_empty_ = false;
  }
  void Delete(std::string_view key) override {
    Check(writer_.Delete(key), db_.GetName());
    is_empty_ = false;
  }
  void Commit() override {
    if (is_empty_) return;
    Check(writer_.Finish(), db_.GetName());
    rocksdb::IngestExternalFileOptions options;
    options.move_files = true;
    Check(db_.IngestExternalFile({path_}, options), db_.GetName());
  }

 private:
  rocksdb::DB& db_;
  std::string path_;
  rocksdb::SstFileWriter writer_;
  bool is_empty_ = true;
};

}  // namespace

struct Database::Instance {
  rocksdb::DB& ForLookups() {
    if (!std::exchange(is_read, true)) {
      Check(db->SetOptions({{"level0_file_num_compaction_trigger", std::to_string(kRunsBeforeCompaction)}}), directory);
    }
    return *db;
  }

  std::string directory;
  rocksdb::Options options;
  std::shared_ptr<ExpiryFilters> filters;
  BackgroundThreadShare threads;
  std::unique_ptr<rocksdb::Env> borrowing_env;  // Null unless the database has borrowed files.
  std::unique_ptr<rocksdb::DB> db;
  std::shared_ptr<BoundedIterator> kept_iterator;
  rocksdb::Options small_run_options;
  bool is_read = false;
  bool is_compressed = false;
};

Database::Database(std::string directory, const MemoryBudget& budget, const WallClock& clock,
                   std::optional<BorrowedFiles> borrowed)
    : clock_(clock),
      instance_(new Instance{std::move(directory), MakeOptions(budget), std::make_shared<ExpiryFilters>(clock),
                             BackgroundThreadShare(budget)}) {
  instance_->options.compaction_filter_factory = instance_->filters;
  if (borrowed) {
    constexpr int kOpenFiles = 256;  // With no limit, RocksDB would open every file at once.
    instance_->borrowing_env = MakeBorrowingEnv(*std::move(borrowed));
    instance_->options.env = instance_->borrowing_env.get();
    instance_->options.disable_auto_compactions = true;
    instance_->options.skip_stats_update_on_db_open = true;
    instance_->options.max_open_files = kOpenFiles;
    instance_->is_read = instance_->is_compressed = true;
  }
  instance_->small_run_options = ForSmallRuns(instance_->options, budget);
  std::error_code reported_by_open;
  std::filesystem::create_directories(instance_->directory, reported_by_open);
  Check(rocksdb::DB::Open(instance_->options, instance_->directory, &instance_->db), instance_->directory);
}

Database::~Database() = default;

void Database::SetTtl(TableId table, Millis ttl) {
  constexpr Millis kShortestPeriod = 1min;
  if (instance_->borrowing_env) return;
  instance_->filters->SetTtl(table, ttl);
  const std::string seconds = std::to_string(std::max(ttl, kShortestPeriod) / 1s);
  Check(instance_->db->SetOptions({{"periodic_compaction_seconds", seconds}}), instance_->directory);
}

void Database::MultiGet(const EncodedRows& keys, absl::FunctionRef<void(size_t, std::string_view)> visit) {
  rocksdb::DB& db = instance_->ForLookups();
  for (size_t first = 0; first < keys.size(); first += kKeysPerMultiGet) {
    const size_t count = std::min(kKeysPerMultiGet, keys.size() - first);
    rocksdb::Slice slices[kKeysPerMultiGet];
    rocksdb::PinnableSlice values[kKeysPerMultiGet];
    rocksdb::Status statuses[kKeysPerMultiGet];
    for (size_t i = 0; i < count; ++i) slices[i] = keys[first + i];
    db.MultiGet({}, db.DefaultColumnFamily(), count, slices, values, statuses, /*sorted_input=*/true);
    for (size_t i = 0; i < count; ++i) {
      if (statuses[i].IsNotFound()) continue;
      Check(statuses[i], instance_->directory);
      visit(first + i, values[i].ToStringView());
    }
  }
}

std::optional<std::string> Database::Get(std::string_view key) {
  std::string value;
  const rocksdb::Status status = instance_->ForLookups().Get({}, key, &value);
  if (status.IsNotFound()) return std::nullopt;
  Check(status, instance_->directory);
  return value;
}

std::unique_ptr<Database::Cursor> Database::Scan(std::string_view prefix) {
  return std::make_unique<RangeCursor>(std::make_shared<BoundedIterator>(*instance_->db, false), instance_->directory,
                                       prefix, "");
}

std::unique_ptr<Database::Cursor> Database::ScanPartition(std::string_view prefix, std::string_view from,
                                                          std::optional<std::string_view> until) {
  std::shared_ptr<BoundedIterator>& kept = instance_->kept_iterator;
  if (kept.use_count() != 1) kept = std::make_shared<BoundedIterator>(instance_->ForLookups(), true);
  return std::make_unique<RangeCursor>(kept, instance_->directory, prefix, from, until);
}

void Database::ReleaseCursor() { instance_->kept_iterator.reset(); }

std::unique_ptr<Database::RunWriter> Database::WriteRun(size_t expected_keys) {
  ReleaseCursor();
  if (!instance_->is_compressed && FileBytes() >= kLeastBytesToCompress) {
    Check(instance_->db->SetOptions({{"bottommost_compression", "kLZ4Compression"}}), instance_->directory);
    instance_->is_compressed = true;
  }
  if (expected_keys < kLeastKeysForFile) return std::make_unique<BatchRun>(*instance_->db);
  const bool is_small = expected_keys <= kMostKeysOfSmallRun;
  return std::make_unique<FileRun>(*instance_->db, is_small ? instance_->small_run_options : instance_->options);
}

void Database::KeepGroups(uint32_t begin, uint32_t end) {
  rocksdb::DB& db = *instance_->db;
  rocksdb::WriteOptions options;
  options.disableWAL = true;
  for (const auto& [from, to] : {std::pair(0u, begin), std::pair(end, uint32_t{UINT16_MAX})}) {
    if (from == to) continue;
    Buffer first;
    Buffer limit;
    AppendGroupPrefix(from, first);
    AppendGroupPrefix(to, limit);
    const rocksdb::Slice bounds[] = {first.view(), limit.view()};
    Check(rocksdb::DeleteFilesInRange(&db, db.DefaultColumnFamily(), &bounds[0], &bounds[1], /*include_end=*/false),
          instance_->directory);
    Check(db.DeleteRange(options, db.DefaultColumnFamily(), bounds[0], bounds[1]), instance_->directory);
  }
  Check(db.Flush({}), instance_->directory);
}

uint64_t Database::FileBytes() const {
  uint64_t bytes = 0;
  instance_->db->GetIntProperty(rocksdb::DB::Properties::kLiveSstFilesSize, &bytes);
  return bytes;
}

void Database::CreateCheckpoint(const std::string& directory) {
  rocksdb::Checkpoint* created = nullptr;
  Check(rocksdb::Checkpoint::Create(instance_->db.get(), &created), instance_->directory);
  const std::unique_ptr<rocksdb::Checkpoint> checkpoint(created);
  // With any size but 0, RocksDB relies on the write-ahead log and silently leaves out the memtable.
  Check(checkpoint->CreateCheckpoint(directory, /*log_size_for_flush=*/0), directory);
}

}  // namespace millrace
