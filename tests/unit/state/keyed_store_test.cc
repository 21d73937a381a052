#include "state/keyed_store.h"

#include <gmock/gmock.h>

#include <random>

#include "core/error.h"
#include "io/directories.h"
#include "proto/checkpoint.pb.h"
#include "state/checkpoints/checkpoint_files.h"
#include "state/checkpoints/manifest_log.h"
#include "state/tables/bytes_codec.h"
#include "state/tables/entry_table.h"
#include "state/tables/log_table.h"
#include "state/tables/sorted_table.h"

namespace millrace {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;
using Rows = std::map<std::string, std::string>;

// One operator's state in all its subtasks: a table of entries and a sorted table.
class State {
 public:
  explicit State(size_t budget_bytes, Millis ttl = 0ms) : budget_(budget_bytes), ttl_(ttl) { Restore(1); }

  void Restore(uint32_t parallelism) {
    subtasks_.clear();
    std::vector<const pb::KeyedSnapshot*> snapshots;
    for (const pb::KeyedSnapshot& snapshot : checkpoint) snapshots.push_back(&snapshot);
    for (uint32_t index = 0; index < parallelism; ++index) {
      Part& part = subtasks_.emplace_back();
      part.store = std::make_unique<KeyedStore>(folder.path() + "/" + RandomId(), groups_, Subtask{index, parallelism},
                                                budget_, Describe());
      part.store->Restore(snapshots, files_);
      part.entries = std::make_unique<EntryTable>(*part.store, part.store->TakeSpec(pb::TABLE_GROUPS), codec_);
      part.sorted = std::make_unique<SortedTable>(*part.store, part.store->TakeSpec(pb::TABLE_LEFT_ROWS));
      part.log = std::make_unique<LogTable>(*part.store, part.store->TakeSpec(pb::TABLE_RIGHT_ROWS));
      part.store->FinishDeclaring();
    }
  }

  void Checkpoint() {
    checkpoint.clear();
    for (Part& part : subtasks_) checkpoint.push_back(part.store->Snapshot(files_)());
  }

  // Returns whether any store had to shrink.
  bool Tick(WallTime now) {
    bool shrank = false;
    for (Part& part : subtasks_) {
      if (!part.store->Tick(now)) continue;
      part.store->Shrink();
      shrank = true;
    }
    return shrank;
  }

  // The empty string stands for an absent value.
  std::string Get(const std::string& key) { return Probe(key).exists() ? Probe(key).As<std::string>() : ""; }
  void Set(const std::string& key, const std::string& value) {
    Entry& entry = Probe(key);
    entry.As<std::string>() = value;
    if (value.empty()) {
      OwnerOf(key).entries->Erase(entry);
    } else {
      OwnerOf(key).entries->Put(entry);
    }
  }

  void Set(const std::string& key, const std::string& sort_key, const std::string& value) {
    SortedTable& table = *OwnerOf(key).sorted;
    if (value.empty()) {
      table.Erase(table.Find(key), sort_key);
    } else {
      table.Put(table.Find(key), sort_key, value);
    }
  }
  Rows Scan(const std::string& key, const std::string& from) {
    SortedTable& table = *OwnerOf(key).sorted;
    Rows rows;
    table.Scan(table.Find(key), from, [&](std::string_view sort_key, std::string_view value) {
      EXPECT_TRUE(rows.empty() || rows.rbegin()->first < sort_key);
      return rows.emplace(sort_key, value).second;
    });
    return rows;
  }

  void Append(const std::string& key, const std::string& record) {
    EncodedRows keys;
    EncodedRows records;
    keys.Add(key);
    records.Add(record);
    OwnerOf(key).log->Append(keys, records, std::vector<uint32_t>{0});
  }
  std::vector<std::string> Records(const std::string& key) {
    EncodedRows keys;
    keys.Add(key);
    std::vector<Entry*> logs;
    OwnerOf(key).log->Find(keys, logs);
    std::vector<std::string> records;
    if (logs[0] == nullptr) return records;
    OwnerOf(key).log->Scan(*logs[0], [&](std::string_view chunk) {
      for (ByteReader in(chunk); !in.AtEnd();) records.emplace_back(in.ReadSized());
    });
    return records;
  }

