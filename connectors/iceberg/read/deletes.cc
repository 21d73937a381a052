#include "connectors/iceberg/read/deletes.h"

#include "connectors/formats/compression.h"
#include "functions/bitmaps/roaring.h"

namespace millrace::connectors::iceberg {
namespace {

constexpr std::string_view kVectorMagic = "\xD1\xD3\x39\x64";
// What a key takes in a hash table, beside its own bytes.
constexpr size_t kBytesBesideKey = 96;

bool IsVector(const ContentFile& file) { return Lowercase(file.format()) == "puffin"; }

bool MayNamePath(const ContentFile& deletes, const std::string& path) {
  const auto least = deletes.lower_bounds().find(kFilePathId);
  const auto greatest = deletes.upper_bounds().find(kFilePathId);
  return (least == deletes.lower_bounds().end() || least->second <= path) &&
         (greatest == deletes.upper_bounds().end() || path <= greatest->second);
}

// A field may have been dropped since, and still says which rows were deleted.
FieldSelection EqualityFields(const TableMetadata& table, const ContentFile& deletes) {
  std::vector<SchemaField> fields;
  for (const int32_t id : deletes.equality_ids()) {
    std::vector<const SchemaField*> path = table.schema().PathTo(id);
    for (size_t i = table.schemas.size(); path.empty() && i-- > 0;) path = table.schemas[i].PathTo(id);
    if (path.size() != 1) {
      throw Error(Fault::kUnsupported,
                  fmt::format("{}: it deletes by the field {}, which is no column of the table", deletes.path(), id));
    }
    fields.push_back(*path[0]);
    fields.back().name = fmt::format("{} ({})", path[0]->name, id);
  }
  if (fields.empty()) throw Error(Fault::kData, fmt::format("{}: it names no columns to delete by", deletes.path()));
  return FieldSelection::Of(fields);
}

}  // namespace

std::vector<SchemaField> PositionDeleteFields() {
  return {{kFilePathId, "file_path", true, "string"}, {kPositionId, "pos", true, "long"}};
}

void DeleteIndex::Add(const ManifestEntry& deletes, const TableMetadata& table) {
  const ContentFile& file = deletes.file;
  if (file.content() == ContentFile::EQUALITY_DELETES && table.SpecOf(file.spec_id()).IsUnpartitioned()) {
    global_.push_back(&deletes);
  } else if (file.has_referenced_file()) {
    by_file_[file.referenced_file()].push_back(&deletes);
  } else {
    by_partition_[{file.spec_id(), file.partition()}].push_back(&deletes);
  }
}

// A position delete also applies to a file of its own commit, and an equality delete only to earlier ones.
std::vector<const ManifestEntry*> DeleteIndex::For(const ManifestEntry& data) const {
  Entries found = global_;
  if (const auto own = by_file_.find(data.file.path()); own != by_file_.end())
    found.insert(found.end(), own->second.begin(), own->second.end());
  if (const auto near = by_partition_.find({data.file.spec_id(), data.file.partition()}); near != by_partition_.end()) {
    found.insert(found.end(), near->second.begin(), near->second.end());
  }
  std::erase_if(found, [&](const ManifestEntry* deletes) {
    if (deletes->file.content() == ContentFile::EQUALITY_DELETES) return deletes->sequence <= data.sequence;
    return deletes->sequence < data.sequence || !MayNamePath(deletes->file, data.file.path());
  });
  return found;
}

std::vector<bool> DeleteReader::DeletedRows(const TableMetadata& table, const ManifestEntry& data,
                                            std::span<const ManifestEntry* const> deletes) {
  std::vector<bool> deleted;
  const auto remove = [&](int64_t position) {
    if (position < 0 || position >= data.file.rows() ||
        static_cast<uint64_t>(position) / 8 > context_.max_record_bytes) {
      throw Error(Fault::kData,
                  fmt::format("it deletes row {} of {}, which has {}", position, data.file.path(), data.file.rows()));
    }
    if (std::ssize(deleted) <= position) deleted.resize(position + 1);
    deleted[position] = true;
  };
  std::map<std::vector<int32_t>, std::vector<const ContentFile*>> by_key;
  for (const ManifestEntry* entry : deletes) {
    const ContentFile& file = entry->file;
    try {
      if (file.content() == ContentFile::EQUALITY_DELETES) {
        by_key[{file.equality_ids().begin(), file.equality_ids().end()}].push_back(&file);
      } else if (IsVector(file)) {
        ApplyVector(file, remove);
      } else {
        ForEachPosition(table, file, [&](const Positions& positions) {
          if (const auto own = positions.find(data.file.path()); own != positions.end())
            std::ranges::for_each(own->second, remove);
        });
      }
    } catch (const Error& error) {
      throw std::string_view(error.what()).starts_with(file.path()) ? error : error.Within(file.path());
    }
  }
  for (const auto& [ids, files] : by_key) ApplyEqualities(table, data.file, files, remove);
  return deleted;
}

bool DeleteReader::MakeRoom(size_t bytes) {
  if (bytes > memory_bytes_ / 2) return false;
  if (cached_bytes_ + bytes > memory_bytes_ / 2) {
    positions_.clear();
    keys_.clear();
    cached_bytes_ = 0;
  }
  cached_bytes_ += bytes;
  return true;
}

void DeleteReader::ForEachPosition(const TableMetadata& table, const ContentFile& deletes,
                                   const std::function<void(const Positions&)>& visit) {
  if (const auto cached = positions_.find(deletes.path()); cached != positions_.end()) return visit(cached->second);
  Positions positions;
  size_t bytes = 0;
  bool is_whole = true;
  FileRowReader reader(context_, table, deletes, FieldSelection::Of(PositionDeleteFields()));
  while (const std::optional<FileRowReader::Rows> rows = reader.Read()) {
    const Column& paths = *rows->batch.columns[0];
    std::vector<int64_t>* list = nullptr;
    for (size_t row = 0; row < rows->batch.rows; ++row) {
      if (row == 0 || paths.GetBytes(row) != paths.GetBytes(row - 1)) {
        list = &positions[paths.GetBytes(row)];
        bytes += paths.GetBytes(row).size() + kBytesBesideKey;
      }
      list->push_back(rows->batch.columns[1]->Get<int64_t>(row));
    }
    bytes += rows->batch.rows * sizeof(int64_t);
    if (bytes <= memory_bytes_ / 4) continue;
    visit(std::exchange(positions, {}));
    bytes = 0;
    is_whole = false;
  }
  visit(positions);
  if (is_whole && MakeRoom(bytes)) positions_[deletes.path()] = std::move(positions);
}

// After its length and its magic number come a count, a 32-bit bitmap for each upper half of a position, and a
// checksum.
void DeleteReader::ApplyVector(const ContentFile& vector, const std::function<void(int64_t)>& remove) const {
  constexpr int64_t kFrameBytes = 4 + 4 + 8 + 4;
  const int64_t size = vector.vector_bytes();
  const bool is_sane =
      vector.vector_offset() >= 0 && size >= kFrameBytes && static_cast<size_t>(size) <= context_.max_record_bytes;
  const std::string blob = is_sane ? context_.files.ReadAt(vector.path(), vector.vector_offset(), size) : "";
  const auto require = [](bool is_right) {
    if (!is_right)
      throw Error(Fault::kData, "the file is damaged: a deletion vector is malformed, or does not match its checksum");
  };
  require(is_sane && std::ssize(blob) == size);
  const std::string_view content = std::string_view(blob).substr(4, size - 8);
  require(content.starts_with(kVectorMagic) &&
          __builtin_bswap32(Crc32(content)) == ByteReader(blob.substr(size - 4)).ReadFixed<uint32_t>());
  ByteReader in(content.substr(kVectorMagic.size()));
  const auto bitmaps = in.ReadFixed<uint64_t>();
  if (bitmaps == 0) return;
  // One bitmap holds the positions of a file of up to four billion rows.
  require(bitmaps == 1 && in.rest().size() > sizeof(uint32_t) && in.ReadFixed<uint32_t>() == 0);
  const std::optional<functions::bitmaps::Ranges> ranges = functions::bitmaps::ParseRoaring(in.rest());
  require(ranges.has_value());
  for (const auto [begin, end] : *ranges) {
    for (uint64_t position = begin; position < end; ++position) remove(static_cast<int64_t>(position));
  }
}

// The keys of the data file are held, as many at a time as fit, and those of the deletes pass by them.
void DeleteReader::ApplyEqualities(const TableMetadata& table, const ContentFile& data,
                                   std::span<const ContentFile* const> deletes,
                                   const std::function<void(int64_t)>& remove) {
  const FieldSelection key = EqualityFields(table, *deletes[0]);
  FileRowReader reader(context_, table, data, key);
  EncodedRows encoded;
  for (std::optional<FileRowReader::Rows> rows = reader.Read(); rows;) {
    absl::flat_hash_map<std::string, std::vector<int64_t>> held;
    for (size_t bytes = 0; rows && bytes < memory_bytes_ / 2; rows = reader.Read()) {
      EncodeKeys(rows->batch.columns, rows->batch.rows, encoded);
      for (size_t row = 0; row < encoded.size(); ++row) {
        held[encoded[row]].push_back(rows->positions[row]);
        bytes += encoded[row].size() + kBytesBesideKey;
      }
    }
    for (const ContentFile* file : deletes) {
      ForEachKey(table, *file, key, [&](const EncodedRows& keys) {
        for (size_t row = 0; row < keys.size(); ++row) {
          if (const auto found = held.extract(keys[row])) std::ranges::for_each(found.mapped(), remove);
        }
      });
    }
  }
}

void DeleteReader::ForEachKey(const TableMetadata& table, const ContentFile& deletes, const FieldSelection& key,
                              const std::function<void(const EncodedRows&)>& visit) {
  // The encoding of a key changes when its type is promoted.
  const std::string name = fmt::format("{} {}", table.schema_id, deletes.path());
  if (const auto cached = keys_.find(name); cached != keys_.end()) {
    std::ranges::for_each(cached->second, visit);
    return;
  }
  std::vector<EncodedRows> all;
  size_t bytes = 0;
  FileRowReader reader(context_, table, deletes, key);
  while (const std::optional<FileRowReader::Rows> rows = reader.Read()) {
    EncodeKeys(rows->batch.columns, rows->batch.rows, all.emplace_back());
    visit(all.back());
    bytes += 2 * rows->batch.ByteSize() + rows->batch.rows * sizeof(size_t);
    if (bytes > memory_bytes_ / 2) all.clear();
  }
  if (MakeRoom(bytes)) keys_[name] = std::move(all);
}

}  // namespace millrace::connectors::iceberg
