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
    if (results_.HasCounts(lane)) continue;
    const uint32_t shards = PartitionsByKey() ? 1 : lanes_[lane].shard_count();
    for (uint32_t shard = 0; shard < shards; ++shard) parts.push_back({place, lane, shard});
  }
  return parts;
}

std::string_view WindowAggregate::KeyOf(const Part& part) {
  scratch_.Clear();
  scratch_.Append(part.place.partition);
  scratch_.AppendVarint(part.shard);
  return scratch_.view();
}

SortedTable::Partition& WindowAggregate::Find(const Part& part) {
  return items_[part.lane].Find(KeyOf(part), part.place.group);
}

ChangeBatch WindowAggregate::AdmitRows(const ChangeBatch& batch) {
  admitting_ = &batch;
  ReadEventTimes(*batch.columns[spec_.end()], times_);
  EncodeKeys(batch.Select(FromProto(spec_.partition_keys())), batch.rows, partition_keys_);
  admitted_.clear();
  Admit(partition_keys_, times_, admitted_);
  return admitted_.size() == batch.rows ? batch : batch.Gather(admitted_);
}

void WindowAggregate::Seed(size_t lane, const ChangeBatch& batch, Output& out) {
  AddToBuffer(lanes_[lane], AdmitRows(batch), context_.inputs[0].size());
  if (lanes_[lane].buffer.bytes() > context_.store.buffer_bytes()) Flush(out);
}

void WindowAggregate::Process(Port, const ChangeBatch& batch, Output& out) {
  if (spec_.has_partials()) row_counts_ = batch.columns[spec_.partials()]->values<int64_t>();
  const ChangeBatch admitted = AdmitRows(batch);
  size_t bytes = 0;
  for (Lane& lane : lanes_) {
    AddToBuffer(lane, admitted, spec_.has_partials() ? std::optional(spec_.partials()) : std::nullopt);
    bytes += lane.buffer.bytes();
  }
  if (bytes > context_.store.buffer_bytes()) Flush(out);
  AfterBatch(out);
}

