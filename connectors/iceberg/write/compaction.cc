#include "connectors/iceberg/write/snapshot_writer.h"
#include "connectors/iceberg/write/upkeep.h"

// Files of about one size are merged once a partition has enough of them, so a row is rewritten only a few times,
// however large the table grows. The next checkpoint waits for it, so one run reads a bounded number of bytes.
namespace millrace::connectors::iceberg {
namespace {

using Entries = std::vector<const ManifestEntry*>;
using PartitionKey = std::pair<int32_t, std::string>;

constexpr int64_t kMostBytesOfRun = 128 << 20;
constexpr int64_t kTinyFileBytes = 256 << 10;  // All files up to this count as of one size.
constexpr int64_t kSpreadOfSizes = 4;
constexpr int64_t kMostMergedDeletes = 2'000'000;
constexpr size_t kMemoryOfRun = 32 << 20;
// A file is rewritten once one in so many of its rows is deleted.
constexpr int64_t kRowsPerDelete = 3;

// The smallest files that are enough and of about one size, up to so many bytes and rows. None if there are no such.
Entries ChooseGroup(Entries files, size_t enough, int64_t most_bytes, int64_t most_rows) {
  const auto size_of = [](const ManifestEntry* entry) { return entry->file.bytes(); };
  std::erase_if(files, [&](const ManifestEntry* entry) {
    return size_of(entry) > most_bytes / 2 || entry->file.rows() > most_rows / 2;
  });
  std::ranges::sort(files, {}, size_of);
  for (auto first = files.begin(); first != files.end(); ++first) {
    const auto end =
        std::ranges::upper_bound(files, std::max(kSpreadOfSizes * size_of(*first), kTinyFileBytes), {}, size_of);
    if (static_cast<size_t>(end - first) < enough) continue;
    Entries group;
    for (int64_t bytes = 0, rows = 0; first != end; ++first) {
      bytes += size_of(*first);
      rows += (*first)->file.rows();
      if (bytes <= most_bytes && rows <= most_rows) group.push_back(*first);
    }
    return group;
  }
  return {};
}

class Compaction {
 public:
  Compaction(Table& table, LiveFiles& live, const WriteOptions& options)
      : table_(table),
        live_(live),
        options_(options),
        base_(table.SharedMetadata()),
        layout_(*base_, options, base_->schema().fields, kMemoryOfRun),
        enough_(std::max<int64_t>(base_->NumberProperty("compaction.min-input-files", 8), 2)),
        reader_(table.reading(), kMemoryOfRun) {}

  ~Compaction() {
    if (may_be_committed_) return;
    for (const ContentFile& file : change_.added) table_.files().Discard(file.path());
  }

  void Run() {
    live_.Update(table_);
    std::map<PartitionKey, Partition> partitions;
    live_.ForEach([&](const ManifestEntry& entry) {
      if (!IsOwnFile(entry.file)) return;
      Partition& partition = partitions[{entry.file.spec_id(), entry.file.partition()}];
      (entry.file.content() == ContentFile::DATA ? partition.data : partition.deletes).push_back(&entry);
    });
    deletes_ = live_.IndexDeletes(*base_);
    for (const auto& [key, partition] : partitions) {
      if (bytes_read_ < kMostBytesOfRun) CompactPartition(key, partition);
    }
    if (!change_.removed.empty()) Commit();
  }

 private:
  struct Partition {
    Entries data;
    Entries deletes;
  };

