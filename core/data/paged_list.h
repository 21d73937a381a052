#pragma once

#include <absl/functional/function_ref.h>

#include <algorithm>
#include <memory>
#include <string>
#include <string_view>

#include "core/data/buffer.h"
#include "core/data/page_store.h"

namespace millrace {

// A list of byte strings, each with a weight, in which any position is read, inserted or erased in logarithmic time.
// It is for the part of a state value that can grow without bound, such as the leaders of a Top-N.
//
// A short list is one ListPage. A longer one is a B-tree whose inner pages hold no keys, only the number and the weight
// of the items below each child. Position 5 of this list is item 2 of the second leaf:
//
//               root: (3 items) (4 items)
//     leaves:          a b c     d e f g
//
// The pages below the root are in memory, until the list is stored: an EntryTable moves the lists of its entries into a
// PageStore that spills, so that a list may be far larger than memory.
//
// The view of an item lasts until the list is changed or, if the list is paged, until another item is read. No such
// view may be passed to a call that changes the list.
class PagedList {
 public:
  using Predicate = absl::FunctionRef<bool(std::string_view item)>;
  using Rewriter = absl::FunctionRef<std::string(std::string_view item)>;

  size_t size() const { return tree_ ? tree_->size : root_.size(); }
  bool empty() const { return root_.bytes().empty(); }
  // The size of the items, and a byte or so for each.
  size_t item_bytes() const { return tree_ ? tree_->item_bytes : root_.item_bytes(); }
  bool is_paged() const { return tree_ != nullptr; }
  void Prefetch() const { root_.Prefetch(); }

  std::string_view operator[](size_t position) const {
    const Place place = Find(position);
    return (*place.leaf)[place.index];
  }
  // Calls visit(item, weight) for each position of the range. The visitor must not use this list.
  template <typename Visit>
  void ForEach(size_t begin, size_t end, Visit visit) const {
    while (begin < end) {
      const auto [leaf, first] = Find(begin);
      const size_t count = std::min(end - begin, leaf->size() - first);
      for (size_t index = first; index < first + count; ++index) visit((*leaf)[index], leaf->WeightAt(index));
      begin += count;
    }
  }
  // The first position whose item fails the test. All items that pass must come before all that fail.
  template <typename Test>
  size_t PartitionPoint(Test passes) const {
    return tree_ ? SearchTree(passes) : Bisect(0, root_.size(), [&](size_t index) { return passes(root_[index]); });
  }

  int64_t WeightAt(size_t position) const;
  // The sum of the weights before the position.
  int64_t WeightBefore(size_t position) const;
  int64_t TotalWeight() const { return root_.WeightOf(0, root_.size()); }
  // The first position up to which, itself included, the weights sum to more than `weight`, or else size().
  size_t FindByWeight(int64_t weight) const;

  void Insert(size_t position, std::string_view item, int64_t weight = 0);
  void PushBack(std::string_view item, int64_t weight = 0) { Insert(size(), item, weight); }
  void Replace(size_t position, std::string_view item, int64_t weight = 0);
  void SetWeight(size_t position, int64_t weight);
  void Erase(size_t begin, size_t end);
  void Erase(size_t position) { Erase(position, position + 1); }
  // The destructor and an assignment leave the pages of a stored list in their store. This removes them.
  void Clear() { Erase(0, size()); }

  // Whether it is paged, and its pages are in a store that outlives it.
  bool is_stored() const { return tree_ && tree_->is_stored; }
  // Requires a list that is paged. It moves the pages there, or finds them there if the list has just been loaded.
  void StoreIn(std::shared_ptr<PageStore> store);
  // Moves the pages that are in memory to the other list's store, if that list is stored.
  void StoreWith(const PagedList& other);

  size_t HeapBytes() const;
  // Saves the root. A list that is paged must be stored.
  void Save(Buffer& out) const;
  void Load(ByteReader& in);
  // Whether the reader is at what Save has written, which never begins as a Buffer's varint does.
  static bool IsSavedAt(const ByteReader& in);

  // For a migration, which sees each page on its own. These leave a page that is no leaf as it is.
  void RewriteRoot(Rewriter rewrite) { root_ = Rewritten(root_, rewrite); }
  static ListPage Rewritten(const ListPage& page, Rewriter rewrite);

 private:
  struct Tree {
    std::shared_ptr<PageStore> store;
    bool is_stored = false;
    size_t size = 0;
    size_t item_bytes = 0;
    std::shared_ptr<const ListPage> last_leaf;  // The one that was read last, which keeps its views alive.
    size_t last_leaf_begin = 0;
  };
  struct Place {
    const ListPage* leaf;
    size_t index;
  };
  struct Growth;
  // Changes a leaf at an index, and returns the weight that it has added.
  using LeafEdit = absl::FunctionRef<int64_t(ListPage& leaf, size_t index)>;

  template <typename Test>
  static size_t Bisect(size_t begin, size_t end, Test passes) {
    while (begin < end) {
      const size_t middle = begin + (end - begin) / 2;
      if (passes(middle)) {
        begin = middle + 1;
      } else {
        end = middle;
      }
    }
    return begin;
  }

  Place Find(size_t position) const { return tree_ ? FindInTree(position) : Place{&root_, position}; }
  Place FindInTree(size_t position) const;
  size_t SearchTree(Predicate passes) const;
  std::shared_ptr<ListPage> ReadChild(const ListPage& parent, size_t slot) const;
  void EditTree(size_t position, LeafEdit edit);
  Growth EditBelow(ListPage& page, size_t items, size_t position, LeafEdit edit);
  void AddChild(ListPage& parent, size_t slot, ListPage child);
  void SplitRoot();
  void MoveChildren(ListPage& page, PageStore& target);

  ListPage root_;
  std::unique_ptr<Tree> tree_;  // Null while the root is a leaf.
};

// Visits the lists within a value.
using ListVisitor = absl::FunctionRef<void(PagedList&)>;

}  // namespace millrace
