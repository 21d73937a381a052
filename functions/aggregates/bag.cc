#include "functions/aggregates/bag.h"

#include "functions/aggregates/field_codec.h"

namespace millrace::functions {

bool Bag::Contains(std::string_view item) const {
  const size_t position = counts_.PartitionPoint([&](std::string_view each) { return each < item; });
  return position < size() && counts_[position] == item;
}

void Bag::Save(Buffer& out) const {
  if (counts_.is_stored()) return counts_.Save(out);
  out.AppendVarint(size());
  ForEach([&](std::string_view item, int64_t count) {
    out.AppendSized(item);
    SaveField(count, out);
  });
}

void Bag::Load(ByteReader& in) {
  if (PagedList::IsSavedAt(in)) return counts_.Load(in);
  for (uint64_t left = in.ReadVarint(); left > 0; --left) {
    const std::string_view item = in.ReadSized();
    int64_t count = 0;
    LoadField(in, count);
    counts_.PushBack(item, count);
  }
}

}  // namespace millrace::functions