  void CompactPartition(const PartitionKey& key, const Partition& partition) {
    Entries data = ChooseGroup(partition.data, enough_, std::min(layout_.file_bytes, kMostBytesOfRun), INT64_MAX);
    const Entries deletes = ChooseGroup(partition.deletes, enough_, kMostBytesOfRun, kMostMergedDeletes);
    std::map<std::string, std::vector<int64_t>> positions;
    for (const ManifestEntry* entry : deletes) {
      Remove(*entry);
      reader_.ForEachPosition(*base_, entry->file, [&](const DeleteReader::Positions& piece) {
        for (const auto& [path, rows] : piece) positions[path].insert(positions[path].end(), rows.begin(), rows.end());
      });
    }
    for (const ManifestEntry* entry : partition.data) {
      const auto deleted = positions.find(entry->file.path());
      const bool is_worn =
          deleted != positions.end() && std::ssize(deleted->second) * kRowsPerDelete >= entry->file.rows();
      if (is_worn && bytes_read_ < kMostBytesOfRun && std::ranges::count(data, entry) == 0) {
        data.push_back(entry);
        bytes_read_ += entry->file.bytes();
      }
    }
    Rewrite(key, data);
    if (positions.empty()) return;
    std::set<std::string_view> remaining;
    live_.ForEach([&](const ManifestEntry& entry) {
      if (positions.contains(entry.file.path()) && !change_.removed.contains(entry.file.path()))
        remaining.insert(entry.file.path());
    });
    // Without a key, the sink does not know the data files of other writers.
    std::erase_if(positions, [&](const auto& each) {
      return !remaining.contains(each.first) &&
             (live_.has_foreign_data() || FileName(each.first).starts_with(kOwnPrefix));
    });
    WritePositionDeletes(table_, options_, key.first, key.second, std::move(positions), change_.added);
  }

  void Remove(const ManifestEntry& entry) {
    change_.removed.insert(entry.file.path());
    touched_.emplace(entry.file.spec_id(), entry.file.partition());
    bytes_read_ += entry.file.bytes();
  }

  // The rows keep the order in which they were written.
  void Rewrite(const PartitionKey& key, Entries data) {
    std::ranges::sort(data, {}, &ManifestEntry::sequence);
    const FieldSelection all = FieldSelection::Of(layout_.fields);
    std::optional<ContentWriter> writer;
    for (const ManifestEntry* entry : data) {
      Remove(*entry);
      FileRowReader file(table_.reading(), *base_, entry->file, all,
                         reader_.DeletedRows(*base_, *entry, deletes_.For(*entry)));
      while (const std::optional<FileRowReader::Rows> rows = file.Read()) {
        table_.lease().Require();
        if (rows->batch.rows == 0) continue;
        if (!writer) writer.emplace(table_, layout_, key.first, key.second, "merged");
        writer->Write(rows->batch);
        if (!writer->IsFull()) continue;
        change_.added.push_back(writer->Close());
        writer.reset();
      }
    }
    if (writer) change_.added.push_back(writer->Close());
  }

  // Another writer may have replaced one of the files meanwhile, or deleted rows of it.
  bool IsStillRight() const {
    const TableMetadata& now = table_.metadata();
    if (now.schema_id != base_->schema_id ||
        std::ranges::count(now.Ancestry(now.Head()), base_->Head()->id, &Snapshot::id) == 0)
      return false;
    size_t found = 0;
    bool has_new_deletes = false;
    live_.ForEach([&](const ManifestEntry& entry) {
      const ContentFile& file = entry.file;
      found += change_.removed.contains(file.path());
      has_new_deletes |=
          file.content() != ContentFile::DATA && entry.file_sequence > base_->Head()->sequence &&
          (touched_.contains({file.spec_id(), file.partition()}) || now.SpecOf(file.spec_id()).IsUnpartitioned());
    });
    return found == change_.removed.size() && !has_new_deletes;
  }

  void Commit() {
    constexpr int kMostTries = 4;
    for (int tries = 0; tries < kMostTries && IsStillRight(); ++tries) {
      may_be_committed_ = true;
      if (CommitSnapshot(table_, live_, change_)) return;
      may_be_committed_ = false;
      table_.Refresh();
      live_.Update(table_);
    }
  }

  Table& table_;
  LiveFiles& live_;
  const WriteOptions& options_;
  const std::shared_ptr<const TableMetadata> base_;
  const ContentWriter::Layout layout_;
  const size_t enough_;
  DeleteReader reader_;
  DeleteIndex deletes_;
  SnapshotChange change_{.operation = "replace"};
  std::set<PartitionKey> touched_;
  int64_t bytes_read_ = 0;
  bool may_be_committed_ = false;
};

}  // namespace

void Compact(Table& table, LiveFiles& live, const WriteOptions& options) {
  if (options.compacts.value_or(Lowercase(table.metadata().Property("auto-compaction")) != "false"))
    Compaction(table, live, options).Run();
}

}  // namespace millrace::connectors::iceberg
