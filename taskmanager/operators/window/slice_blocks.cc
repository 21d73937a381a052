#include "taskmanager/operators/window/slice_blocks.h"

#include <algorithm>

#include "core/time/datetime.h"
#include "state/keyed_store.h"

namespace millrace {
namespace {

constexpr int64_t kPartsOfBlock = 4;
constexpr size_t kBytesBesideBlock = 112;

}  // namespace

struct SliceBlocks::Request {
  KeyGroup group;
  size_t most_bytes;
  ItemScan scan;

  bool VisitStored(int64_t start, int64_t end, ItemVisitor visit) const {
    bool goes_on = true;
    scan({start + 1, end}, [&](std::string_view items) {
      goes_on = visit(items);
      return goes_on;
    });
    return goes_on;
  }
};

bool SliceBlocks::Suits(const LaneShape& lane) {
  return std::ranges::all_of(lane.calls, [](const pb::AggregateCall& call) {
    return IgnoresOrder(call) && !FromProto(call.result()).IsFloating();
  });
}

SliceBlocks::SliceBlocks(const pb::Window& window, PartialGroups& merged, KeyedStore& store)
    : window_(window), merged_(merged), store_(store) {}

bool SliceBlocks::Visit(KeyGroup group, Bounds span, size_t most_bytes, ItemScan scan, ItemVisitor visit) {
  const Request request{group, most_bytes, scan};
  while (span.end - span.start >= window_.step()) {
    int64_t length = window_.step();
    while (length <= (span.end - span.start) / kPartsOfBlock &&
           FloorMod(span.start - window_.offset(), length * kPartsOfBlock) == 0) {
      length *= kPartsOfBlock;
    }
    if (!VisitBlock(request, span.start, length, visit)) return false;
    span.start += length;
  }
  return request.VisitStored(span.start, span.end, visit);
}

bool SliceBlocks::VisitBlock(const Request& request, int64_t start, int64_t length, ItemVisitor visit) {
  if (length == window_.step()) return request.VisitStored(start, start + length, visit);
  if (const auto known = blocks_.find({request.group, start, length}); known != blocks_.end()) {
    return visit(known->second);
  }
  // Most blocks of a sparse window are empty or nearly so, and there is nothing to spare.
  int64_t stored_rows = 0;
  const bool is_sparse =
      request.VisitStored(start, start + length, [&](std::string_view) { return ++stored_rows < kPartsOfBlock; });
  if (is_sparse || bytes_ > store_.memo_bytes()) return request.VisitStored(start, start + length, visit);
  std::optional<std::string> items = Merge(request, start, length);
  if (!items) return false;
  bytes_ += kBytesBesideBlock + items->size();
  const auto block = blocks_.emplace(std::tuple(request.group, start, length), std::move(*items)).first;
  return visit(block->second);
}

std::optional<std::string> SliceBlocks::Merge(const Request& request, int64_t start, int64_t length) {
  std::string items;
  const auto collect = [&](std::string_view more) { return items.append(more).size() <= request.most_bytes; };
  for (int64_t part = start; part < start + length; part += length / kPartsOfBlock) {
    if (!VisitBlock(request, part, length / kPartsOfBlock, collect)) return std::nullopt;
  }
  merged_.AddItems(Bounds().AsTag(), items);
  items.clear();
  merged_.Save([&](std::string_view, std::string_view item) { items.append(item); });
  merged_.Clear();
  items.shrink_to_fit();
  return items;
}

void SliceBlocks::Invalidate(KeyGroup group, int64_t time) {
  for (int64_t length = window_.step(); !blocks_.empty() && length <= window_.size() / kPartsOfBlock;) {
    length *= kPartsOfBlock;
    const int64_t start = time - 1 - FloorMod(time - 1 - window_.offset(), length);
    if (const auto block = blocks_.find({group, start, length}); block != blocks_.end()) Drop(block);
  }
}

void SliceBlocks::DropBefore(KeyGroup group, int64_t time) {
  const auto end = blocks_.lower_bound({group, time, 0});
  for (auto block = blocks_.lower_bound({group, INT64_MIN, 0}); block != end;) Drop(block++);
}

void SliceBlocks::Drop(Blocks::iterator block) {
  bytes_ -= kBytesBesideBlock + block->second.size();
  blocks_.erase(block);
}

}  // namespace millrace
