#include "state/memory_budget.h"

#include <rocksdb/cache.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

namespace millrace {
namespace {

constexpr size_t kMiB = size_t{1} << 20;
constexpr size_t kStateCachePercent = 40;
constexpr size_t kBlockCachePercent = 15;
constexpr size_t kConnectorPercent = 15;

size_t DefaultBudget() {
  const size_t machine = static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  for (const char* path : {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    size_t limit = 0;
    if (std::ifstream(path) >> limit && limit < machine) return limit / 5 * 4;
  }
  return machine / 2;
}

}  // namespace

MemoryBudget::MemoryBudget(size_t total_bytes)
    : total_(total_bytes > 0 ? total_bytes : DefaultBudget()),
      block_cache_(rocksdb::NewLRUCache(total_ / 100 * kBlockCachePercent, /*num_shard_bits=*/2)) {}

MemoryBudget::~MemoryBudget() = default;

size_t MemoryBudget::ConnectorBytes(size_t connectors) const {
  return std::clamp(total_ / 100 * kConnectorPercent / std::max<size_t>(connectors, 1), 2 * kMiB, 32 * kMiB);
}

size_t MemoryBudget::WriteBufferBytes() const { return std::clamp(total_ / 256, kMiB, 16 * kMiB); }

MemoryBudget::Account::~Account() {
  IsOverAt(0);
  --budget_.accounts_;
}

bool MemoryBudget::Account::IsOverAt(size_t bytes) {
  const size_t together = budget_.cached_bytes_ += bytes - bytes_;
  bytes_ = bytes;
  const size_t share = budget_.total_ / 100 * kStateCachePercent;
  return together > share && bytes > share / budget_.accounts_;
}

}  // namespace millrace
