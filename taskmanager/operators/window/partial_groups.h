#pragma once

#include <absl/functional/function_ref.h>

#include "proto/operators/window.pb.h"
#include "taskmanager/operators/aggregate/aggregate_calls.h"
#include "taskmanager/operators/operator.h"

namespace millrace {

// How the calls of a window aggregate are computed. Most are merged from partial results. The others, such as those
// with DISTINCT, go by value: their arguments are kept as further keys, and are aggregated when the window closes.
struct WindowCalls {
  WindowCalls(const pb::WindowAggregateSpec& spec, std::span<const Type> input);

  std::vector<uint32_t> columns;  // Of the input: the keys, any start, and then what the calls by value read.
  std::vector<Type> types;
  size_t key_count = 0;  // With the start.
  Repeated<pb::AggregateCall> merged;
  Repeated<pb::AggregateCall> by_value;  // Their arguments are positions in `columns`.
  std::vector<bool> goes_by_value;       // For each call.
  bool keeps_each_row = false;           // The order of rows matters, so equal ones are not counted together.
};

// Groups in memory, each with its count of rows and its partial results. The key of a group is a tag, which is the
// caller's, and then its values of WindowCalls::columns. A group is saved as an item: the same without the tag.
class PartialGroups {
 public:
  PartialGroups(const WindowCalls& calls, bool input_retracts, KeyedStore& store);

  AggregateCalls& calls() { return calls_; }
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
  size_t unsettled() const { return item_keys_.size(); }

  void Save(absl::FunctionRef<void(std::string_view tag, std::string_view item)> visit);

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
};

}  // namespace millrace
