#include "state/tables/log_table.h"

#include "state/keyed_store.h"

namespace millrace {
namespace {

constexpr size_t kLargestLoadedLog = 1 << 20;
// Scans count a chunk as so many rows.
constexpr size_t kRowsPerChunk = 16;
// Reading a log is slow once it is scattered over more small chunks than this.
constexpr size_t kChunksWorthPacking = 8;

template <typename Log>
class LogCodec final : public EntryCodec {
 public:
  size_t size() const override { return sizeof(Log); }
  bool owns_memory() const override { return true; }
  void Create(std::byte* value) const override { new (value) Log(); }
  void Destroy(std::byte* value) const override { std::destroy_at(reinterpret_cast<Log*>(value)); }
  size_t HeapBytes(const std::byte* value) const override { return reinterpret_cast<const Log*>(value)->bytes; }
  // The table stores chunks, and never a whole log.
  void Save(const std::byte*, Buffer&) const override {}
  void Load(ByteReader&, std::byte*) const override {}
};

}  // namespace

// One allocation: this header, and then the bytes. A chunk never grows, so adding to a log copies nothing that it has.
struct LogTable::Chunk {
  std::string_view view() const { return {reinterpret_cast<const char*>(this + 1), size}; }
  // With the allocator's rounding.
  size_t Footprint() const { return sizeof(Chunk) + size + size / 8; }

  Chunk* earlier = nullptr;
  WallTime written;
  uint32_t size = 0;
  bool is_saved = false;
};

struct LogTable::Log {
  // If the chunks are not the whole log, they are those that are not saved.
  enum class Cached : uint8_t { kWhole, kSome, kSomeOfMany };

  Log() = default;
  Log(const Log&) = delete;
  ~Log() { DropFrom(newest); }

  void Add(std::string_view records, WallTime written, bool is_saved) {
    void* memory = ::operator new(sizeof(Chunk) + records.size());
    newest = new (memory) Chunk{newest, written, static_cast<uint32_t>(records.size()), is_saved};
    records.copy(reinterpret_cast<char*>(newest + 1), records.size());
    bytes += newest->Footprint();
  }

  // Frees the chunk that `link` leads to, and all before it.
  void DropFrom(Chunk*& link) {
    while (link != nullptr) {
      bytes -= link->Footprint();
      Chunk* dropped = std::exchange(link, link->earlier);
      ::operator delete(dropped, sizeof(Chunk) + dropped->size);
    }
  }

  // Takes the chunks of another log, and leaves it these.
  void Swap(Log& other) {
    std::swap(newest, other.newest);
    std::swap(bytes, other.bytes);
  }

