#pragma once

#include <memory>
#include <span>
#include <vector>

#include "functions/aggregate.h"
#include "state/tables/entry_map.h"

namespace millrace {

// The value of one group: how many rows it has, and then the accumulator of each call.
class GroupLayout final : public EntryCodec {
 public:
  void Add(std::unique_ptr<AggregateFunction> function);

  size_t call_count() const { return slots_.size(); }
  AggregateFunction& function(size_t call) const { return *slots_[call].function; }
  Accumulators Of(size_t call, std::span<std::byte* const> groups) const { return {groups, slots_[call].offset}; }
  bool has_lists() const { return has_lists_; }
  size_t ResultBytes(size_t call, Entry& group) const {
    return function(call).ResultBytes(group.value() + slots_[call].offset);
  }
  size_t HeapBytesOfCall(size_t call, Entry& group) const {
    return function(call).HeapBytes(group.value() + slots_[call].offset);
  }
  static int64_t& RowCount(Entry& group) { return group.As<int64_t>(); }

  // Appends a row for each group to the column of each call.
  void AppendResults(std::span<Entry* const> groups, std::span<Column> results) const;
  // Each call's accumulator of no rows, as Save writes it.
  std::vector<std::string> SaveEmpty() const;

  size_t size() const override { return size_; }
  bool owns_memory() const override { return owns_memory_; }
  void Create(std::byte* value) const override;
  void Destroy(std::byte* value) const override;
  size_t HeapBytes(const std::byte* value) const override;
  void VisitLists(std::byte* value, ListVisitor visit) const override;
  void Save(const std::byte* value, Buffer& out) const override;
  void Load(ByteReader& in, std::byte* value) const override;

 private:
  struct Slot {
    std::unique_ptr<AggregateFunction> function;
    size_t offset = 0;
    bool owns_memory = false;
  };

  void SaveSlot(const Slot& slot, const std::byte* value, Buffer& out) const;

  std::vector<Slot> slots_;
  size_t size_ = sizeof(int64_t);
  bool owns_memory_ = false;
  bool has_lists_ = false;
  mutable Buffer saved_;
};

std::vector<std::byte*> ValuesOf(std::span<Entry* const> groups);
std::vector<ColumnPtr> DecodeGroupKeys(std::span<Entry* const> groups, std::span<const Type> types);

}  // namespace millrace
