#include "connectors/iceberg/write/key_index.h"

#include "connectors/iceberg/table_definition.h"
#include "connectors/iceberg/write/content_writer.h"
#include "state/keyed_store.h"

namespace millrace::connectors::iceberg {

// After a rescale, it knows a file only if every subtask did. After an edit of the job, the state may have been
// dropped.
KeyIndex::KeyIndex(KeyedStore& store, std::vector<Field> key, std::string label,
                   std::span<const pb::IcebergSinkState> saved, size_t memory_bytes)
    : store_(store),
      key_(std::move(key)),
      label_(std::move(label)),
      memory_bytes_(memory_bytes),
      table_(store, store.TakeSpec(pb::TABLE_ROWS), codec_) {
  if (!store.has_database() || saved.empty()) return;
  // Files that wait for the end of an overwrite have only the keys of the subtask that wrote them.
  for (const pb::IcebergSinkState& state : saved) {
    for (const ContentFile& file : state.files()) {
      if (state.overwrites()) known_.insert(FileId(file));
    }
  }
  absl::flat_hash_map<uint64_t, size_t> knowers;
  for (const pb::IcebergSinkState& state : saved) {
    for (const uint64_t file : state.indexed_files()) {
      if (++knowers[file] == saved.size()) known_.insert(file);
    }
    if (state.indexed_sequence() < sequence_) continue;
    sequence_ = state.indexed_sequence();
    snapshot_ = state.indexed_snapshot();
  }
}

// Rows that the index has seen deleted may then be back.
bool KeyIndex::HasBeenRolledBack(const TableMetadata& table) const {
  const std::vector<const Snapshot*> ancestry = table.Ancestry(table.Head());
  // The index is ahead of its snapshot by what the sink has committed since, always to the main branch.
  for (const auto& [id, snapshot] : table.snapshots) {
    const auto is_mark = [](const auto& each) { return each.first.starts_with(kSinkMarkPrefix); };
    if (snapshot.sequence > sequence_ && std::ranges::any_of(snapshot.summary, is_mark) &&
        std::ranges::find(ancestry, &snapshot) == ancestry.end())
      return true;
  }
  if (snapshot_ == 0) return false;
  for (const Snapshot* snapshot : ancestry) {
    if (snapshot->id == snapshot_) return false;
    if (snapshot->sequence <= sequence_) return true;
  }
  return ancestry.empty() || !ancestry.back()->parent;
}

void KeyIndex::Follow(Table& table) {
  if (!must_follow_) return;
  table.Refresh();
  live_.Update(table);
  const std::shared_ptr<const TableMetadata> metadata = table.SharedMetadata();
  const bool reads_all = HasBeenRolledBack(*metadata);
  absl::flat_hash_set<uint64_t> known(newest_files_.begin(), newest_files_.end());
  for (const auto& [checkpoint, files] : uncommitted_) known.insert(files.begin(), files.end());
  std::vector<const ManifestEntry*> unread;
  const std::string of_peers = fmt::format("{}{}-", kOwnPrefix, label_);
  live_.ForEach([&](const ManifestEntry& entry) {
    if (entry.file.content() != ContentFile::DATA || !known.insert(FileId(entry.file)).second) return;
    // The files of the other subtasks have other keys.
    if (reads_all || (!known_.contains(FileId(entry.file)) && !FileName(entry.file.path()).starts_with(of_peers)))
      unread.push_back(&entry);
  });
  known_ = std::move(known);
  if (!unread.empty()) {
    const DeleteIndex deletes = live_.IndexDeletes(*metadata);
    DeleteReader reader(table.reading(), memory_bytes_);
    for (const ManifestEntry* data : unread)
      ReadKeys(table, *data, reader.DeletedRows(*metadata, *data, deletes.For(*data)));
  }
  snapshot_ = metadata->Head() != nullptr ? metadata->Head()->id : 0;
  sequence_ = metadata->Head() != nullptr ? metadata->Head()->sequence : 0;
  must_follow_ = false;
}

void KeyIndex::ReadKeys(Table& table, const ManifestEntry& data, std::vector<bool> deleted) {
  FileRowReader reader(table.reading(), table.metadata(), data.file,
                       FieldSelection::Of(key_, table.metadata().schema()), std::move(deleted));
  EncodedRows all;
  EncodedRows own;
  std::vector<int64_t> positions;
  std::vector<Entry*> entries;
  while (const std::optional<FileRowReader::Rows> rows = reader.Read()) {
    EncodeKeys(rows->batch.columns, rows->batch.rows, all);
    own.Clear();
    positions.clear();
    for (size_t row = 0; row < all.size(); ++row) {
      const KeyGroup group = store_.key_groups().OfHash(HashBytes(all[row]));
      if (group < store_.range().begin || group >= store_.range().end) continue;
      own.Add(all[row]);
      positions.push_back(rows->positions[row]);
    }
    table_.Probe(own, entries);
    for (size_t i = 0; i < entries.size(); ++i) {
      const RowPlace added{FileId(data.file), static_cast<uint64_t>(positions[i])};
      TakePlaces(*entries[i], scratch_);
      for (const RowPlace& place : scratch_) {
        if (place.file != added.file || place.position != added.position) AddPlace(*entries[i], place);
      }
      AddPlace(*entries[i], added);
    }
    store_.Yield();
  }
}

void KeyIndex::TakePlaces(Entry& entry, std::vector<RowPlace>& places) {
  places.clear();
  if (!entry.exists()) return;
  for (ByteReader in(entry.As<std::string>()); !in.AtEnd();) {
    const RowPlace place{in.ReadFixed<uint64_t>(), in.ReadVarint()};
    if (known_.contains(place.file)) places.push_back(place);
  }
  table_.Erase(entry);
}

void KeyIndex::AddPlace(Entry& entry, RowPlace place) {
  std::array<char, 2 * sizeof(RowPlace)> bytes{};
  std::memcpy(bytes.data(), &place.file, sizeof(place.file));
  entry.As<std::string>().append(bytes.data(), WriteVarint(place.position, bytes.data() + sizeof(place.file)));
  table_.Put(entry);
}

void KeyIndex::AddOwnFile(uint64_t file) {
  known_.insert(file);
  newest_files_.push_back(file);
}

void KeyIndex::Store(CheckpointId id, pb::IcebergSinkState& state) {
  uncommitted_[id] = std::exchange(newest_files_, {});
  state.mutable_indexed_files()->Add(known_.begin(), known_.end());
  state.set_indexed_snapshot(snapshot_);
  state.set_indexed_sequence(sequence_);
}

void KeyIndex::CheckpointComplete(CheckpointId id) {
  uncommitted_.erase(uncommitted_.begin(), uncommitted_.upper_bound(id));
  must_follow_ = true;
}

}  // namespace millrace::connectors::iceberg
