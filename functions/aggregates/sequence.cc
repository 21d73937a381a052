#include "functions/aggregates/sequence.h"

#include <algorithm>
#include <bit>

#include "core/data/row_encoding.h"

namespace millrace::functions {
namespace {

uint64_t NumberOf(std::string_view numbered) { return ByteReader(numbered).ReadVarint(); }

// Tags sort as their numbers do.
std::string TagOfNumber(uint64_t number) {
  const uint64_t swapped = __builtin_bswap64(number);
  return {reinterpret_cast<const char*>(&swapped), sizeof(swapped)};
}

uint64_t NumberOfTag(std::string_view tag) { return __builtin_bswap64(ByteReader(tag).ReadFixed<uint64_t>()); }

}  // namespace

std::string_view Encoded(Value value) {
  thread_local Buffer encoded;
  encoded.Clear();
  EncodeValue(*value.column, value.row, encoded);
  return encoded.view();
}

void AppendEncoded(std::string_view encoded, Column& out) {
  ByteReader in(encoded);
  DecodeValue(in, out);
}

Sequence::Retractions& Sequence::retractions() {
  if (!retractions_) retractions_ = std::make_unique<Retractions>();
  return *retractions_;
}

void Sequence::Add(std::string_view item) {
  thread_local Buffer numbered;
  numbered.Clear();
  numbered.AppendVarint(next_number_);
  numbered.Append(item);
  items_.PushBack(numbered.view());
  if (IsIndexed()) retractions_->index.Add(item, TagOfNumber(next_number_));
  ++next_number_;
}

// In the list each item also has a byte of weight and its number, which is no longer than the next one.
size_t Sequence::ItemBytes() const {
  return items_.item_bytes() - std::min(items_.item_bytes(), size() * (1 + VarintLength(next_number_)));
}

void Sequence::Retract(std::string_view item) {
  if (const size_t position = FindToRemove(item); position < size()) {
    items_.Erase(position);
  } else {
    retractions().owed.Add(item, 1);
  }
}

size_t Sequence::FindToRemove(std::string_view item) {
  if (!IsIndexed()) {
    constexpr size_t kMostItemsToCompare = 64;
    for (size_t position = 0; position < kMostItemsToCompare; ++position) {
      if (position == size() || (*this)[position] == item) return position;
    }
    BuildIndex();
  }
  size_t position = 0;
  const auto is_equal = [&](std::string_view tag) {
    const uint64_t number = NumberOfTag(tag);
    position = items_.PartitionPoint([&](std::string_view each) { return NumberOf(each) < number; });
    return (*this)[position] == item;
  };
  return retractions_->index.Take(item, is_equal) ? position : size();
}

void Sequence::BuildIndex() {
  ContentIndex& index = retractions().index;
  items_.ForEach(0, size(), [&](std::string_view numbered, int64_t) {
    index.Add(WithoutNumber(numbered), TagOfNumber(NumberOf(numbered)));
    index.list().StoreWith(items_);
  });
}

void Sequence::Merge(const Sequence& other) {
  if (other.retractions_) {
    other.retractions_->owed.ForEach([&](std::string_view item, int64_t count) {
      for (; count > 0; --count) Retract(item);
    });
  }
  other.ForEach([&](std::string_view item) {
    if (retractions_ && retractions_->owed.Contains(item)) {
      retractions_->owed.Add(item, -1);
    } else {
      Add(item);
    }
  });
}

void Sequence::VisitLists(ListVisitor visit) {
  visit(items_);
  if (!retractions_) return;
  visit(retractions_->index.list());
  visit(retractions_->owed.list());
}

size_t Sequence::HeapBytes() const {
  if (!retractions_) return items_.HeapBytes();
  return items_.HeapBytes() + sizeof(Retractions) + retractions_->index.list().HeapBytes() +
         retractions_->owed.list().HeapBytes();
}

// Unless it has pages in a store, it is two runs of items: those that it has, and those that it owes.
void Sequence::Save(Buffer& out) const {
  const Retractions none;
  const auto& [index, owed] = retractions_ ? *retractions_ : none;
  if (items_.is_stored() || index.list().is_stored() || owed.list().is_stored()) {
    for (const PagedList* list : {&items_, &index.list(), &owed.list()}) list->Save(out);
    out.AppendVarint(next_number_);
    return;
  }
  Buffer run;
  ForEach([&](std::string_view item) { run.AppendSized(item); });
  out.AppendSized(run.view());
  run.Clear();
  owed.ForEach([&](std::string_view item, int64_t count) {
    for (; count > 0; --count) run.AppendSized(item);
  });
  out.AppendSized(run.view());
}

void Sequence::Load(ByteReader& in) {
  if (PagedList::IsSavedAt(in)) {
    for (PagedList* list : {&items_, &retractions().index.list(), &retractions().owed.list()}) list->Load(in);
    next_number_ = in.ReadVarint();
    return;
  }
  for (ByteReader items(in.ReadSized()); !items.AtEnd();) Add(items.ReadSized());
  for (ByteReader owed(in.ReadSized()); !owed.AtEnd();) retractions().owed.Add(owed.ReadSized(), 1);
}

}  // namespace millrace::functions
