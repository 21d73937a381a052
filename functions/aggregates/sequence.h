#pragma once

#include <memory>
#include <string_view>

#include "core/data/content_index.h"
#include "functions/aggregates/bag.h"
#include "functions/kernel/values.h"

namespace millrace::functions {

// The value in the value encoding. It lasts until this thread's next call.
std::string_view Encoded(Value value);
void AppendEncoded(std::string_view encoded, Column& out);

// Byte strings in the order in which they came.
//
// A sliding frame retracts its first item, and a short sequence is simply searched. Any other retraction makes an
// index, which leads from an item's bytes to its number. The numbers ascend, so a search finds the item's position.
class Sequence {
 public:
  void Add(std::string_view item);
  // Removes the first that is equal. If there is none, as in a partial aggregate, a merge will make up for it.
  void Retract(std::string_view item);
  void Merge(const Sequence& other);

  size_t size() const { return items_.size(); }
  bool empty() const { return items_.empty(); }
  // The sizes of all items, or slightly less.
  size_t ItemBytes() const;
  // The view lasts until the next call.
  std::string_view operator[](size_t position) const { return WithoutNumber(items_[position]); }
  void ForEach(auto visit) const {
    items_.ForEach(0, size(), [&](std::string_view numbered, int64_t) { visit(WithoutNumber(numbered)); });
  }

  void VisitLists(ListVisitor visit);
  size_t HeapBytes() const;
  void Save(Buffer& out) const;
  void Load(ByteReader& in);

 private:
  // What only a sequence with retractions needs.
  struct Retractions {
    ContentIndex index;  // Of all items, or of none.
    Bag owed;            // Retractions that have found nothing to remove.
  };

  static std::string_view WithoutNumber(std::string_view numbered) {
    ByteReader in(numbered);
    in.ReadVarint();
    return in.rest();
  }

  Retractions& retractions();
  bool IsIndexed() const { return retractions_ && !retractions_->index.empty(); }
  void BuildIndex();
  // The position of the first equal item, or size(). It takes that item out of the index.
  size_t FindToRemove(std::string_view item);

  PagedList items_;  // Each behind a varint of its number.
  uint64_t next_number_ = 0;
  std::unique_ptr<Retractions> retractions_;
};

}  // namespace millrace::functions