  Chunk* newest = nullptr;
  uint64_t bytes = 0;
  Cached cached = Cached::kWhole;
};

LogTable::LogTable(KeyedStore& store, TableSpec spec)
    : Table(store, std::move(spec)), codec_(std::make_unique<LogCodec<Log>>()), map_(*codec_) {}

void LogTable::FindOrAdd(const EncodedRows& keys, std::vector<Entry*>& logs) {
  for (const auto& [row, hash] : map_.FindOrAdd(keys, logs)) {
    logs[row]->group_ = store().key_groups().OfHash(hash);
    if (MayBeStored(logs[row]->group_, keys[row])) logs[row]->As<Log>().cached = Log::Cached::kSome;
  }
  cached_bytes_ = map_.bytes();
}

void LogTable::Remeasure(Entry& entry) { cached_bytes_ += map_.Remeasure(entry); }

void LogTable::Append(const EncodedRows& keys, const EncodedRows& records, RowList rows) {
  EncodedRows chosen;
  for (size_t i = 0; rows.size() < keys.size() && i < rows.size(); ++i) chosen.Add(keys[rows[i]]);
  std::vector<Entry*> logs;
  FindOrAdd(rows.size() < keys.size() ? chosen : keys, logs);
  // Each key's rows are linked, so that they make one chunk. Its entry is marked with the first.
  std::vector<uint32_t> next(rows.size());
  for (uint32_t i = rows.size(); i-- > 0;) next[i] = std::exchange(logs[i]->mark, i);
  Buffer chunk;
  for (Entry* entry : logs) {
    if (entry->mark == kNoRow) continue;
    for (uint32_t i = std::exchange(entry->mark, kNoRow); i != kNoRow; i = next[i]) {
      chunk.AppendSized(records[rows[i]]);
      if (next[i] != kNoRow && chunk.size() < kChunkBytes) continue;
      entry->As<Log>().Add(chunk.view(), WriteTime(), false);
      unsaved_bytes_ += chunk.size();
      changed_bytes_ += chunk.size();
      chunk.Clear();
    }
    CheckOwned(entry->group_);
    if (!entry->is_changed_) changes_.Add(*entry);
    entry->is_changed_ = true;
    entry->last_used_ = epoch();
    Remeasure(*entry);
  }
}

void LogTable::Find(const EncodedRows& keys, std::vector<Entry*>& logs) {
  if (is_complete_) {
    map_.Find(keys, logs);
  } else {
    FindOrAdd(keys, logs);
  }
  std::vector<Entry*> partial;
  for (Entry* entry : logs) {
    if (entry == nullptr) continue;
    entry->last_used_ = epoch();
    __builtin_prefetch(entry->As<Log>().newest);
    if (entry->As<Log>().cached == Log::Cached::kSome) partial.push_back(entry);
  }
  // In stored order, neighbours share the files and the blocks of indexes that the cursor has open.
  std::ranges::sort(partial, IsStoredBefore);
  for (Entry* entry : partial) TryLoad(*entry);
}

Buffer LogTable::PrefixOf(const Entry& entry) const {
  Buffer prefix;
  AppendPartitionPrefix(entry.group(), id(), entry.key(), prefix);
  return prefix;
}

void LogTable::TryLoad(Entry& entry) {
  Log& log = entry.As<Log>();
  if (log.cached != Log::Cached::kSome || !MayLoadAhead()) return;
  Log whole;
  for (const auto row = store().database().ScanPartition(PrefixOf(entry).view(), ""); row->Valid(); row->Next()) {
    const StoredValue value = StoredValue::Parse(row->value());
    if (!IsExpired(value.written)) whole.Add(value.bytes, value.written, true);
    if (whole.bytes < kLargestLoadedLog) continue;
    log.cached = Log::Cached::kSomeOfMany;
    return;
  }
  log.cached = Log::Cached::kWhole;
  if (whole.newest == nullptr) return stored_.NoteAbsence(entry.group(), id());
  Chunk** oldest = &log.newest;
  while (*oldest != nullptr) oldest = &(*oldest)->earlier;
  *oldest = std::exchange(whole.newest, nullptr);
  log.bytes += whole.bytes;
  CountLoadedAhead(whole.bytes);
  Remeasure(entry);
}

void LogTable::ListChunks(const Log& log, bool unsaved_only) {
  listed_.clear();
  for (Chunk* chunk = log.newest; chunk != nullptr && !(unsaved_only && chunk->is_saved); chunk = chunk->earlier) {
    listed_.push_back(chunk);
  }
  std::ranges::reverse(listed_);
}

// Joins neighbours that expire together and are saved alike. Requires that all chunks are listed.
void LogTable::Pack(Log& log) {
  Log packed;
  Buffer joined;
  for (size_t i = 0; i < listed_.size(); ++i) {
    const Chunk& chunk = *listed_[i];
    joined.Append(chunk.view());
    const Chunk* next = i + 1 < listed_.size() ? listed_[i + 1] : nullptr;
    const bool goes_on = next != nullptr && next->written == chunk.written && next->is_saved == chunk.is_saved;
    if (goes_on && joined.size() < kChunkBytes) continue;
    packed.Add(joined.view(), chunk.written, chunk.is_saved);
    joined.Clear();
  }
  log.Swap(packed);
}

void LogTable::Scan(Entry& entry, absl::FunctionRef<void(std::string_view)> visit) {
  CheckHandle(entry.last_used_);
  TryLoad(entry);
  Log& log = entry.As<Log>();
  if (log.cached != Log::Cached::kWhole) {
    for (const auto row = store().database().ScanPartition(PrefixOf(entry).view(), ""); row->Valid(); row->Next()) {
      const StoredValue value = StoredValue::Parse(row->value());
      CountScanned(kRowsPerChunk);
      if (!IsExpired(value.written)) visit(value.bytes);
    }
  }
  ListChunks(log, false);
  for (const Chunk* chunk : listed_) {
    CountScanned(kRowsPerChunk);
    if (!IsExpired(chunk->written)) visit(chunk->view());
  }
  if (ttl() > 0ms || listed_.size() < kChunksWorthPacking + 4 * log.bytes / kChunkBytes) return;
  Pack(log);
  Remeasure(entry);
}

bool LogTable::IsEmpty(Entry& entry) {
  CheckHandle(entry.last_used_);
  TryLoad(entry);
  const Log& log = entry.As<Log>();
  if (log.newest != nullptr) return IsExpired(log.newest->written);
  if (log.cached == Log::Cached::kWhole) return true;
  for (const auto row = store().database().ScanPartition(PrefixOf(entry).view(), ""); row->Valid(); row->Next()) {
    if (!IsExpired(StoredValue::Parse(row->value()).written)) return false;
  }
  return true;
}

void LogTable::WriteChanges(KeyGroup group, Database::RunWriter& run) {
  constexpr size_t kPrefetchDistance = 4;
  const std::vector<Entry*> entries = changes_.TakeSorted(group);
  Buffer key;
  Buffer value;
  for (size_t index = 0; index < entries.size(); ++index) {
    if (index + kPrefetchDistance < entries.size()) {
      __builtin_prefetch(entries[index + kPrefetchDistance]->As<Log>().newest);
    }
    Entry& entry = *entries[index];
    Log& log = entry.As<Log>();
    ListChunks(log, true);
    for (size_t i = 0; i < listed_.size(); ++i) {
      Chunk& chunk = *listed_[i];
      if (value.size() == 0) value.AppendVarint(chunk.written.millis());
      value.Append(chunk.view());
      chunk.is_saved = true;
      if (i + 1 < listed_.size() && listed_[i + 1]->written == chunk.written && value.size() < kChunkBytes) continue;
      key.Clear();
      AppendPartitionPrefix(group, id(), entry.key(), key);
      key.Append(store().NextSequence());
      run.Put(key.view(), value.view());
      value.Clear();
    }
    stored_.Add(group, entry.key());
    entry.is_changed_ = false;
    if (log.cached != Log::Cached::kWhole) map_.Remove(entry);
  }
  unsaved_bytes_ = 0;
  cached_bytes_ = map_.bytes();
}

void LogTable::DropDead() {
  changes_.Clear();
  map_.RemoveIf([&](Entry& entry) {
    Log& log = entry.As<Log>();
    if (ttl() > 0ms) {
      Chunk** link = &log.newest;
      while (*link != nullptr && !IsExpired((*link)->written)) link = &(*link)->earlier;
      log.DropFrom(*link);
      map_.Remeasure(entry);
    }
    if (log.newest != nullptr && entry.is_changed_) changes_.Add(entry);
    return log.newest == nullptr;
  });
  cached_bytes_ = map_.bytes();
}

void LogTable::EvictHalf() {
  CHECK(changes_.size() == 0, "an eviction would lose changes");
  map_.EvictHalf(epoch());
  is_complete_ = false;
  cached_bytes_ = map_.bytes();
}

}  // namespace millrace
