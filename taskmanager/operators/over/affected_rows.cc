#include "taskmanager/operators/over/affected_rows.h"

#include <algorithm>

namespace millrace {
namespace {

// The rows whose frames hold the position. The range is widened to the position itself, since a frame of ROWS that
// lies on the other side of it moves.
RowRange RowsWhoseFramesReach(const pb::OverSpec& spec, const SortedRows& rows, size_t position) {
  const std::string order(rows.Part(position, RowParts::kOrder));
  RowRange range{0, rows.size()};
  if (spec.end().has_rows_ahead()) {
    range.begin = Shifted(position, -spec.end().rows_ahead(), rows.size());
  } else if (spec.has_end()) {
    range.begin = rows.LowerBound(RowParts::EndOf(spec), order);
  }
  if (spec.start().has_rows_ahead()) {
    range.end = Shifted(position + 1, -spec.start().rows_ahead(), rows.size());
  } else if (spec.has_start()) {
    range.end = rows.UpperBound(RowParts::StartOf(spec), order);
  }
  return {std::min(range.begin, position), std::max(range.end, position + 1)};
}

}  // namespace

AffectedRows::AffectedRows(const pb::OverSpec& spec, const SortedRows& rows, size_t position) {
  using Function = pb::OverSpec::Function;
  const size_t size = rows.size();
  if (!spec.calls().empty()) by_aggregates_ = RowsWhoseFramesReach(spec, rows, position);
  certain_.push_back({position, position + 1});
  for (const Function& function : spec.functions()) {
    switch (function.kind()) {
      case Function::AGGREGATE:
        break;
      case Function::ROW_NUMBER:
        certain_.push_back({position, size});
        break;
      case Function::RANK:
        certain_.push_back({rows.PeersOf(position).end, size});
        break;
      case Function::DENSE_RANK:
        if (const RowRange peers = rows.PeersOf(position); peers.end - peers.begin == 1) {
          certain_.push_back({position, size});
        }
        break;
      case Function::NTILE:
        AddEdgesOfTiles(size, function.number());
        break;
      case Function::NEIGHBOUR:
        if (function.has_offset()) {
          certain_.push_back({0, size});
        } else {
          const size_t reader = Shifted(position, -function.number(), size - 1);
          certain_.push_back({std::min(reader, position), std::max(reader, position) + 1});
        }
        break;
      default:  // A share of the partition's rows.
        certain_.push_back({0, size});
    }
  }
  std::ranges::sort(certain_, std::greater(), &RowRange::begin);
}

// One row more or less moves each row by one position at most, and each edge between two tiles too.
void AffectedRows::AddEdgesOfTiles(size_t rows, size_t tiles) {
  constexpr size_t kReach = 2;
  if (rows / tiles <= 2 * kReach) return certain_.push_back({0, rows});
  for (size_t tile = 1; tile < tiles; ++tile) {
    const size_t edge = tile * (rows / tiles) + std::min(tile, rows % tiles);
    certain_.push_back({edge - kReach, edge + kReach});
  }
}

void AffectedRows::CloseGapAt(size_t position) {
  const auto close = [&](RowRange& range) {
    if (range.begin > position) --range.begin;
    if (range.end > position) --range.end;
  };
  close(by_aggregates_);
  std::ranges::for_each(certain_, close);
}

RowRange AffectedRows::From(size_t position) {
  SkipAggregatesBefore(position);
  while (!certain_.empty() && certain_.back().end <= std::max(certain_.back().begin, position)) certain_.pop_back();
  if (certain_.empty()) return by_aggregates_;
  const RowRange certain{std::max(certain_.back().begin, position), certain_.back().end};
  return by_aggregates_.empty() || certain.begin < by_aggregates_.begin ? certain : by_aggregates_;
}

RowRange FrameOf(const pb::OverSpec& spec, const SortedRows& rows, size_t position, RowRange before) {
  RowRange frame{0, rows.size()};
  if (spec.start().has_rows_ahead()) {
    frame.begin = Shifted(position, spec.start().rows_ahead(), rows.size());
  } else if (spec.has_start()) {
    const std::string least(rows.Part(position, RowParts::StartOf(spec)));
    frame.begin = rows.LowerBound(RowParts::kOrder, least, before.begin);
  }
  if (spec.end().has_rows_ahead()) {
    frame.end = Shifted(position + 1, spec.end().rows_ahead(), rows.size());
  } else if (spec.has_end()) {
    const std::string greatest(rows.Part(position, RowParts::EndOf(spec)));
    frame.end = rows.UpperBound(RowParts::kOrder, greatest, before.end);
  }
  return {frame.begin, std::max(frame.begin, frame.end)};
}

size_t PastRowsOfSameFrame(const pb::OverSpec& spec, const SortedRows& rows, size_t position) {
  if (!spec.has_start() && !spec.has_end()) return rows.size();
  if (spec.start().has_rows_ahead() || spec.end().has_rows_ahead()) return position + 1;
  return rows.PeersOf(position).end;
}

}  // namespace millrace