void WindowAggregate::AddToBuffer(Lane& lane, const ChangeBatch& batch, std::optional<uint32_t> partials) {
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
  lane.buffer.AddRows(batch, keys_, partials);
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
    items_[part.lane].Put(Find(part), NextKeyAt(time, context_.store).view(), chunk);
    Stored(part, time, std::exchange(chunk, {}));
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

bool WindowAggregate::ScanChunks(const Part& part, Bounds times, SortedTable::Visitor visit) {
  SortedTable::Partition* partition = items_[part.lane].FindUnlessEmpty(KeyOf(part), part.place.group);
  if (partition == nullptr) return true;
  bool goes_on = true;
  items_[part.lane].Scan(*partition, TimeKey(times.start), [&](std::string_view key, std::string_view chunk) {
    if (TimeOfKey(key) > times.end) return false;
    goes_on = visit(key, chunk);
    return goes_on;
  });
  return goes_on;
}

// Copies the parts' stored rows within `times`. Gives up and returns false if their groups may not fit in memory.
bool WindowAggregate::Load(std::span<const Part> parts, Bounds times, LoadFor purpose) {
  // A group in a hash table is several times as large as its item.
  const size_t most_bytes = context_.store.buffer_bytes() / 4;
  loaded_bytes_ = 0;
  loaded_keys_.Clear();
  loaded_chunks_.Clear();
  loaded_starts_.assign(1, 0);
  const auto copy = [&](std::string_view key, std::string_view chunk) {
    loaded_keys_.Add(key);
    loaded_chunks_.Add(chunk);
    loaded_bytes_ += chunk.size();
    return loaded_bytes_ <= most_bytes;
  };
  for (const Part& part : parts) {
    const bool fits =
        purpose == LoadFor::kClosing ? ScanToClose(part, times, most_bytes, copy) : ScanChunks(part, times, copy);
    if (!fits) return false;
    loaded_starts_.push_back(loaded_keys_.size());
  }
  return true;
}

bool WindowAggregate::EraseChunks(const Part& part, Bounds times, int64_t erase_until) {
  EncodedRows keys;
  bool any_left = false;
  ScanChunks(part, times, [&](std::string_view key, std::string_view) {
    any_left = TimeOfKey(key) > erase_until;
    if (!any_left) keys.Add(key);
    return !any_left;
  });
  for (size_t i = 0; i < keys.size(); ++i) items_[part.lane].Erase(Find(part), keys[i]);
  return any_left;
}

bool WindowAggregate::Close(KeyedPartition place, Bounds window, Bounds times, int64_t erase_until, Output& out) {
  const std::vector<Part> parts = PartsOf(place);
  bool any_left = false;
  if (!Load(parts, times, LoadFor::kClosing)) {
    EmitLarge(parts, window, times, out);
    for (const Part& part : parts) any_left |= EraseChunks(part, times, erase_until);
    return any_left;
  }
  for (size_t index = 0; index < parts.size(); ++index) {
    const Part& part = parts[index];
    for (size_t row = loaded_starts_[index]; row < loaded_starts_[index + 1]; ++row) {
      AddToClosed(part.lane, window, loaded_chunks_[row]);
      if (TimeOfKey(loaded_keys_[row]) > erase_until) {
        any_left = true;
      } else {
        items_[part.lane].Erase(Find(part), loaded_keys_[row]);
      }
    }
    FoldIfFull(part.lane);
  }
  EmitClosedIfFull(out);
  return any_left;
}

void WindowAggregate::WithCounts(const LaneCounts& counts, Output& out, absl::FunctionRef<void()> emit) {
  EmitClosed(out);
  results_.UseCounts(&counts);
  emit();
  EmitClosed(out);
  results_.UseCounts(nullptr);
}

void WindowAggregate::Discard(KeyedPartition place, Bounds times) {
  for (const Part& part : PartsOf(place)) EraseChunks(part, times, times.end);
}

void WindowAggregate::Sort(const Part& part, Bounds times, SortedItems& sorted) {
  ScanChunks(part, times, [&](std::string_view, std::string_view chunk) {
    sorted.Add(part.lane, chunk);
    return true;
  });
}

void WindowAggregate::EmitLarge(std::span<const Part> parts, Bounds window, Bounds times, Output& out) {
  SortedItems sorted(lanes_, context_.store);
  for (const Part& part : parts) Sort(part, times, sorted);
  sorted.Drain([&](uint32_t lane, std::string_view item, SortedItems::Start start) {
    if (start == SortedItems::Start::kGroup) EmitClosedIfFull(out);
    if (start != SortedItems::Start::kNothing) FoldIfFull(lane);
    AddToClosed(lane, window, item);
  });
  EmitClosedIfFull(out);
}

void WindowAggregate::AddToClosed(uint32_t lane, Bounds window, std::string_view items) {
  lanes_[lane].closed.AddItems(window.AsTag(), items);
  closed_bytes_ += items.size();
}

// Requires that the lane has all the items of each of its values.
void WindowAggregate::FoldIfFull(uint32_t lane) {
  PartialGroups& closed = lanes_[lane].closed;
  if (lane == 0 || !closed.IsFull()) return;
  results_.Fold(lane, closed);
  closed.Clear();
}

void WindowAggregate::EmitClosedIfFull(Output& out) {
  if (lanes_[0].closed.IsFull() || closed_bytes_ >= kBatchBytes) EmitClosed(out);
}

void WindowAggregate::EmitClosed(Output& out) {
  for (size_t lane = 1; lane < lanes_.size(); ++lane) results_.Fold(lane, lanes_[lane].closed);
  results_.Emit(lanes_[0].closed, out);
  for (Lane& lane : lanes_) lane.closed.Clear();
  closed_bytes_ = 0;
}

// Merges the rows that were loaded for the part at `part_index`, and leaves the groups in the lane's `compacted`.
size_t WindowAggregate::Rewrite(const Part& part, size_t part_index, Bounds times, Bounds window) {
  for (size_t row = loaded_starts_[part_index]; row < loaded_starts_[part_index + 1]; ++row) {
    lanes_[part.lane].compacted.AddItems(window.AsTag(), loaded_chunks_[row]);
    items_[part.lane].Erase(Find(part), loaded_keys_[row]);
  }
  return StoreCompacted(part, times);
}

size_t WindowAggregate::StoreCompacted(const Part& part, Bounds times) {
  size_t bytes = 0;
  std::string chunk;
  // A session's later rows are kept under its start, and must be merged after these.
  const int64_t time = PartitionsByKey() ? times.start : times.end;
  const auto store = [&] {
    if (!chunk.empty()) items_[part.lane].Put(Find(part), NextKeyAt(time, context_.store).view(), chunk);
    bytes += std::exchange(chunk, {}).size();
  };
  lanes_[part.lane].compacted.Save([&](std::string_view, std::string_view item) {
    if (chunk.append(item).size() >= kChunkBytes) store();
  });
  store();
  return bytes;
}

size_t WindowAggregate::Compact(const Part& part, Bounds times) {
  if (!Load({&part, 1}, times)) return CompactLarge(part, times);
  const size_t bytes = Rewrite(part, 0, times, {});
  lanes_[part.lane].compacted.Clear();
  // The parts of a slice grow alike, so one flush of the buffer may bring all of them back from the database.
  context_.store.YieldIfDue();
  return bytes;
}

size_t WindowAggregate::CompactLarge(const Part& part, Bounds times) {
  SortedItems sorted(lanes_, context_.store);
  Sort(part, times, sorted);
  EraseChunks(part, times, times.end);
  PartialGroups& compacted = lanes_[part.lane].compacted;
  size_t bytes = 0;
  const auto store = [&] {
    bytes += StoreCompacted(part, times);
    compacted.Clear();
    context_.store.YieldIfDue();
  };
  // A group that keeps its values is merged whole, so that it is refused as soon as it has grown too large.
  const bool may_part_groups = !compacted.calls().layout().has_lists();
  sorted.Drain([&](uint32_t, std::string_view item, SortedItems::Start start) {
    if (compacted.IsFull() && (may_part_groups || start != SortedItems::Start::kNothing)) store();
    compacted.AddItems(Bounds().AsTag(), item);
  });
  store();
  return bytes;
}

void WindowAggregate::CompactScattered(KeyedPartition place, Bounds times, bool even_if_large) {
  for (const Part& part : PartsOf(place)) {
    size_t rows = 0;
    size_t bytes = 0;
    ScanChunks(part, times, [&](std::string_view, std::string_view chunk) {
      bytes += chunk.size();
      return ++rows < kRowsWorthMerging;
    });
    if (rows == kRowsWorthMerging && (even_if_large || bytes < kChunkBytes)) Compact(part, times);
  }
}

bool WindowAggregate::EmitAndKeep(KeyedPartition place, Bounds window, Bounds times, Output& out) {
  EmitClosed(out);
  const std::vector<Part> parts = PartsOf(place);
  size_t bytes = 0;
  if (!Load(parts, times)) {
    for (const Part& part : parts) bytes += Compact(part, times);
    EmitLarge(parts, window, times, out);
    EmitClosed(out);
    return bytes > 0;
  }
  for (size_t index = 0; index < parts.size(); ++index) {
    const Part& part = parts[index];
    const size_t part_bytes = Rewrite(part, index, times, window);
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
