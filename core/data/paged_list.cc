#include "core/data/paged_list.h"

#include <array>
#include <cstring>

#include "core/check.h"

namespace millrace {
namespace {

// A zero in two bytes, which AppendVarint would write in one.
constexpr std::string_view kSavedListMark("\x80\x00", 2);

constexpr size_t kLongestCopiedItem = 96;

// An item of an inner page. Its weight is that of all items below it. A copy of the first of those follows it, unless
// that is long, so that a search need not read the pages which it rules out.
struct ChildPage {
  static ChildPage At(const ListPage& parent, size_t slot) {
    ChildPage child;
    std::memcpy(&child, parent[slot].data(), sizeof(child));
    return child;
  }
  // Empty if there is no copy.
  static std::string_view CopyAt(const ListPage& parent, size_t slot) { return parent[slot].substr(sizeof(ChildPage)); }
  static std::string_view FirstItemOf(const ListPage& page) { return page.height() == 0 ? page[0] : CopyAt(page, 0); }

  PageId id;
  uint64_t items = 0;
};

class ChildItem {
 public:
  ChildItem(const ChildPage& child, std::string_view first_item) {
    std::memcpy(bytes_.data(), &child, sizeof(child));
    size_ = sizeof(child);
    if (first_item.size() <= kLongestCopiedItem) size_ += first_item.copy(bytes_.data() + size_, first_item.size());
  }

  std::string_view view() const { return {bytes_.data(), size_}; }

