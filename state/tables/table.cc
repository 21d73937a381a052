#include "state/tables/table.h"

#include <algorithm>
#include <numeric>

#include "state/keyed_store.h"

namespace millrace {

Table::Table(KeyedStore& store, TableSpec spec)
    : stored_(store, StoredKeyFilter::Of::kPartitions),
      store_(store),
      range_(store.range()),
      spec_(std::move(spec)),
      ttl_(spec_.description.ttl_millis()),
      now_(store.clock().Now()) {
  is_complete_ = !store_.Attach(*this);
}

Table::~Table() { store_.Detach(*this); }

bool Table::MayLoadAhead() const { return store_.unchecked_loaded_bytes_ < store_.buffer_bytes(); }

void Table::CountLoadedAhead(size_t bytes) { store_.unchecked_loaded_bytes_ += bytes; }

void Table::NoteScanProgress() {
  scanned_rows_ = 0;
  store_.NoteProgress();
}

bool AgeHistogram::Evicts(uint32_t age, size_t bytes) {
  if (!std::exchange(is_cut_, true)) {
    // From here on a bucket holds how many of its bytes are still to go.
    size_t wanted = (std::accumulate(bytes_.begin(), bytes_.end(), size_t{0}) + 1) / 2;
    for (auto bucket = bytes_.rbegin(); bucket != bytes_.rend(); ++bucket) {
      *bucket = std::min(*bucket, wanted);
      wanted -= *bucket;
    }
  }
  size_t& to_go = bytes_[BucketOf(age)];
  if (to_go == 0) return false;
  to_go -= std::min(to_go, bytes);
  return true;
}

}  // namespace millrace
