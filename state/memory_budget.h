#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "core/time/clock.h"

namespace rocksdb {
class Cache;
}

namespace millrace {

// How one process divides its memory. The state caches get what all else leaves: as they grow, their share is
// corrected by how far the process's resident memory is from the budget. Safe from any thread.
class MemoryBudget {
 public:
  // 0 means most of the cgroup's limit, or half of the machine's memory where there is no limit.
  explicit MemoryBudget(size_t total_bytes);
  ~MemoryBudget();

  size_t total_bytes() const { return total_; }
  // For the queues of one of so many sources and sinks.
  size_t ConnectorBytes(size_t connectors) const;
  size_t WriteBufferBytes() const;
  size_t OperatorBufferBytes() const;
  size_t OperatorMemoBytes() const;
  const std::shared_ptr<rocksdb::Cache>& block_cache() const { return block_cache_; }

  // Sets memory aside for another process, for as long as the result is held. Null if the reservations would leave less
  // than a quarter of the budget.
  std::shared_ptr<void> Reserve(size_t bytes);

  // One store's part of the share for state caches. Used by one thread.
  class Account {
   public:
    explicit Account(MemoryBudget& budget) : budget_(budget) { ++budget_.accounts_; }
    Account(const Account&) = delete;
    ~Account();

    // Records what the store holds now. Returns true if the caches together are over their share, and this store
    // holds more than an even part of it.
    bool IsOverAt(size_t bytes);

   private:
    MemoryBudget& budget_;
    size_t bytes_ = 0;
  };

 private:
  void CorrectShare(size_t cached_bytes);

  size_t total_;
  std::atomic<size_t> cache_share_;
  std::atomic<SteadyTime> next_correction_;
  std::shared_ptr<rocksdb::Cache> block_cache_;
  std::atomic<size_t> cached_bytes_ = 0;
  std::atomic<size_t> accounts_ = 0;
  std::atomic<size_t> reserved_ = 0;
};

}  // namespace millrace
