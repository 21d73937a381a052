#pragma once

#include "taskmanager/operators/window/lanes.h"

namespace millrace {

// The results of one lane's COUNT(DISTINCT) calls, over items that are added and subtracted as a window moves. For each
// group and value it keeps how many rows each call has counted, and a call's result changes when that leaves or
// reaches 0.
class DistinctCounts {
 public:
  static bool Suits(const Lane& lane, bool input_retracts);

  // The lane's keys begin with so many columns of the group.
  DistinctCounts(const Lane& lane, size_t group_columns);

  // Takes the values key of each item, and its rows, which are negative to subtract it.
  void Apply(const EncodedRows& keys, std::span<const int64_t> rows);
  // A column for each call, with a row for each group of the first lane.
  std::vector<Column> ResultsOf(std::span<Entry* const> groups) const;

  size_t value_count() const { return values_.size(); }
  size_t bytes() const { return groups_.bytes() + values_.bytes(); }

 private:
  class Counters final : public EntryCodec {
   public:
    explicit Counters(size_t count) : count_(count) {}

    size_t size() const override { return count_ * sizeof(int64_t); }
    void Create(std::byte* value) const override { std::memset(value, 0, size()); }
    void Save(const std::byte* value, Buffer& out) const override;
    void Load(ByteReader& in, std::byte* value) const override;

   private:
    size_t count_;
  };

  void RemoveUncounted(EntryMap& map, std::span<Entry* const> entries) const;

  const Lane& lane_;
  const size_t group_columns_;
  size_t value_columns_;  // The group's and the arguments. Those of FILTERs follow.
  const Counters counters_;
  EntryMap groups_;  // The result of each call.
  EntryMap values_;  // The rows that each call has counted.
};

// For each lane of a window aggregate, its counts or null.
using LaneCounts = std::vector<std::unique_ptr<DistinctCounts>>;

}  // namespace millrace
