#pragma once

#include <absl/functional/function_ref.h>

#include "core/data/batch_size.h"
#include "taskmanager/operators/aggregate/aggregate_calls.h"
#include "taskmanager/operators/operator.h"

namespace millrace {

// Groups in memory, each with its count of rows and its partial results. The key of a group is a tag, which is the
// caller's, and then its values in the key encoding. A group is saved as an item: the same without the tag.
class PartialGroups {
 public:
  PartialGroups(const Repeated<pb::AggregateCall>& calls, bool input_retracts, KeyedStore& store);

  const AggregateCalls& calls() const { return calls_; }
  // In the order in which they came.
  std::span<Entry* const> groups() const { return in_order_; }
  size_t bytes() const { return map_.bytes(); }
  void Clear();

  static std::string_view TagOf(const Entry& group) { return ByteReader(group.key()).ReadSized(); }
  static std::string_view ValuesKeyOf(const Entry& group);
  static void AppendKey(std::string_view tag, std::string_view values_key, Buffer& out);

  // Takes the key of each row. With `partials`, that column is a count of rows, and partial results follow it.
  void AddRows(const ChangeBatch& batch, const EncodedRows& keys, std::optional<uint32_t> partials);
  // Takes items end to end. They count once Settle has been called.
  void AddItems(std::string_view tag, std::string_view items);
  void Settle();
  // Whether it holds about as much as is worth working on at once.
  bool IsFull() const { return in_order_.size() + item_keys_.size() >= kBatchRows || item_bytes_ >= kBatchBytes; }
  // Takes the next item from items that lie end to end.
  std::string_view ReadItem(ByteReader& items) const;

  void Save(absl::FunctionRef<void(std::string_view tag, std::string_view item)> visit);
  // Rewrites items that were saved before an edit, so that they have the edited query's calls.
  std::string MigrateItems(const ColumnMap& map, std::string_view items) const;

 private:
  void Find(const EncodedRows& keys);

  AggregateCalls calls_;
  EntryMap map_;
  std::vector<Entry*> in_order_;
  std::vector<Entry*> entries_;
  std::vector<Step> steps_;
  Buffer scratch_;

  EncodedRows item_keys_;
  std::vector<int64_t> item_rows_;
  std::vector<Column> item_partials_;
  size_t item_bytes_ = 0;          // Added since Clear.
  size_t settled_item_bytes_ = 0;  // Of those, the ones that count already.
};

}  // namespace millrace
