#pragma once

#include <cstdint>
#include <memory>

#include "core/data/list_page.h"

namespace millrace {

// The meaning of the two numbers is the store's.
struct PageId {
  uint64_t generation = 0;
  uint64_t number = 0;
};

// Where a PagedList keeps all its pages but the root. A store may let go of a page at any call, so whoever changes a
// page must write it afterwards.
class PageStore {
 public:
  virtual ~PageStore() = default;

  virtual PageId Add(std::shared_ptr<ListPage> page) = 0;
  virtual std::shared_ptr<ListPage> Read(PageId id) = 0;
  virtual void Write(PageId id, std::shared_ptr<ListPage> page) = 0;
  virtual void Remove(PageId id) = 0;

  // The memory that counts as the list's own.
  virtual size_t HeapBytes() const = 0;
};

// A store for one list, that keeps every page in memory.
std::shared_ptr<PageStore> MakeMemoryPageStore();

}  // namespace millrace
