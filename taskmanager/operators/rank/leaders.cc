#include "taskmanager/operators/rank/leaders.h"

#include "taskmanager/operators/stored_rows.h"

namespace millrace {
namespace {

std::string MigrateCandidate(const ColumnMap& map, std::string_view item) {
  if (ContentIndex::IsItem(item)) return std::string(item);
  const Candidate stored = Candidate::Parse(item);
  Buffer migrated;
  Candidate{stored.order, stored.sequence, MigrateRow(map, stored.row)}.AppendTo(migrated);
  return std::string(migrated.view());
}

// Before format version 3 the leaders lay one after another, each with the rank that it had been emitted with.
std::string MigrateUnpaged(const ColumnMap& map, std::string_view value) {
  Buffer migrated;
  for (ByteReader in(value); !in.AtEnd();) {
    migrated.AppendSized(in.ReadSized());
    migrated.AppendSized(in.ReadSized());
    migrated.AppendSized(MigrateRow(map, in.ReadSized()));
    migrated.AppendVarint(in.ReadVarint());
  }
  return std::string(migrated.view());
}

// A new row is most often worse than all leaders or better than all, so the ends are tried first.
template <typename Test>
size_t FirstFailingOrder(const PagedList& rows, Test passes) {
  const auto item_passes = [&](std::string_view item) { return passes(Candidate::OrderOf(item)); };
  if (!rows.is_paged()) {
    if (rows.empty() || item_passes(rows[rows.size() - 1])) return rows.size();
    if (!item_passes(rows[0])) return 0;
  }
  return rows.PartitionPoint(item_passes);
}

}  // namespace

// The first byte is never 0, which begins the items of a ContentIndex.
void Candidate::AppendTo(Buffer& item) const {
  item.AppendVarint(order.size() + 1);
  item.Append(order);
  item.AppendSized(sequence);
  item.Append(row);
}

size_t Leaders::FirstTie(std::string_view order) const {
  return FirstFailingOrder(rows_, [&](std::string_view each) { return each < order; });
}

size_t Leaders::PastTies(std::string_view order) const {
  return FirstFailingOrder(rows_, [&](std::string_view each) { return each <= order; });
}

size_t Leaders::Find(std::string_view order, std::string_view sequence) const {
  const std::pair wanted(order, sequence);
  const auto key_of = [](const Candidate& candidate) { return std::pair(candidate.order, candidate.sequence); };
  const size_t position =
      rows_.PartitionPoint([&](std::string_view item) { return key_of(Candidate::Parse(item)) < wanted; });
  return position < size() && key_of((*this)[position]) == wanted ? position : size();
}

void Leaders::Insert(size_t position, const Candidate& candidate, bool has_new_order) {
  thread_local Buffer item;
  item.Clear();
  candidate.AppendTo(item);
  rows_.Insert(position, item.view(), has_new_order ? 1 : 0);
}

void Leaders::Remove(size_t position) {
  const bool was_first_of_order = rows_.WeightAt(position) == 1;
  rows_.Erase(position);
  if (was_first_of_order && position < size() && rows_.WeightAt(position) == 0) rows_.SetWeight(position, 1);
}

size_t Leaders::HeapBytes() const {
  return rows_.HeapBytes() + (index_ ? sizeof(RowIndex) + index_->sequences.list().HeapBytes() : 0);
}

void Leaders::VisitLists(ListVisitor visit) {
  visit(rows_);
  if (index_) visit(index_->sequences.list());
}

void Leaders::Save(Buffer& out) const {
  rows_.Save(out);
  if (!index_) return;
  index_->sequences.list().Save(out);
  out.AppendVarint(index_->generation);
  out.AppendFixed(index_->built);
}

void Leaders::Load(ByteReader& in) {
  if (!PagedList::IsSavedAt(in)) {
    while (!in.AtEnd()) {
      const Candidate candidate{in.ReadSized(), in.ReadSized(), in.ReadSized()};
      in.ReadVarint();
      Insert(size(), candidate, empty() || back().order != candidate.order);
    }
    return;
  }
  rows_.Load(in);
  if (in.AtEnd()) return;
  index_ = std::make_unique<RowIndex>();
  index_->sequences.list().Load(in);
  index_->generation = in.ReadVarint();
  index_->built = in.ReadFixed<WallTime>();
}

Migration Leaders::MigrateRows() {
  const auto rewrite = [](const ColumnMap& map, std::string&, std::string& value) {
    ByteReader in(value);
    if (!PagedList::IsSavedAt(in)) {
      value = MigrateUnpaged(map, value);
      return;
    }
    Leaders leaders;
    leaders.Load(in);
    leaders.rows_.RewriteRoot([&](std::string_view item) { return MigrateCandidate(map, item); });
    Buffer migrated;
    leaders.Save(migrated);
    value = migrated.view();
  };
  return {.rewrite = rewrite, .rewrite_item = MigrateCandidate};
}

}  // namespace millrace
