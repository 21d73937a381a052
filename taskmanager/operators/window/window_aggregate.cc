#include "taskmanager/operators/window/window_aggregate.h"

#include <absl/container/flat_hash_map.h>
#include <fmt/core.h>

#include "functions/evaluator.h"
#include "taskmanager/operators/factory.h"
#include "taskmanager/operators/stored_rows.h"
#include "taskmanager/operators/window/timeline.h"

namespace millrace {
namespace {

constexpr size_t kMaxBufferBytes = 16 << 20;
constexpr size_t kChunkBytes = 32 << 10;

TableSpec ItemsSpec(const pb::WindowAggregateSpec& spec, const WindowCalls& calls) {
  TableSpec table{.name = "items", .columns = DescribeColumns(calls.types)};
  for (const pb::AggregateCall& call : spec.calls()) table.columns.push_back(call.identity());
  const pb::Window& window = spec.window();
  table.columns.push_back(fmt::format("{} of {} ms every {} ms from {} ms", pb::Window::Kind_Name(window.kind()),
                                      window.size(), window.step(), window.offset()));
  return table;
}

// The fixed part of a tag in the buffer. For sessions the partition key follows.
struct BufferTag {
  int64_t time;
  uint64_t group;
};

}  // namespace

WindowAggregate::WindowAggregate(const pb::WindowAggregateSpec& spec, const OperatorContext& context)
    : spec_(spec),
      context_(context),
      clock_(spec.window().local(), context.eval.zone),
      timers_(context.store, {.name = "timers"}),
      watermark_(context.eval.watermark),
      calls_(spec, context.inputs[0]),
      items_(context.store, ItemsSpec(spec, calls_)),
      buffer_(calls_, spec.input_retracts(), context.store),
      closed_(calls_, spec.input_retracts(), context.store),
      compacted_(calls_, spec.input_retracts(), context.store),
      results_(spec, calls_, context) {}

void WindowAggregate::Process(Port, const ChangeBatch& batch, Output& out) {
  ReadEventTimes(*batch.columns[spec_.end()], times_);
  EncodeKeys(batch.Select(FromProto(spec_.partition_keys())), batch.rows, partition_keys_);
  if (spec_.has_partials()) row_counts_ = batch.columns[spec_.partials()]->values<int64_t>();
  admitted_.clear();
  Admit(partition_keys_, times_, admitted_);
  AddToBuffer(admitted_.size() == batch.rows ? batch : batch.Gather(admitted_), partition_keys_, admitted_);
  if (buffer_.bytes() > kMaxBufferBytes) Flush(out);
}

void WindowAggregate::AddToBuffer(const ChangeBatch& batch, const EncodedRows& partition_keys, RowList rows) {
  const bool same_keys = batch.rows == partition_keys.size() && calls_.columns == FromProto(spec_.partition_keys());
  if (!same_keys) EncodeKeys(batch.Select(calls_.columns), batch.rows, values_keys_);
  const EncodedRows& values_keys = same_keys ? partition_keys : values_keys_;
  const bool has_sessions = HasSessions();
  keys_.Clear();
  Buffer head;
  for (size_t i = 0; i < rows.size(); ++i) {
    const std::string_view partition = partition_keys[rows[i]];
    head.Clear();
    head.AppendVarint(sizeof(BufferTag) + (has_sessions ? partition.size() : 0));
    head.AppendFixed(BufferTag{times_[rows[i]], context_.store.key_groups().OfHash(HashBytes(partition))});
    if (has_sessions) head.Append(partition);
    head.Append(values_keys[i]);
    calls_.keeps_each_row ? keys_.Add(head.view(), context_.store.NextSequence()) : keys_.Add(head.view());
  }
  buffer_.AddRows(batch, keys_, spec_.has_partials() ? std::optional(spec_.partials()) : std::nullopt);
}

void WindowAggregate::Flush(Output&) {
  const auto store = [&](std::string_view tag, std::string& chunk) {
    ByteReader in(tag);
    const auto [time, group] = in.ReadFixed<BufferTag>();
    const auto key_group = static_cast<KeyGroup>(group);
    const std::string group_key = TimeKey(key_group);
    const Place place{HasSessions() ? in.rest() : group_key, key_group};
    items_.Put(items_.Find(place.partition, key_group), NextKeyAt(time, context_.store), chunk);
    Stored(place, time, std::exchange(chunk, {}).size());
  };
  absl::flat_hash_map<std::string_view, std::string, std::hash<std::string_view>, std::equal_to<>> chunks;
  buffer_.Save([&](std::string_view tag, std::string_view item) {
    std::string& chunk = chunks[tag].append(item);
    if (chunk.size() >= kChunkBytes) store(tag, chunk);
  });
  for (auto& [tag, chunk] : chunks) {
    if (!chunk.empty()) store(tag, chunk);
  }
  buffer_.Clear();
  buffer_deadline_ = kFinalWatermark;
}

Watermark WindowAggregate::AdvanceTime(Watermark watermark, Output& out) {
  if (watermark >= buffer_deadline_) Flush(out);
  // A timer may set another that is due before the next, so slices take them one time after another.
  while (timers_.earliest() <= watermark && timers_.earliest() != kNever) {
    Fire(timers_.TakeDue(HasSessions() ? watermark : timers_.earliest()), watermark, out);
  }
  EmitClosed(out);
  watermark_ = watermark;
  return watermark;
}

// Returns the sort keys of the stored rows.
std::vector<std::string> WindowAggregate::Load(Place place, Bounds times, Bounds window, PartialGroups* into) {
  std::vector<std::string> keys;
  items_.Scan(items_.Find(place.partition, place.group), TimeKey(times.start),
              [&](std::string_view key, std::string_view chunk) {
                if (TimeOfKey(key) > times.end) return false;
                keys.emplace_back(key);
                if (into != nullptr) into->AddItems(window.AsTag(), chunk);
                return true;
              });
  return keys;
}

bool WindowAggregate::Close(Place place, Bounds window, Bounds times, int64_t erase_until, Output& out) {
  const std::vector<std::string> keys = Load(place, times, window, &closed_);
  SortedTable::Partition& partition = items_.Find(place.partition, place.group);
  for (const std::string& key : keys) {
    if (TimeOfKey(key) <= erase_until) items_.Erase(partition, key);
  }
  if (closed_.groups().size() + closed_.unsettled() >= kBatchRows) EmitClosed(out);
  return !keys.empty() && TimeOfKey(keys.back()) > erase_until;
}

void WindowAggregate::EmitClosed(Output& out) {
  results_.Emit(closed_, out);
  closed_.Clear();
}

size_t WindowAggregate::Compact(Place place, Bounds times, size_t least_rows, Bounds window, Output* out) {
  if (least_rows > 0 && Load(place, times, window, nullptr).size() < least_rows) return 0;
  SortedTable::Partition& partition = items_.Find(place.partition, place.group);
  for (const std::string& key : Load(place, times, window, &compacted_)) items_.Erase(partition, key);
  size_t bytes = 0;
  std::string chunk;
  const auto store = [&] {
    if (!chunk.empty()) items_.Put(partition, NextKeyAt(times.end, context_.store), chunk);
    bytes += std::exchange(chunk, {}).size();
  };
  compacted_.Save([&](std::string_view, std::string_view item) {
    if (chunk.append(item).size() >= kChunkBytes) store();
  });
  store();
  if (out != nullptr) {
    EmitClosed(*out);
    results_.Emit(compacted_, *out);
  }
  compacted_.Clear();
  return bytes;
}

std::unique_ptr<Operator> MakeOperator(const pb::WindowAggregateSpec& spec, const OperatorContext& context) {
  return spec.window().kind() == pb::Window::SESSION ? MakeSessionAggregate(spec, context)
                                                     : MakeSliceAggregate(spec, context);
}

}  // namespace millrace
