#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "core/data/content_index.h"
#include "core/time/clock.h"
#include "state/schema/table_spec.h"

namespace millrace {

// A row that competes for a rank. It refers to bytes that are held elsewhere.
struct Candidate {
  static Candidate Parse(std::string_view item) {
    ByteReader in(item);
    const std::string_view order = in.Read(in.ReadVarint() - 1);
    const std::string_view sequence = in.ReadSized();
    return {order, sequence, in.rest()};
  }
  static std::string_view OrderOf(std::string_view item) {
    ByteReader in(item);
    return in.Read(in.ReadVarint() - 1);
  }
  void AppendTo(Buffer& item) const;
  std::string SortKey() const { return std::string(order).append(sequence); }

  std::string_view order;
  std::string_view sequence;  // Orders rows that tie. It is empty unless rows can come back from the reserve.
  std::string_view row;
};

// The rows of one partition that are within the limit, best first. A Candidate that it gives lasts until the next call.
class Leaders {
 public:
  // Leads from a row to its sequence, for all rows of the partition: the leaders and the reserve.
  struct RowIndex {
    ContentIndex sequences;
    uint32_t generation = 0;  // Of the store that built it. A restore may have changed the rows' columns.
    WallTime built;
  };

  size_t size() const { return rows_.size(); }
  bool empty() const { return rows_.empty(); }
  bool is_paged() const { return rows_.is_paged(); }
  Candidate operator[](size_t position) const { return Candidate::Parse(rows_[position]); }
  Candidate back() const { return (*this)[size() - 1]; }

  // The first row that is not better than `order`, and the first that is worse.
  size_t FirstTie(std::string_view order) const;
  size_t PastTies(std::string_view order) const;
  // The position of that row, or size() if it is no leader.
  size_t Find(std::string_view order, std::string_view sequence) const;

  // These two count the different orders, and require that each was inserted with `has_new_order`.
  size_t OrdersBefore(size_t position) const { return rows_.WeightBefore(position); }
  size_t RowsOfFirstOrders(size_t orders) const { return rows_.FindByWeight(static_cast<int64_t>(orders)); }

  void Insert(size_t position, const Candidate& candidate, bool has_new_order);
  void Remove(size_t position);

  // Null unless a retraction has had to look through many ties.
  std::unique_ptr<RowIndex>& index() { return index_; }

  size_t HeapBytes() const;
  void VisitLists(ListVisitor visit);
  void Save(Buffer& out) const;
  void Load(ByteReader& in);
  static Migration MigrateRows();

 private:
  PagedList rows_;  // The first row of each order has the weight 1.
  std::unique_ptr<RowIndex> index_;
};

}  // namespace millrace
