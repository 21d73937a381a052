#include "state/tables/stored_key_filter.h"

#include "state/keyed_store.h"

namespace millrace {
namespace {

constexpr size_t kLeastBytes = 64 << 10;
constexpr size_t kStoredBytesPerFilterByte = 32;
// What can be scanned in the time of one vain lookup.
constexpr uint64_t kBytesPerAbsence = 4 << 10;
// A scan holds up the task.
constexpr uint64_t kLargestScan = 128 << 20;
constexpr uint32_t kAbsencesPerDecision = 64;
constexpr size_t kMostPending = 256;

// A key's bits lie in one word, so that a test is one read.
struct BloomBits {
  BloomBits(uint64_t hash, size_t words) {
    // The key group has used up some bits of the hash, which this spreads over the rest.
    word = static_cast<size_t>(UInt128{hash * 0x9E3779B97F4A7C15} * words >> 64);
    for (int shift = 0; shift < 24; shift += 6) bits |= uint64_t{1} << (hash >> shift & 63);
  }

  size_t word = 0;
  uint64_t bits = 0;
};

}  // namespace

bool StoredKeyFilter::MayHave(KeyGroup group, std::string_view key) {
  if (!pending_.empty()) SetPending();
  if (!IsKnown(group)) return true;
  const BloomBits place(HashBytes(key), words_.size());
  return (words_[place.word] & place.bits) == place.bits;
}

void StoredKeyFilter::Add(KeyGroup group, std::string_view key) {
  if (!IsKnown(group)) return;
  pending_.push_back(HashBytes(key));
  if (pending_.size() == kMostPending) SetPending();
}

void StoredKeyFilter::SetPending() {
  for (const uint64_t hash : pending_) {
    const BloomBits place(hash, words_.size());
    keys_ += (words_[place.word] & place.bits) != place.bits;
    words_[place.word] |= place.bits;
  }
  pending_.clear();
  // With under a byte for each key it would let too many through. Starting again also forgets the deleted ones.
  if (const size_t bytes = words_.size() * sizeof(uint64_t); keys_ > bytes) Reset(4 * bytes);
}

void StoredKeyFilter::Reset(size_t bytes) {
  words_.assign(std::clamp(bytes, kLeastBytes, store_.buffer_bytes()) / sizeof(uint64_t), 0);
  groups_.assign(store_.range().end, {});
  keys_ = 0;
}

void StoredKeyFilter::NoteAbsence(KeyGroup group, TableId table) {
  groups_.resize(store_.range().end);
  const uint32_t absences = ++groups_[group].absences;
  if (IsKnown(group) || absences % kAbsencesPerDecision != 0) return;
  const uint64_t stored_bytes = store_.database().FileBytes();
  const uint64_t group_bytes = stored_bytes / (store_.range().end - store_.range().begin);
  if (group_bytes > std::min(absences * kBytesPerAbsence, kLargestScan)) return;

  if (words_.empty()) Reset(stored_bytes / kStoredBytesPerFilterByte);
  groups_[group].is_known = true;
  Buffer prefix;
  AppendTablePrefix(group, table, prefix);
  for (const auto row = store_.database().Scan(prefix.view()); IsKnown(group) && row->Valid(); row->Next()) {
    Add(group, of_ == Of::kRows ? row->key() : StoredKey::Parse(row->key()).partition);
  }
}

}  // namespace millrace
