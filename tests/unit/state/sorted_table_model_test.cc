// A partition that is used as a queue and at random, beside a map that says what it must hold. It has no memory to
// spare, so its gaps are made, joined, cut back by evictions and lost in restores.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <atomic>
#include <map>
#include <random>
#include <set>

#include "io/directories.h"
#include "proto/checkpoint.pb.h"
#include "state/checkpoints/checkpoint_files.h"
#include "state/keyed_store.h"
#include "state/tables/sorted_table.h"
#include "state/tables/time_queue.h"

namespace millrace {
namespace {

template <typename TableType>
class TableWithoutMemory {
 public:
  TableWithoutMemory(uint32_t key_groups, Millis ttl) : key_groups_(key_groups), ttl_(ttl) { Restore(); }

  KeyedStore& store() { return *store_; }
  TableType* operator->() { return &*table_; }
  WallTime now() const { return clock_.Now(); }

  void Restore() {
    TableDescriptions described;
    described.Add()->set_role(pb::TABLE_ROWS);
    described[0].set_ttl_millis(ttl_.count());
    std::optional<pb::KeyedSnapshot> snapshot;
    if (store_) snapshot = store_->Snapshot(files_)();
    table_.reset();
    store_.emplace(folder_.path() + "/" + RandomId(), key_groups_, Subtask(), budget_, described, clock_);
    if (snapshot) store_->Restore(std::vector<const pb::KeyedSnapshot*>{&*snapshot}, files_);
    table_.emplace(*store_, store_->TakeSpec(pb::TABLE_ROWS));
    store_->FinishDeclaring();
  }

  void Pass(Millis time, bool evicts) {
    clock_.now = now() + time;
    if (store_->Tick(now()) && evicts) store_->Shrink();
  }

 private:
  struct Clock final : WallClock {
    WallTime Now() const override { return now; }

    std::atomic<WallTime> now = WallTime(1000);
  };

  const KeyGroups key_groups_;
  const Millis ttl_;
  TemporaryDirectory folder_;
  Clock clock_;
  MemoryBudget budget_{1};
  CheckpointFiles files_{LocalFileSystem(), folder_.path(), 1};
  std::optional<KeyedStore> store_;
  std::optional<TableType> table_;
};

class SortedTableModel : public testing::TestWithParam<Millis> {
 protected:
  struct Row {
    std::string value;
    WallTime written;
  };

  static std::string KeyOf(uint32_t number) { return fmt::format("{:06}", number); }
  uint32_t Below(uint32_t bound) { return random_() % bound; }
  SortedTable::Partition& Partition() { return table_->Find("key"); }

