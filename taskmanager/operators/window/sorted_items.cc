#include "taskmanager/operators/window/sorted_items.h"

#include <algorithm>

namespace millrace {
namespace {

// How many of a lane's columns its items are sorted by. The columns of FILTERs follow those of DISTINCT, and must not
// part equal arguments.
size_t SortedColumnsOf(const LaneShape& shape, size_t group_columns) {
  if (shape.keeps_each_row || shape.columns.size() == group_columns) return group_columns;
  if (!std::ranges::all_of(shape.calls, IgnoresOrder)) return group_columns;
  if (!shape.calls[0].distinct()) return shape.columns.size();
  size_t columns = group_columns;
  for (const uint32_t argument : shape.calls[0].args()) columns = std::max<size_t>(columns, argument + 1);
  return columns;
}

// Takes the part of a key that holds one value of each column.
std::string_view ReadKeyPart(ByteReader& key, std::span<Column> columns) {
  const std::string_view rest = key.rest();
  for (Column& column : columns) {
    DecodeKeyColumn({&key, 1}, column);
    column.Truncate(0);
  }
  return rest.substr(0, rest.size() - key.rest().size());
}

}  // namespace

SortedItems::SortedItems(const std::deque<Lane>& lanes, KeyedStore& store) : lanes_(lanes), sorter_(store) {
  const size_t group_columns = lanes[0].types.size();
  for (const Lane& lane : lanes) {
    const auto sorted = std::span(lane.types).first(SortedColumnsOf(lane.shape, group_columns));
    lane_keys_.push_back({MakeColumns(sorted.first(group_columns)), MakeColumns(sorted.subspan(group_columns))});
  }
}

// A record's key is the group, the lane and any values. Its value is the length of the group, and then the item.
void SortedItems::Add(uint32_t lane, std::string_view items) {
  for (ByteReader in(items); !in.AtEnd();) {
    const std::string_view item = lanes_[lane].closed.ReadItem(in);
    ByteReader item_key(ByteReader(item).ReadSized());
    const std::string_view group = ReadKeyPart(item_key, lane_keys_[lane].group);
    key_.Clear();
    key_.Append(group);
    key_.AppendVarint(lane);
    key_.Append(ReadKeyPart(item_key, lane_keys_[lane].values));
    value_.Clear();
    value_.AppendVarint(group.size());
    value_.Append(item);
    sorter_.Add(key_.view(), value_.view());
  }
}

void SortedItems::Drain(absl::FunctionRef<void(uint32_t, std::string_view, Start)> visit) {
  std::string last_key;
  sorter_.Drain([&](std::string_view key, std::string_view value) {
    ByteReader in(value);
    const std::string_view group = key.substr(0, in.ReadVarint());
    const auto lane = static_cast<uint32_t>(ByteReader(key.substr(group.size())).ReadVarint());
    // No group's key is a prefix of another's.
    Start start = Start::kNothing;
    if (!last_key.starts_with(group)) {
      start = Start::kGroup;
    } else if (key != last_key || lanes_[lane].shape.keeps_each_row) {
      start = Start::kValue;
    }
    last_key = key;
    visit(lane, in.rest(), start);
  });
}

}  // namespace millrace
