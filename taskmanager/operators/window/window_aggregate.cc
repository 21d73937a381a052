#include "taskmanager/operators/window/window_aggregate.h"

#include <absl/container/flat_hash_map.h>

#include "functions/evaluator.h"
#include "state/keyed_store.h"
#include "taskmanager/operators/event_time.h"
#include "taskmanager/operators/factory.h"
#include "taskmanager/operators/stored_rows.h"
#include "taskmanager/operators/timeline.h"

namespace millrace {
namespace {

constexpr size_t kChunkBytes = 32 << 10;
constexpr size_t kRowsWorthMerging = 32;

TableSpec ItemsSpec(const Lane& lane, bool is_first, KeyedStore& store) {
  if (!is_first) return store.TakeSpec(lane.shape.sharded_by.empty() ? pb::TABLE_WINDOW_ROWS : pb::TABLE_WINDOW_VALUES);
  const auto migrate = [&lane](const ColumnMap& map, std::string&, std::string& items) {
    items = lane.buffer.MigrateItems(map, items);
  };
  return store.TakeSpec(pb::TABLE_GROUPS, {migrate});
}

// The fixed part of a tag in the buffer. With a partition for each key, that key follows.
struct BufferTag {
  int64_t time;
  uint32_t group;
  uint32_t shard;
};

}  // namespace

WindowAggregate::WindowAggregate(const pb::WindowAggregateSpec& spec, const OperatorContext& context)
    : spec_(spec),
      context_(context),
      clock_(spec.window().local(), context.eval.zone),
      timers_(context.store, context.store.TakeSpec(pb::TABLE_TIMERS)),
      watermark_(context.eval.watermark),
      lanes_(MakeLanes(spec, context)),
      results_(spec, lanes_, context) {
  for (const Lane& lane : lanes_) {
    items_.emplace_back(context.store, ItemsSpec(lane, items_.empty(), context.store));
  }
}

std::vector<WindowAggregate::Part> WindowAggregate::PartsOf(KeyedPartition place) const {
  std::vector<Part> parts;
  for (uint32_t lane = 0; lane < lanes_.size(); ++lane) {
    const uint32_t shards = PartitionsByKey() ? 1 : lanes_[lane].shard_count();
    for (uint32_t shard = 0; shard < shards; ++shard) parts.push_back({place, lane, shard});
  }
  return parts;
}

SortedTable::Partition& WindowAggregate::Find(const Part& part) {
  scratch_.Clear();
  scratch_.Append(part.place.partition);
  scratch_.AppendVarint(part.shard);
  return items_[part.lane].Find(scratch_.view(), part.place.group);
}

void WindowAggregate::Process(Port, const ChangeBatch& batch, Output& out) {
  ReadEventTimes(*batch.columns[spec_.end()], times_);
  EncodeKeys(batch.Select(FromProto(spec_.partition_keys())), batch.rows, partition_keys_);
  if (spec_.has_partials()) row_counts_ = batch.columns[spec_.partials()]->values<int64_t>();
  admitted_.clear();
  Admit(partition_keys_, times_, admitted_);
  const ChangeBatch admitted = admitted_.size() == batch.rows ? batch : batch.Gather(admitted_);
  size_t bytes = 0;
  for (Lane& lane : lanes_) {
    AddToBuffer(lane, admitted);
    bytes += lane.buffer.bytes();
  }
  if (bytes > context_.store.buffer_bytes()) Flush(out);
  AfterBatch(out);
}

void WindowAggregate::AddToBuffer(Lane& lane, const ChangeBatch& batch) {
  const bool by_key = PartitionsByKey();
  const bool is_sharded = !by_key && lane.shard_count() > 1;
  const bool same_keys =
      batch.rows == partition_keys_.size() && lane.shape.columns == FromProto(spec_.partition_keys());
  if (!same_keys) EncodeKeys(batch.Select(lane.shape.columns), batch.rows, values_keys_);
  if (is_sharded) EncodeKeys(batch.Select(lane.shape.sharded_by), batch.rows, shard_keys_);
  keys_.Clear();
  for (size_t i = 0; i < batch.rows; ++i) {
    const std::string_view partition = partition_keys_[admitted_[i]];
    const auto shard = static_cast<uint32_t>(is_sharded ? HashBytes(shard_keys_[i]) % lane.shard_count() : 0);
    scratch_.Clear();
    scratch_.AppendVarint(sizeof(BufferTag) + (by_key ? partition.size() : 0));
    scratch_.AppendFixed(
        BufferTag{times_[admitted_[i]], context_.store.key_groups().OfHash(HashBytes(partition)), shard});
    if (by_key) scratch_.Append(partition);
    scratch_.Append(same_keys ? partition : values_keys_[i]);
    if (lane.shape.keeps_each_row) scratch_.Append(context_.store.NextSequence());
    keys_.Add(scratch_.view());
  }
  lane.buffer.AddRows(batch, keys_, spec_.has_partials() ? std::optional(spec_.partials()) : std::nullopt);
}

void WindowAggregate::Flush(Output&) {
  for (uint32_t lane = 0; lane < lanes_.size(); ++lane) StoreBuffer(lane);
  buffer_deadline_ = INT64_MAX;
}

void WindowAggregate::StoreBuffer(uint32_t lane) {
  const auto store = [&](std::string_view tag, std::string& chunk) {
    ByteReader in(tag);
    const auto [time, group, shard] = in.ReadFixed<BufferTag>();
    const std::string group_key = TimeKey(group);
    const Part part{{PartitionsByKey() ? in.rest() : group_key, static_cast<KeyGroup>(group)}, lane, shard};
    items_[part.lane].Put(Find(part), NextKeyAt(time, context_.store), chunk);
    Stored(part, time, std::exchange(chunk, {}).size());
  };
  absl::flat_hash_map<std::string_view, std::string, std::hash<std::string_view>, std::equal_to<>> chunks;
  lanes_[lane].buffer.Save([&](std::string_view tag, std::string_view item) {
    std::string& chunk = chunks[tag].append(item);
    if (chunk.size() >= kChunkBytes) store(tag, chunk);
  });
  for (auto& [tag, chunk] : chunks) {
    if (!chunk.empty()) store(tag, chunk);
  }
  lanes_[lane].buffer.Clear();
}

Watermark WindowAggregate::AdvanceTime(Watermark watermark, Output& out) {
  if (watermark >= buffer_deadline_) Flush(out);
  // A timer may set another that is due before the next, so slices take them one time after another.
  while (timers_.earliest() <= watermark && timers_.earliest() != INT64_MAX) {
    Fire(timers_.TakeDue(PartitionsByKey() ? watermark.millis() : timers_.earliest()), watermark, out);
  }
  EmitClosed(out);
  watermark_ = watermark;
  return watermark;
}

// Returns the sort keys of the stored rows.
std::vector<std::string> WindowAggregate::Load(const Part& part, Bounds times, Bounds window, PartialGroups* into) {
  std::vector<std::string> keys;
  items_[part.lane].Scan(Find(part), TimeKey(times.start), [&](std::string_view key, std::string_view chunk) {
    if (TimeOfKey(key) > times.end) return false;
    keys.emplace_back(key);
    if (into != nullptr) into->AddItems(window.AsTag(), chunk);
    return true;
  });
  return keys;
}

bool WindowAggregate::Close(KeyedPartition place, Bounds window, Bounds times, int64_t erase_until, Output& out) {
  bool any_left = false;
  for (const Part& part : PartsOf(place)) {
    PartialGroups& closed = lanes_[part.lane].closed;
    for (const std::string& key : Load(part, times, window, &closed)) {
      any_left |= TimeOfKey(key) > erase_until;
      if (TimeOfKey(key) <= erase_until) items_[part.lane].Erase(Find(part), key);
    }
    if (part.lane == 0 || !closed.IsFull()) continue;
    results_.Fold(part.lane, closed);
    closed.Clear();
  }
  if (lanes_[0].closed.IsFull()) EmitClosed(out);
  return any_left;
}

void WindowAggregate::Discard(KeyedPartition place, Bounds times) {
  for (const Part& part : PartsOf(place)) {
    for (const std::string& key : Load(part, times, {}, nullptr)) items_[part.lane].Erase(Find(part), key);
  }
}

void WindowAggregate::EmitClosed(Output& out) {
  for (size_t lane = 1; lane < lanes_.size(); ++lane) results_.Fold(lane, lanes_[lane].closed);
  results_.Emit(lanes_[0].closed, out);
  for (Lane& lane : lanes_) lane.closed.Clear();
}

// Leaves the merged groups in the lane's `compacted`.
size_t WindowAggregate::Rewrite(const Part& part, Bounds times, Bounds window) {
  PartialGroups& compacted = lanes_[part.lane].compacted;
  for (const std::string& key : Load(part, times, window, &compacted)) items_[part.lane].Erase(Find(part), key);
  size_t bytes = 0;
  std::string chunk;
  const auto store = [&] {
    if (!chunk.empty()) items_[part.lane].Put(Find(part), NextKeyAt(times.end, context_.store), chunk);
    bytes += std::exchange(chunk, {}).size();
  };
  compacted.Save([&](std::string_view, std::string_view item) {
    if (chunk.append(item).size() >= kChunkBytes) store();
  });
  store();
  return bytes;
}

size_t WindowAggregate::Compact(const Part& part, Bounds times) {
  const size_t bytes = Rewrite(part, times, {});
  lanes_[part.lane].compacted.Clear();
  return bytes;
}

void WindowAggregate::CompactScattered(KeyedPartition place, Bounds times) {
  for (const Part& part : PartsOf(place)) {
    if (Load(part, times, {}, nullptr).size() >= kRowsWorthMerging) Compact(part, times);
  }
}

bool WindowAggregate::EmitAndKeep(KeyedPartition place, Bounds window, Bounds times, Output& out) {
  EmitClosed(out);
  size_t bytes = 0;
  for (const Part& part : PartsOf(place)) {
    const size_t part_bytes = Rewrite(part, times, window);
    bytes += part_bytes;
    if (part.lane == 0 || part_bytes == 0) continue;
    results_.Fold(part.lane, lanes_[part.lane].compacted);
    lanes_[part.lane].compacted.Clear();
  }
  results_.Emit(lanes_[0].compacted, out);
  lanes_[0].compacted.Clear();
  return bytes > 0;
}

static std::unique_ptr<Operator> MakeOperator(const pb::WindowAggregateSpec& spec, const OperatorContext& context) {
  if (spec.has_firing()) return MakeFiringAggregate(spec, context);
  return spec.window().kind() == pb::Window::SESSION ? MakeSessionAggregate(spec, context)
                                                     : MakeSliceAggregate(spec, context);
}

const OperatorRegistration<pb::WindowAggregateSpec> kWindowAggregateRegistration(MakeOperator);

}  // namespace millrace