  // A few wide rows keep the partition from being loaded whole.
  void Put(uint32_t number, bool is_wide) {
    const std::string value = std::to_string(++writes_) + std::string(is_wide ? 400'000 : 0, 'x');
    model_[KeyOf(number)] = {value, table_.now()};
    table_->Put(Partition(), KeyOf(number), value);
  }

  // Returns the keys that it has visited.
  std::vector<std::string> ExpectScan(const std::string& from, size_t most) {
    std::vector<std::string> keys;
    auto expected = model_.lower_bound(from);
    table_->Scan(Partition(), from, [&](std::string_view key, std::string_view value) {
      EXPECT_TRUE(expected != model_.end() && expected->first == key && expected->second.value == value) << key;
      if (HasFailure()) return false;
      keys.push_back(expected++->first);
      return keys.size() < most;
    });
    EXPECT_TRUE(keys.size() == most || expected == model_.end());
    return keys;
  }

  void ScanAndErase(const std::string& from, size_t most) {
    for (const std::string& key : ExpectScan(from, most)) {
      model_.erase(key);
      table_->Erase(Partition(), key);
    }
  }

  void Pass(bool evicts) {
    table_.Pass(1s, evicts);
    std::erase_if(model_, [&](const auto& row) { return HasExpired(row.second.written, GetParam(), table_.now()); });
  }

  TableWithoutMemory<SortedTable> table_{1, GetParam()};
  std::map<std::string, Row> model_;
  std::mt19937 random_{5};
  size_t writes_ = 0;
};

TEST_P(SortedTableModel, AgreesWithAMapAsAQueueAndAtRandom) {
  uint32_t back = 1;
  for (int step = 1; step <= 1400 && !HasFailure(); ++step) {
    SCOPED_TRACE(step);
    const uint32_t action = Below(20);
    const std::string anywhere = KeyOf(back - Below(std::min(back, 600U)));
    if (action < 5) {
      for (uint32_t rows = Below(60); rows > 0; --rows) Put(back += 2, false);
    } else if (action < 8) {
      if (Below(2) == 0 && !model_.empty()) table_->NoteNoneBefore(Partition(), model_.begin()->first);
      ScanAndErase("", 1 + Below(50));
    } else if (action < 10) {
      ScanAndErase(anywhere, 1 + Below(50));
    } else if (action < 12) {
      Put(Below(back), false);
    } else if (action < 15) {
      ExpectScan(Below(2) == 0 ? "" : anywhere, 1 + Below(100));
    } else if (action < 17) {
      const auto row = model_.find(anywhere);
      EXPECT_EQ(table_->Get(Partition(), anywhere),
                row != model_.end() ? std::optional(row->second.value) : std::nullopt);
    } else if (action < 18) {
      table_.store().Flush();
    } else {
      Pass(action == 19);
    }
    for (int rows = 0; step % 400 == 150 && rows < 3; ++rows) Put(back += 2, true);
    if (step % 500 == 0) table_.Restore();
  }
  ExpectScan("", SIZE_MAX);
}

TEST_P(SortedTableModel, LoadsAheadNoMoreThanItsReadsHaveCost) {
  for (uint32_t number = 0; number < 5000; ++number) Put(number, false);
  const size_t whole = table_.store().cached_bytes();
  table_.Restore();
  for (int turn = 0; turn < 20; ++turn) ScanAndErase("", 1);
  EXPECT_LT(table_.store().cached_bytes(), whole / 10);
  for (int scan = 0; scan < 2; ++scan) ExpectScan("", SIZE_MAX);
  EXPECT_GT(table_.store().cached_bytes(), whole / 10 * 9);
}

TEST_P(SortedTableModel, FindsRowsThatWereStoredBeforeAndAfterItLearntWhichAreAbsent) {
  const auto rows_of = [&](uint32_t number) -> auto& { return table_->Find(KeyOf(number)); };
  for (const char* sort_key : {"earlier", "later"}) {
    for (uint32_t number = 0; number < 500; ++number) {
      EXPECT_EQ(table_->Get(rows_of(number), sort_key), std::nullopt);
      table_->Put(rows_of(number), sort_key, "value");
    }
    for (int halving = 0; halving < 10; ++halving) table_.Pass(0s, /*evicts=*/true);
  }
  for (uint32_t number = 0; number < 500; ++number) {
    ASSERT_EQ(table_->Get(rows_of(number), "later"), "value");
    ASSERT_EQ(table_->Get(rows_of(number), "earlier"), "value");
  }
}

INSTANTIATE_TEST_SUITE_P(WithoutAndWithTtl, SortedTableModel, testing::Values(0s, 12s));

TEST(TimeQueueModel, GivesEachItemOnceAndInOrderWhileItIsEvicted) {
  constexpr uint32_t kGroups = 3;
  TableWithoutMemory<TimeQueue> queue(kGroups, 0ms);
  std::set<std::pair<int64_t, std::string>> model;
  std::mt19937 random(7);
  for (int64_t now = 0; now < 4000; now += 100) {
    for (int puts = 0; puts < 150; ++puts) {
      const int64_t time = now - 50 + static_cast<int64_t>(random() % 1000);
      const uint32_t key = random() % 20;
      queue->Put(key % kGroups, time, std::to_string(key));
      model.emplace(time, std::to_string(key));
    }
    for (TimeQueue::DueItems due; !(due = queue->TakeDue(now)).empty();) {
      for (const TimeQueue::Item& item : due) {
        ASSERT_FALSE(model.empty());
        ASSERT_EQ(std::pair(item.time, std::string(item.key)), model.extract(model.begin()).value());
      }
    }
    ASSERT_GT(model.begin()->first, now);
    if (now == 3000) queue.Restore();
  }
}

}  // namespace
}  // namespace millrace
