// Partitions and entries that are too large to be cached whole.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <atomic>
#include <random>

#include "io/directories.h"
#include "proto/checkpoint.pb.h"
#include "state/checkpoints/checkpoint_files.h"
#include "state/keyed_store.h"
#include "state/tables/entry_table.h"
#include "state/tables/object_codec.h"
#include "state/tables/sorted_table.h"

namespace millrace {
namespace {

struct ListValue {
  size_t HeapBytes() const { return list.HeapBytes(); }
  void VisitLists(ListVisitor visit) { visit(list); }
  void Save(Buffer& out) const { list.Save(out); }
  void Load(ByteReader& in) { list.Load(in); }

  PagedList list;
};

// A store with no memory to spare, and one key in each of its two tables.
class LargePartitions : public testing::Test {
 protected:
  struct Clock final : WallClock {
    WallTime Now() const override { return now; }

    std::atomic<WallTime> now = WallTime(1000);
  };

  void Open(Millis ttl) {
    TableDescriptions described;
    for (const pb::TableRole role : {pb::TABLE_GROUPS, pb::TABLE_ROWS}) {
      described.Add()->set_role(role);
      described.rbegin()->set_ttl_millis(ttl.count());
    }
    std::optional<pb::KeyedSnapshot> snapshot;
    if (store_) snapshot = store_->Snapshot(files_)();
    entries_.reset();
    sorted_.reset();
    store_.emplace(folder_.path() + "/" + RandomId(), KeyGroups(1), Subtask(), budget_, described, clock_);
    if (snapshot) store_->Restore(std::vector<const pb::KeyedSnapshot*>{&*snapshot}, files_);
    entries_.emplace(*store_, store_->TakeSpec(pb::TABLE_GROUPS), codec_);
    sorted_.emplace(*store_, store_->TakeSpec(pb::TABLE_ROWS));
    store_->FinishDeclaring();
  }

  void Pass(Millis time) {
    clock_.now = clock_.Now() + time;
    if (store_->Tick(clock_.Now())) store_->Shrink();
  }

  Entry& TheEntry() {
    EncodedRows keys;
    keys.Add("key");
    std::vector<Entry*> found;
    entries_->Probe(keys, found);
    return *found[0];
  }

  void AppendItems(size_t count) {
    Entry& entry = TheEntry();
    for (PagedList& list = entry.As<ListValue>().list; count > 0; --count) list.PushBack(ItemAt(list.size()));
    entries_->Put(entry);
  }
  static std::string ItemAt(size_t position) { return fmt::format("{:1000}", position); }

  void ExpectItems(size_t count) {
    const PagedList& list = TheEntry().As<ListValue>().list;
    ASSERT_EQ(list.size(), count);
    for (size_t position = 0; position < count; ++position) ASSERT_EQ(list[position], ItemAt(position));
  }

  // When each row of the database was written, or says that it was.
  std::vector<WallTime> StoredTimes() {
    store_->Flush();
    Buffer prefix;
    AppendGroupPrefix(0, prefix);
    std::vector<WallTime> times;
    for (const auto row = store_->database().Scan(prefix.view()); row->Valid(); row->Next()) {
      times.push_back(StoredValue::Parse(row->value()).written);
    }
    return times;
  }

  TemporaryDirectory folder_;
  Clock clock_;
  MemoryBudget budget_{1};
  CheckpointFiles files_{LocalFileSystem(), folder_.path(), 1};
  ObjectCodec<ListValue> codec_;
  std::optional<KeyedStore> store_;
  std::optional<EntryTable> entries_;
  std::optional<SortedTable> sorted_;
};

TEST_F(LargePartitions, AListSpillsWithoutAFlushAndLeavesNoPageBehind) {
  Open(0ms);
  AppendItems(100);
  AppendItems(9900);
  EXPECT_LT(store_->cached_bytes(), 2U << 20);
  Open(0ms);
  ExpectItems(10'000);
  EXPECT_LT(store_->cached_bytes(), 2U << 20);
  size_t scanned = 0;
  entries_->Scan([&](std::span<Entry* const> all) { scanned += all.size(); });
  EXPECT_EQ(scanned, 1U);
  entries_->Erase(TheEntry());
  EXPECT_THAT(StoredTimes(), testing::IsEmpty());
}

TEST_F(LargePartitions, NoPageExpiresBeforeItsEntry) {
  Open(0ms);
  AppendItems(100);
  Open(24h);
  for (size_t round = 1; round <= 12; ++round) {
    Pass(10h);
    AppendItems(1);
    EXPECT_THAT(StoredTimes(), testing::Each(testing::Ge(clock_.Now())));
    ExpectItems(100 + round);
  }
  Pass(24h);
  ExpectItems(0);
  EXPECT_THAT(StoredTimes(), testing::IsEmpty());
}

TEST_F(LargePartitions, AnEntryThatIsKeptForEverKeepsItsPages) {
  Open(24h);
  AppendItems(100);
  entries_->PutForEver(TheEntry());
  EXPECT_THAT(StoredTimes(), testing::Each(WallTime()));
}

TEST_F(LargePartitions, ScansAgreeWithAMapAcrossTheGapsOfErasedRows) {
  Open(0ms);
  std::map<std::string, std::string> model;
  std::mt19937 random(3);
  const auto put = [&](uint32_t number, int step) {
    const std::string sort_key = fmt::format("{:05}", number);
    model[sort_key] = fmt::format("{:500}", step);
    sorted_->Put(sorted_->Find("key"), sort_key, model[sort_key]);
  };
  for (uint32_t number = 0; number < 20'000; number += 2) put(number, 0);
  Open(0ms);
  for (int step = 1; step <= 3000; ++step) {
    put(random() % 20'000, step);
    const std::string from = fmt::format("{:05}", random() % 20'000);
    auto expected = model.lower_bound(from);
    std::vector<std::string> visited;
    const size_t wanted = 1 + random() % 40;
    sorted_->Scan(sorted_->Find("key"), from, [&](std::string_view sort_key, std::string_view value) {
      EXPECT_TRUE(expected != model.end() && expected->first == sort_key && expected->second == value);
      visited.emplace_back(sort_key);
      ++expected;
      return visited.size() < wanted && !HasFailure();
    });
    ASSERT_TRUE(!HasFailure() && (visited.size() == wanted || expected == model.end())) << "step " << step;
    for (size_t i = 0; step % 10 == 0 && i < visited.size(); ++i) {
      model.erase(visited[i]);
      sorted_->Erase(sorted_->Find("key"), visited[i]);
    }
    if (step % 200 == 0) store_->Flush();
    if (step % 1100 == 0) Pass(1ms);
  }
}

TEST_F(LargePartitions, ACursorCountsTheDeletedKeysThatItPasses) {
  Open(0ms);
  for (char key = 'a'; key <= 'e'; ++key) sorted_->Put(sorted_->Find("key"), {&key, 1}, "");
  store_->Flush();
  for (const std::string_view key : {"a", "c", "d"}) sorted_->Erase(sorted_->Find("key"), key);
  store_->Flush();
  Buffer prefix;
  AppendGroupPrefix(0, prefix);
  const auto row = store_->database().Scan(prefix.view());
  EXPECT_EQ(row->skipped(), 1U);
  row->Next();
  EXPECT_EQ(row->skipped(), 2U);
}

}  // namespace
}  // namespace millrace
