#include "connectors/iceberg/write/deletions.h"

#include <absl/container/flat_hash_set.h>

namespace millrace::connectors::iceberg {
namespace {

// What is gathered before it is written.
constexpr size_t kMostPositions = 2'000'000;
constexpr size_t kMostMovedKeys = 500'000;

class DeletionWriter {
 public:
  DeletionWriter(Table& table, const LiveFiles& live, std::span<const Field> key, const WriteOptions& options)
      : table_(table), live_(live), key_(key), options_(options) {}

  std::vector<ContentFile> Write(std::span<const pb::IcebergSinkState> states) {
    live_.ForEach([&](const ManifestEntry& entry) { files_[FileId(entry.file)] = &entry.file; });
    for (const pb::IcebergSinkState& state : states) {
      for (const ContentFile& file : state.files()) files_[FileId(file)] = &file;
      if (!state.deletions().empty()) since_ = std::min(since_, state.deleted_since());
    }
    for (const pb::IcebergSinkState& state : states) {
      for (const pb::IcebergSinkState::Deletions& list : state.deletions()) Take(list);
    }
    FindMovedRows();
    for (const pb::IcebergSinkState& state : states) ReplaceUnseenRows(state);
    Flush();
    return std::move(written_);
  }

 private:
  void Take(const pb::IcebergSinkState::Deletions& list) {
    const std::string content = list.path().empty() ? list.content() : table_.files().ReadAll(list.path());
    if (HashBytes(content) != list.checksum())
      throw Error(Fault::kEnvironment, fmt::format("{} is damaged", list.path()));
    for (ByteReader in(content); !in.AtEnd();) {
      const auto file = files_.find(in.ReadFixed<uint64_t>());
      const auto position = static_cast<int64_t>(in.ReadVarint());
      const std::string_view key = in.ReadSized();
      if (file != files_.end()) {
        Add(*file->second, position);
      } else {
        moved_.emplace(key);
      }
    }
    if (moved_.size() >= kMostMovedKeys) FindMovedRows();
    if (count_ >= kMostPositions) Flush();
  }

  // Another writer may have added rows since this one last looked. Those with the keys of its own rows give way.
  void ReplaceUnseenRows(const pb::IcebergSinkState& state) {
    if (state.files().empty() || state.overwrites()) return;
    const absl::flat_hash_set<uint64_t> indexed(state.indexed_files().begin(), state.indexed_files().end());
    const std::string_view name = FileName(state.files(0).path());
    const std::string_view of_peers = name.substr(0, name.rfind('-'));
    std::vector<const ContentFile*> unseen;
    live_.ForEach([&](const ManifestEntry& entry) {
      const ContentFile& file = entry.file;
      if (file.content() == ContentFile::DATA && !indexed.contains(FileId(file)) &&
          !FileName(file.path()).starts_with(of_peers))
        unseen.push_back(&file);
    });
    if (unseen.empty()) return;
    for (const ContentFile& file : state.files()) {
      ForEachKey(file, [&](std::string_view key, int64_t) {
        moved_.emplace(key);
        if (moved_.size() >= kMostMovedKeys) DeleteMovedRows(unseen);
      });
    }
    DeleteMovedRows(unseen);
  }

  void ForEachKey(const ContentFile& file, const std::function<void(std::string_view, int64_t)>& visit) {
    const FieldSelection selection = FieldSelection::Of(key_, table_.metadata().schema());
    FileRowReader reader(table_.reading(), table_.metadata(), file, selection);
    EncodedRows keys;
    while (const std::optional<FileRowReader::Rows> rows = reader.Read()) {
      table_.lease().Require();
      EncodeKeys(rows->batch.columns, rows->batch.rows, keys);
      for (size_t row = 0; row < keys.size(); ++row) visit(keys[row], rows->positions[row]);
    }
  }

  void DeleteMovedRows(std::span<const ContentFile* const> files) {
    for (const ContentFile* file : files) {
      ForEachKey(*file, [&](std::string_view key, int64_t position) {
        if (moved_.contains(key)) Add(*file, position);
      });
    }
    moved_.clear();
  }

  void Add(const ContentFile& data, int64_t position) {
    positions_[&data].push_back(position);
    ++count_;
  }

  // Every row of these keys that has been committed is older than the change that deletes it.
  void FindMovedRows() {
    if (moved_.empty()) return;
    std::vector<const ContentFile*> newer;
    live_.ForEach([&](const ManifestEntry& entry) {
      if (entry.file.content() == ContentFile::DATA && entry.file_sequence > since_) newer.push_back(&entry.file);
    });
    DeleteMovedRows(newer);
  }

  void Flush() {
    std::map<std::pair<int32_t, std::string>, std::map<std::string, std::vector<int64_t>>> by_partition;
    for (auto& [file, positions] : positions_)
      by_partition[{file->spec_id(), file->partition()}][file->path()] = std::move(positions);
    for (auto& [partition, positions] : by_partition) {
      WritePositionDeletes(table_, options_, partition.first, partition.second, std::move(positions), written_);
    }
    positions_.clear();
    count_ = 0;
  }

  Table& table_;
  const LiveFiles& live_;
  const std::span<const Field> key_;
  const WriteOptions& options_;
  absl::flat_hash_map<uint64_t, const ContentFile*> files_;
  int64_t since_ = INT64_MAX;
  absl::flat_hash_map<const ContentFile*, std::vector<int64_t>> positions_;
  size_t count_ = 0;
  absl::flat_hash_set<std::string> moved_;
  std::vector<ContentFile> written_;
};

}  // namespace

std::vector<ContentFile> WriteDeletions(Table& table, const LiveFiles& live,
                                        std::span<const pb::IcebergSinkState> states, std::span<const Field> key,
                                        const WriteOptions& options) {
  return key.empty() ? std::vector<ContentFile>() : DeletionWriter(table, live, key, options).Write(states);
}

}  // namespace millrace::connectors::iceberg
