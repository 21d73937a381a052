#include "connectors/jdbc/lookup_cache.h"

namespace millrace::connectors {

const LookupCache::Rows* LookupCache::Find(std::string_view key, SteadyTime now) {
  const auto place = places_.find(key);
  if (place == places_.end()) return nullptr;
  const auto entry = place->second;
  if (now - entry->written >= options_.after_write.value_or(kNever) ||
      now - entry->used >= options_.after_access.value_or(kNever)) {
    Remove(entry);
    return nullptr;
  }
  entry->used = now;
  entries_.splice(entries_.begin(), entries_, entry);
  return &entry->rows;
}

void LookupCache::Add(std::string_view key, Rows rows, SteadyTime now) {
  if (rows.count == 0 && !options_.keeps_misses) return;
  const Entry& entry = entries_.emplace_front(Entry{std::string(key), std::move(rows), now, now});
  places_.emplace(entry.key, entries_.begin());
  weight_ += entry.weight();
  bytes_ += entry.bytes();
  while (weight_ > options_.most_rows.value_or(INT64_MAX) || bytes_ > most_bytes_) Remove(std::prev(entries_.end()));
}

void LookupCache::Remove(std::list<Entry>::iterator entry) {
  weight_ -= entry->weight();
  bytes_ -= entry->bytes();
  places_.erase(entry->key);
  entries_.erase(entry);
}

}  // namespace millrace::connectors