  TemporaryDirectory folder;
  std::vector<pb::KeyedSnapshot> checkpoint;
  Type value_type = Type::String();

 private:
  TableDescriptions Describe() const {
    TableDescriptions tables;
    for (const pb::TableRole role : {pb::TABLE_GROUPS, pb::TABLE_LEFT_ROWS, pb::TABLE_RIGHT_ROWS}) {
      pb::TableDescription& table = *tables.Add();
      table.set_role(role);
      table.set_ttl_millis(ttl_.count());
      pb::StateColumn& column = *table.add_columns();
      column.set_name("value");
      *column.mutable_type() = ToProto(value_type);
    }
    return tables;
  }

  struct Part {
    std::unique_ptr<KeyedStore> store;
    std::unique_ptr<EntryTable> entries;
    std::unique_ptr<SortedTable> sorted;
    std::unique_ptr<LogTable> log;
  };

  Part& OwnerOf(const std::string& key) {
    return subtasks_[groups_.Owner(groups_.OfHash(HashBytes(key)), subtasks_.size())];
  }
  Entry& Probe(const std::string& key) {
    EncodedRows keys;
    keys.Add(key);
    std::vector<Entry*> entries;
    OwnerOf(key).entries->Probe(keys, entries);
    return *entries[0];
  }

