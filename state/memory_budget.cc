#include "state/memory_budget.h"

#include <fmt/format.h>
#include <rocksdb/cache.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <utility>

#include "core/process/process_usage.h"
#include "core/time/clock.h"

// jemalloc's, if the program uses that.
extern "C" [[gnu::weak]] int mallctl(const char*, void*, size_t*, void*,
                                     size_t);  // NOLINT(readability-identifier-naming)

namespace millrace {
namespace {

constexpr size_t kMiB = size_t{1} << 20;
constexpr size_t kLeastStateCachePercent = 8;
constexpr size_t kFirstStateCachePercent = 20;
constexpr size_t kBlockCachePercent = 12;
constexpr size_t kLeastBlockCacheBytes = 64 << 10;  // RocksDB aborts if the cache has no room for its own table.
constexpr size_t kConnectorPercent = 15;
// The rest is for what comes and goes between two corrections.
constexpr size_t kResidentPercent = 90;
constexpr Millis kCorrectionInterval = 20ms;

// The allocator keeps freed pages for a while, in case they are wanted again. Arena 4096 stands for all.
void ReturnFreePages() {
  if (mallctl != nullptr) mallctl("arena.4096.purge", nullptr, nullptr, nullptr, 0);
}

// The least limit of the process's cgroup and of those around it, in either version of cgroups.
size_t CgroupLimit() {
  size_t least = SIZE_MAX;
  std::ifstream memberships("/proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    const bool is_unified = line.starts_with("0::");
    if (!is_unified && line.find(":memory:") == std::string::npos) continue;
    const std::string root = is_unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/memory";
    const std::string file = is_unified ? "/memory.max" : "/memory.limit_in_bytes";
    const std::string path = line.substr(line.find('/')) + "/";
    for (size_t end = 0; end != std::string::npos; end = path.find('/', end + 1)) {
      size_t limit = 0;
      if (std::ifstream(fmt::format("{}{}{}", root, path.substr(0, end), file)) >> limit)
        least = std::min(least, limit);
    }
  }
  return least;
}

size_t DefaultBudget() {
  const size_t machine = static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  const size_t limit = CgroupLimit();
  return limit < machine ? limit / 5 * 4 : machine / 2;
}

}  // namespace

MemoryBudget::MemoryBudget(size_t total_bytes)
    : total_(total_bytes > 0 ? total_bytes : DefaultBudget()),
      cache_share_(total_ / 100 * kFirstStateCachePercent),
      // The tables cache rows themselves, so this is mostly for indexes and filters. A read asks it for those of every
      // file, from every task, so it is the kind that takes no lock.
      block_cache_(rocksdb::HyperClockCacheOptions(std::max(total_ / 100 * kBlockCachePercent, kLeastBlockCacheBytes),
                                                   /*_estimated_entry_charge=*/0,
                                                   /*_num_shard_bits=*/0)
                       .MakeSharedCache()) {}

MemoryBudget::~MemoryBudget() = default;

size_t MemoryBudget::ConnectorBytes(size_t connectors) const {
  return std::clamp(total_ / 100 * kConnectorPercent / std::max<size_t>(connectors, 1), 2 * kMiB, 32 * kMiB);
}

size_t MemoryBudget::WriteBufferBytes() const { return std::clamp(total_ / 256, kMiB, 16 * kMiB); }

size_t MemoryBudget::OperatorBufferBytes() const {
  return std::clamp(total_ / 8 / std::max<size_t>(accounts_, 1), kMiB, 32 * kMiB);
}

size_t MemoryBudget::OperatorMemoBytes() const { return total_ / 8 / std::max<size_t>(accounts_, 1); }

std::shared_ptr<void> MemoryBudget::Reserve(size_t bytes) {
  std::shared_ptr<void> reservation(this, [this, bytes](void*) { reserved_ -= bytes; });
  return (reserved_ += bytes) <= total_ / 4 * 3 ? reservation : nullptr;
}

void MemoryBudget::CorrectShare(size_t cached_bytes) {
  const size_t least = total_ / 100 * kLeastStateCachePercent;
  const SteadyTime now = SteadyTime::Now();
  if (cached_bytes <= least || now < next_correction_.load()) return;
  next_correction_ = now + kCorrectionInterval;
  const size_t aim = total_ / 100 * kResidentPercent;
  size_t resident = ReadProcessUsage().resident_bytes + reserved_;
  if (resident > total_) {
    ReturnFreePages();
    resident = ReadProcessUsage().resident_bytes + reserved_;
  }
  const bool is_full = cached_bytes > cache_share_;
  if (resident > (is_full ? aim : total_)) {
    const size_t share = std::min<size_t>(cache_share_, cached_bytes);
    cache_share_ = share - std::min((resident - aim) / 4, share - std::min(share, least));
  } else if (is_full) {
    // A cache takes somewhat more than it counts, so it is given only half of the room at a time.
    cache_share_ += (aim - resident) / 2;
  }
}

MemoryBudget::Account::~Account() {
  IsOverAt(0);
  --budget_.accounts_;
}

bool MemoryBudget::Account::IsOverAt(size_t bytes) {
  const size_t together = budget_.cached_bytes_ += bytes - bytes_;
  if (bytes > std::exchange(bytes_, bytes)) budget_.CorrectShare(together);
  const size_t share = budget_.cache_share_;
  return together > share && bytes > share / budget_.accounts_;
}

}  // namespace millrace
