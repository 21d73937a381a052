#include "core/data/page_store.h"

#include <vector>

namespace millrace {
namespace {

class MemoryPageStore final : public PageStore {
 public:
  PageId Add(std::shared_ptr<ListPage> page) override {
    if (free_slots_.empty()) {
      free_slots_.push_back(slots_.size());
      slots_.emplace_back();
    }
    const PageId id{.number = free_slots_.back()};
    free_slots_.pop_back();
    Write(id, std::move(page));
    return id;
  }

  std::shared_ptr<ListPage> Read(PageId id) override { return slots_[id.number].page; }

  void Write(PageId id, std::shared_ptr<ListPage> page) override {
    Slot& slot = slots_[id.number];
    bytes_ -= slot.bytes;
    slot.bytes = page ? sizeof(ListPage) + page->HeapBytes() : 0;
    bytes_ += slot.bytes;
    slot.page = std::move(page);
  }

  void Remove(PageId id) override {
    Write(id, nullptr);
    free_slots_.push_back(id.number);
  }

  size_t HeapBytes() const override { return bytes_ + slots_.capacity() * sizeof(Slot); }

 private:
  struct Slot {
    std::shared_ptr<ListPage> page;
    size_t bytes = 0;
  };

  std::vector<Slot> slots_;
  std::vector<size_t> free_slots_;
  size_t bytes_ = 0;
};

}  // namespace

std::shared_ptr<PageStore> MakeMemoryPageStore() { return std::make_shared<MemoryPageStore>(); }

}  // namespace millrace