  MemoryBudget budget_;
  Millis ttl_;
  KeyGroups groups_{16};
  CheckpointFiles files_{LocalFileSystem(), folder.path(), 1};
  BytesCodec codec_;
  std::vector<Part> subtasks_;
};

TEST(KeyedStore, AgreesWithAMapThroughEvictionsRestoresAndRescales) {
  struct Model {
    Rows entries;
    std::map<std::string, Rows> sorted;
    std::map<std::string, std::vector<std::string>> logs;
  } model, checkpointed;
  State state(256 << 10);
  std::mt19937 random(11);
  int shrinks = 0;
  for (int step = 1; step <= 20'000; ++step) {
    const std::string key = std::string(random() % 9 == 0 ? 300 : 0, 'k') + std::to_string(random() % 150);
    const std::string sort_key = std::to_string(random() % 12);
    const std::string value(random() % 4 * 60, static_cast<char>('a' + random() % 26));
    ASSERT_EQ(state.Get(key), model.entries[key]) << "step " << step;
    model.entries[key] = value;
    state.Set(key, value);

    Rows& rows = model.sorted[key];
    if (value.empty()) {
      rows.erase(sort_key);
    } else {
      rows[sort_key] = value;
    }
    state.Set(key, sort_key, value);
    if (random() % 3 == 0) {
      ASSERT_EQ(state.Scan(key, "3"), Rows(rows.lower_bound("3"), rows.end())) << "step " << step;
    }

    // One log grows too large to be cached whole.
    const std::string log = step % 50 == 0 ? "large" : key;
    state.Append(log, model.logs[log].emplace_back(std::string(log == key ? 0 : 8000, 'x') + std::to_string(step)));
    if (random() % 7 == 0) {
      ASSERT_EQ(state.Records(log), model.logs[log]) << "step " << step;
    }

    if (step % 200 == 0) shrinks += state.Tick(WallTime(step));
    if (step % 1500 == 0) {
      state.Checkpoint();
      checkpointed = model;
    }
    if (step % 2300 == 0) {
      state.Restore(1 + random() % 3);
      model = checkpointed;
    }
  }
  EXPECT_GT(shrinks, 10);
}

TEST(KeyedStore, FindsEveryStoredKeyWhileItsFilterIsLearntAndOutgrown) {
  constexpr int kKeys = 100'000;
  State state(1 << 20);
  for (int key = 0; key < kKeys; ++key) {
    state.Set(std::to_string(key), "x");
    if (key % 10'000 == 9'999) state.Tick(WallTime(key));
  }
  for (int key = 0; key < kKeys; key += 7) ASSERT_EQ(state.Get(std::to_string(key)), "x") << key;
}

TEST(KeyedStore, UploadsOnlyWhatIsNew) {
  State state(64 << 20);
  const auto uploaded_bytes = [&] {
    state.Checkpoint();
    uint64_t bytes = 0;
    for (const FileInfo& file : LocalFileSystem().List(state.folder.path() + "/files")) bytes += file.size;
    return bytes;
  };
  for (int key = 0; key < 10'000; ++key) state.Set(std::to_string(key), RandomId());
  const uint64_t whole = uploaded_bytes();
  EXPECT_GT(whole, 320'000u);
  EXPECT_EQ(uploaded_bytes(), whole);
  state.Restore(1);
  state.Set("1", "changed");
  EXPECT_LT(uploaded_bytes() - whole, whole / 50);
}

TEST(KeyedStore, ForgetsWhatWasNotWrittenWithinItsTtl) {
  State state(64 << 20, 1min);
  const WallTime start = WallTime::Now();
  state.Tick(start);
  state.Set("old", "x");
  state.Set("key", "old", "x");
  state.Append("key", "x");
  state.Tick(start + 30s);
  state.Set("new", "y");
  state.Set("key", "new", "y");
  state.Append("key", "y");
  state.Checkpoint();
  for (const bool restores : {false, true}) {
    if (restores) state.Restore(2);
    state.Tick(start + 1min);
    EXPECT_EQ(state.Get("old"), "");
    EXPECT_EQ(state.Get("new"), "y");
    EXPECT_EQ(state.Scan("key", ""), (Rows{{"new", "y"}}));
    EXPECT_EQ(state.Records("key"), std::vector<std::string>{"y"});
  }
}

TEST(KeyedStore, RefusesStateOfAnotherShape) {
  State state(64 << 20);
  state.Set("key", "value");
  state.Checkpoint();
  state.value_type = Type::Int();
  EXPECT_THAT([&] { state.Restore(1); }, ThrowsMessage<Error>(HasSubstr("value has another expression or type")));
}

pb::Manifest ManifestOf(uint64_t id) {
  pb::Manifest manifest;
  manifest.set_checkpoint_id(id);
  return manifest;
}

TEST(ManifestLog, FencesAWriterThatHasBeenReplaced) {
  for (const int later_checkpoints : {1, 3}) {
    const TemporaryDirectory folder;
    ManifestLog deposed(LocalFileSystem(), folder.path());
    ASSERT_TRUE(deposed.Publish(ManifestOf(1)));
    ManifestLog successor(LocalFileSystem(), folder.path());
    ASSERT_EQ(successor.ReadNewest()->checkpoint_id(), 1u);
    for (int i = 0; i < later_checkpoints; ++i) ASSERT_TRUE(successor.Publish(ManifestOf(2)));
    EXPECT_FALSE(deposed.Publish(ManifestOf(9)));
    EXPECT_EQ(successor.ReadNewest()->checkpoint_id(), 2u);
    LocalFileSystem().Remove(folder.path());
    EXPECT_FALSE(deposed.Publish(ManifestOf(9))) << "a job that has ended is brought back";
  }
}

TEST(ManifestLog, NoticesEveryDamagedByteAndEveryTruncation) {
  const TemporaryDirectory folder;
  ManifestLog log(LocalFileSystem(), folder.path());
  ASSERT_TRUE(log.Publish(ManifestOf(1)));
  const std::string path = LocalFileSystem().List(folder.path()).at(0).path;
  const std::string whole = LocalFileSystem().ReadAll(path);
  for (size_t at = 0; at < whole.size(); ++at) {
    std::string flipped = whole;
    flipped[at] ^= 4;
    for (const std::string& damaged : {flipped, whole.substr(0, at)}) {
      LocalFileSystem().Create(path)->Write(damaged);
      EXPECT_THAT([&] { log.ReadNewest(); }, ThrowsMessage<Error>(HasSubstr(path + " is damaged")));
    }
  }
}

}  // namespace
}  // namespace millrace