 private:
  std::array<char, sizeof(ChildPage) + kLongestCopiedItem> bytes_{};
  size_t size_ = 0;
};

// A search of a page that is not in the processor's cache would otherwise wait for memory at each step.
void PrefetchPage(const ListPage& page) {
  constexpr size_t kCacheLineBytes = 64;
  const std::string_view bytes = page.bytes().substr(0, ListPage::kFullBytes);
  for (size_t offset = 0; offset < bytes.size(); offset += kCacheLineBytes) __builtin_prefetch(bytes.data() + offset);
}

size_t ItemsBeforeSlot(const ListPage& page, size_t slot) {
  if (page.height() == 0) return slot;
  size_t items = 0;
  for (size_t each = 0; each < slot; ++each) items += ChildPage::At(page, each).items;
  return items;
}

struct ChildPlace {
  size_t slot = 0;
  size_t begin = 0;  // The position of its first item within the parent.
  size_t items = 0;
};

// The child that holds a position, or the last one for the position past the end. It counts from the nearer end.
ChildPlace ChildHolding(const ListPage& parent, size_t items, size_t position) {
  if (position < items / 2) {
    ChildPlace place{0, 0, ChildPage::At(parent, 0).items};
    while (position >= place.begin + place.items) {
      place = {place.slot + 1, place.begin + place.items, ChildPage::At(parent, place.slot + 1).items};
    }
    return place;
  }
  ChildPlace place{parent.size(), items};
  do {
    --place.slot;
    place.items = ChildPage::At(parent, place.slot).items;
    place.begin -= place.items;
  } while (position < place.begin);
  return place;
}

}  // namespace

// What an edit has added to a subtree. A decrease is modulo 2^64.
struct PagedList::Growth {
  size_t items = 0;
  size_t item_bytes = 0;
  int64_t weight = 0;
};

std::shared_ptr<ListPage> PagedList::ReadChild(const ListPage& parent, size_t slot) const {
  DCHECK(tree_->store != nullptr, "a list that was loaded is used without its pages");
  return tree_->store->Read(ChildPage::At(parent, slot).id);
}

PagedList::Place PagedList::FindInTree(size_t position) const {
  Tree& tree = *tree_;
  DCHECK(position < tree.size, "a position is past the end of its list");
  if (!tree.last_leaf || position - tree.last_leaf_begin >= tree.last_leaf->size()) {
    std::shared_ptr<const ListPage> held;
    size_t begin = 0;
    size_t items = tree.size;
    for (const ListPage* page = &root_; page->height() > 0; page = held.get()) {
      const ChildPlace child = ChildHolding(*page, items, position - begin);
      begin += child.begin;
      items = child.items;
      held = ReadChild(*page, child.slot);
    }
    tree.last_leaf = std::move(held);
    tree.last_leaf_begin = begin;
  }
  return {tree.last_leaf.get(), position - tree.last_leaf_begin};
}

// Each child is judged by its first item.
size_t PagedList::SearchTree(Predicate passes) const {
  std::shared_ptr<const ListPage> held;
  size_t begin = 0;
  for (const ListPage* page = &root_; page->height() > 0; page = held.get()) {
    const auto child_passes = [&](size_t slot) {
      if (const std::string_view copy = ChildPage::CopyAt(*page, slot); !copy.empty()) return passes(copy);
      std::shared_ptr<const ListPage> first = ReadChild(*page, slot);
      while (first->height() > 0) first = ReadChild(*first, 0);
      return passes((*first)[0]);
    };
    const size_t slot = Bisect(1, page->size(), child_passes) - 1;
    std::shared_ptr<const ListPage> child = ReadChild(*page, slot);
    if (child->height() == 0) PrefetchPage(*child);
    begin += ItemsBeforeSlot(*page, slot);
    held = std::move(child);
  }
  tree_->last_leaf = held;
  tree_->last_leaf_begin = begin;
  return begin + Bisect(0, held->size(), [&](size_t index) { return passes((*held)[index]); });
}

int64_t PagedList::WeightAt(size_t position) const {
  const Place place = Find(position);
  return place.leaf->WeightAt(place.index);
}

int64_t PagedList::WeightBefore(size_t position) const {
  std::shared_ptr<const ListPage> held;
  const ListPage* page = &root_;
  int64_t weight = 0;
  for (size_t items = size(); page->height() > 0; page = held.get()) {
    const ChildPlace child = ChildHolding(*page, items, position);
    weight += page->WeightOf(0, child.slot);
    position -= child.begin;
    items = child.items;
    held = ReadChild(*page, child.slot);
  }
  return weight + page->WeightOf(0, position);
}

size_t PagedList::FindByWeight(int64_t weight) const {
  std::shared_ptr<const ListPage> held;
  size_t position = 0;
  for (const ListPage* page = &root_;; page = held.get()) {
    size_t slot = 0;
    for (const size_t slots = page->size(); slot < slots; ++slot) {
      const int64_t passed = page->WeightAt(slot);
      if (passed > weight) break;
      weight -= passed;
    }
    position += ItemsBeforeSlot(*page, slot);
    if (page->height() == 0 || slot == page->size()) return position;
    held = ReadChild(*page, slot);
    PrefetchPage(*held);
  }
}

void PagedList::Insert(size_t position, std::string_view item, int64_t weight) {
  if (tree_) {
    EditTree(position, [&](ListPage& leaf, size_t index) {
      leaf.Insert(index, item, weight);
      return weight;
    });
  } else {
    root_.Insert(position, item, weight);
  }
  if (root_.IsOverfull()) SplitRoot();
}

void PagedList::Replace(size_t position, std::string_view item, int64_t weight) {
  if (tree_) {
    EditTree(position, [&](ListPage& leaf, size_t index) {
      const int64_t old_weight = leaf.WeightAt(index);
      leaf.Replace(index, item, weight);
      return weight - old_weight;
    });
  } else {
    root_.Replace(position, item, weight);
  }
  if (root_.IsOverfull()) SplitRoot();
}

void PagedList::SetWeight(size_t position, int64_t weight) {
  Replace(position, std::string((*this)[position]), weight);
}

void PagedList::Erase(size_t begin, size_t end) {
  while (tree_ && begin < end) {
    EditTree(begin, [&](ListPage& leaf, size_t index) {
      const size_t count = std::min(end - begin, leaf.size() - index);
      const int64_t weight = leaf.WeightOf(index, index + count);
      leaf.Erase(index, index + count);
      end -= count;
      return -weight;
    });
  }
  if (begin < end) root_.Erase(begin, end);
}

void PagedList::EditTree(size_t position, LeafEdit edit) {
  CHECK(position <= tree_->size, "a position is past the end of its list");
  tree_->last_leaf.reset();
  const Growth growth = EditBelow(root_, tree_->size, position, edit);
  tree_->size += growth.items;
  tree_->item_bytes += growth.item_bytes;
  while (root_.height() > 0 && root_.size() == 1) {
    const PageId only = ChildPage::At(root_, 0).id;
    root_ = *ReadChild(root_, 0);
    tree_->store->Remove(only);
  }
  if (root_.height() == 0) tree_.reset();
}

// A page goes only once it is empty. Pages are never merged, so the height is that of the longest the list has been.
PagedList::Growth PagedList::EditBelow(ListPage& page, size_t items, size_t position, LeafEdit edit) {
  if (page.height() == 0) {
    const size_t old_bytes = page.item_bytes();
    const int64_t weight = edit(page, position);
    return {page.size() - items, page.item_bytes() - old_bytes, weight};
  }
  const ChildPlace place = ChildHolding(page, items, position);
  ChildPage child = ChildPage::At(page, place.slot);
  std::shared_ptr<ListPage> below = ReadChild(page, place.slot);
  const Growth growth = EditBelow(*below, place.items, position - place.begin, edit);
  child.items += growth.items;
  if (child.items == 0) {
    tree_->store->Remove(child.id);
    page.Erase(place.slot, place.slot + 1);
    return growth;
  }
  int64_t weight = page.WeightAt(place.slot) + growth.weight;
  if (below->IsOverfull()) {
    AddChild(page, place.slot + 1, below->Split());
    child.items -= ChildPage::At(page, place.slot + 1).items;
    weight -= page.WeightAt(place.slot + 1);
  }
  page.Replace(place.slot, ChildItem(child, ChildPage::FirstItemOf(*below)).view(), weight);
  tree_->store->Write(child.id, std::move(below));
  return growth;
}

void PagedList::AddChild(ListPage& parent, size_t slot, ListPage child) {
  const size_t items = ItemsBeforeSlot(child, child.size());
  const int64_t weight = child.WeightOf(0, child.size());
  const auto added = std::make_shared<ListPage>(std::move(child));
  parent.Insert(slot, ChildItem({tree_->store->Add(added), items}, ChildPage::FirstItemOf(*added)).view(), weight);
}

void PagedList::SplitRoot() {
  if (!tree_) {
    tree_ = std::make_unique<Tree>(
        Tree{.store = MakeMemoryPageStore(), .size = root_.size(), .item_bytes = root_.item_bytes()});
  }
  ListPage first = std::exchange(root_, ListPage(root_.height() + 1));
  AddChild(root_, 0, first.Split());
  AddChild(root_, 0, std::move(first));
}

void PagedList::StoreIn(std::shared_ptr<PageStore> store) {
  CHECK(tree_ != nullptr, "a list without pages is stored");
  if (!tree_->is_stored) MoveChildren(root_, *store);
  tree_->store = std::move(store);
  tree_->is_stored = true;
}

void PagedList::StoreWith(const PagedList& other) {
  if (is_paged() && !is_stored() && other.is_stored()) StoreIn(other.tree_->store);
}

void PagedList::MoveChildren(ListPage& page, PageStore& target) {
  for (size_t slot = 0; page.height() > 0 && slot < page.size(); ++slot) {
    ChildPage child = ChildPage::At(page, slot);
    std::shared_ptr<ListPage> below = ReadChild(page, slot);
    tree_->store->Remove(child.id);
    MoveChildren(*below, target);
    child.id = target.Add(std::move(below));
    page.Replace(slot, ChildItem(child, ChildPage::CopyAt(page, slot)).view(), page.WeightAt(slot));
  }
}

size_t PagedList::HeapBytes() const {
  if (!tree_) return root_.HeapBytes();
  // A read changes the last leaf, and no one measures the list after a read.
  const size_t leaf_bytes = std::max(ListPage::kFullBytes, tree_->item_bytes / tree_->size);
  return root_.HeapBytes() + sizeof(Tree) + leaf_bytes + (tree_->store ? tree_->store->HeapBytes() : 0);
}

void PagedList::Save(Buffer& out) const {
  CHECK(!tree_ || tree_->is_stored, "a list is saved without its pages");
  out.Append(kSavedListMark);
  out.AppendFixed(root_.height());
  out.AppendSized(root_.bytes());
  if (!tree_) return;
  out.AppendVarint(tree_->size);
  out.AppendVarint(tree_->item_bytes);
}

void PagedList::Load(ByteReader& in) {
  CHECK(IsSavedAt(in), "a list is loaded from other bytes");
  in.Read(kSavedListMark.size());
  const auto height = in.ReadFixed<uint8_t>();
  root_ = ListPage(height, in.ReadSized());
  if (height == 0) return;
  tree_ = std::make_unique<Tree>(Tree{.is_stored = true, .size = in.ReadVarint(), .item_bytes = in.ReadVarint()});
}

bool PagedList::IsSavedAt(const ByteReader& in) { return in.rest().starts_with(kSavedListMark); }

ListPage PagedList::Rewritten(const ListPage& page, Rewriter rewrite) {
  ListPage rewritten(page.height());
  for (size_t index = 0; index < page.size(); ++index) {
    if (page.height() == 0) {
      rewritten.Insert(index, rewrite(page[index]), page.WeightAt(index));
      continue;
    }
    const std::string_view copy = ChildPage::CopyAt(page, index);
    const ChildItem child(ChildPage::At(page, index), copy.empty() ? "" : rewrite(copy));
    rewritten.Insert(index, child.view(), page.WeightAt(index));
  }
  return rewritten;
}

}  // namespace millrace
