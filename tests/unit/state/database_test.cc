#include "state/database.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <map>
#include <random>

#include "io/directories.h"

namespace millrace {
namespace {

using Rows = std::map<std::string, std::string>;

// A database beside a map that is given the same writes.
class CheckedDatabase {
 public:
  static constexpr int kPartitions = 60;

  // Writes every `stride`th of `count` rows of one partition, and deletes a tenth of them instead.
  void Write(int partition, int first, int count, int stride) {
    const auto run = database_.WriteRun(count);
    const std::string value = fmt::format("write {:<40}", ++writes_);
    for (int row = first; row < first + count * stride; row += stride) {
      const std::string key = fmt::format("{}{:06}", PrefixOf(partition), row);
      if ((row + writes_) % 10 == 0) {
        run->Delete(key);
        expected_.erase(key);
      } else {
        run->Put(key, value);
        expected_[key] = value;
      }
    }
    run->Commit();
  }

  // Reads a partition by a scan, and some of its rows by key.
  testing::AssertionResult Matches(int partition) {
    const std::string prefix = PrefixOf(partition);
    auto row = expected_.lower_bound(prefix);
    size_t rows = 0;
    for (auto cursor = database_.ScanPartition(prefix, ""); cursor->Valid(); cursor->Next(), ++row, ++rows) {
      if (row == expected_.end() || cursor->key() != row->first) return Failure("another key in a scan");
      if (cursor->value() != row->second) return Failure(fmt::format("{} for {}", cursor->value(), row->second));
      if (rows % 64 == 0 && database_.Get(row->first) != row->second) return Failure("another value for a key");
    }
    if (row != expected_.end() && row->first.starts_with(prefix)) return Failure("too few rows in a scan");
    return testing::AssertionSuccess();
  }

 private:
  static std::string PrefixOf(int partition) {
    Buffer prefix;
    AppendPartitionPrefix(static_cast<KeyGroup>(partition), /*table=*/1, "hot key", prefix);
    return std::string(prefix.view());
  }

  testing::AssertionResult Failure(const std::string& what) const {
    return testing::AssertionFailure() << "after write " << writes_ << ", the database gives " << what;
  }

  TemporaryDirectory folder_;
  MemoryBudget budget_{1 << 20};
  Database database_{folder_.path() + "/db", budget_};
  Rows expected_;
  int writes_ = 0;
};

// A join with a few hot keys writes like this. Bursts are ingested as files that span a narrow range of keys, and so
// may sink below newer files, while small writes pass through the memtable and compactions merge both kinds.
// RocksDB 7.8.3 fails this.
TEST(Database, ReadsTheNewestValueAfterBurstsAndSmallWrites) {
  for (const int seed : {1, 2, 3}) {
    std::mt19937 random(seed);
    const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
    CheckedDatabase database;
    for (int partition = 0; partition < CheckedDatabase::kPartitions; ++partition)
      database.Write(partition, 0, 2000, 1);
    for (int step = 0; step < 150; ++step) {
      const int partition = below(CheckedDatabase::kPartitions);
      if (below(100) >= 15) {
        database.Write(partition, 0, 2000, 1);
      } else {
        const int first = below(2000);
        const int count = 1 + below(50);
        database.Write(partition, first, count, 1 + below(40));
      }
      ASSERT_TRUE(database.Matches(partition)) << "seed " << seed;
    }
    for (int partition = 0; partition < CheckedDatabase::kPartitions; ++partition) {
      ASSERT_TRUE(database.Matches(partition)) << "seed " << seed;
    }
  }
}

}  // namespace
}  // namespace millrace
