#include "taskmanager/operators/over/sorted_rows.h"

namespace millrace {

std::string SortedRows::SortKey(size_t position) const {
  std::string key(Part(position, RowParts::kOrder));
  return key.append(Sequence(position));
}

std::string_view SortedRows::Checkpoint(size_t position) const {
  ByteReader in(rows_[position]);
  for (size_t part = 0; part <= RowParts::kWhole; ++part) in.ReadSized();
  return in.rest();
}

void SortedRows::SetCheckpoint(size_t position, std::string_view saved) {
  std::string item(rows_[position]);
  item.resize(item.size() - Checkpoint(position).size());
  rows_.Replace(position, item.append(saved), rows_.WeightAt(position));
}

template <typename Test>
size_t SortedRows::Search(size_t hint, Test passes) const {
  constexpr size_t kMostSteps = 4;
  for (size_t position = hint; position < hint + kMostSteps; ++position) {
    if (position == size() || !passes(rows_[position])) return position;
  }
  return rows_.PartitionPoint(passes);
}

size_t SortedRows::LowerBound(RowParts::Part part, std::string_view key, size_t hint) const {
  return Search(hint, [&](std::string_view item) { return PartOf(item, part) < key; });
}

size_t SortedRows::UpperBound(RowParts::Part part, std::string_view key, size_t hint) const {
  return Search(hint, [&](std::string_view item) { return PartOf(item, part) <= key; });
}

RowRange SortedRows::PeersOf(size_t position) const {
  const std::string order(Part(position, RowParts::kOrder));
  const size_t first = IsFirstPeer(position) ? position : LowerBound(RowParts::kOrder, order);
  return {first, UpperBound(RowParts::kOrder, order, position)};
}

size_t SortedRows::Find(std::string_view order, std::string_view sequence) const {
  const std::pair wanted(order, sequence);
  const auto key_of = [](std::string_view item) {
    return std::pair(PartOf(item, RowParts::kOrder), PartOf(item, RowParts::kWhole));
  };
  const size_t position = rows_.PartitionPoint([&](std::string_view item) { return key_of(item) < wanted; });
  return position < size() && key_of(rows_[position]) == wanted ? position : size();
}

void SortedRows::Insert(size_t position, std::string_view parts) {
  const bool is_first_peer = position == 0 || Part(position - 1, RowParts::kOrder) != PartOf(parts, RowParts::kOrder);
  rows_.Insert(position, parts, is_first_peer ? 1 : 0);
}

void SortedRows::Erase(size_t position) {
  const bool was_first_peer = IsFirstPeer(position);
  rows_.Erase(position);
  if (was_first_peer && position < size() && !IsFirstPeer(position)) rows_.SetWeight(position, 1);
}

void SortedRows::Clear() {
  VisitLists([](PagedList& list) { list.Clear(); });
}

void SortedRows::VisitLists(ListVisitor visit) {
  visit(rows_);
  visit(sequences.list());
}

void SortedRows::Save(Buffer& out) const {
  rows_.Save(out);
  sequences.list().Save(out);
  for (const size_t number : {accumulated.begin, accumulated.end, rows_past_checkpoint}) out.AppendVarint(number);
  out.AppendVarint(generation);
  out.AppendFixed(valid_until);
  out.AppendVarint(has_stale_results);
}

void SortedRows::Load(ByteReader& in) {
  rows_.Load(in);
  sequences.list().Load(in);
  for (size_t* number : {&accumulated.begin, &accumulated.end, &rows_past_checkpoint}) *number = in.ReadVarint();
  generation = in.ReadVarint();
  valid_until = in.ReadFixed<WallTime>();
  has_stale_results = in.ReadVarint() != 0;
}

}  // namespace millrace
