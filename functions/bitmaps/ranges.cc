#include "functions/bitmaps/ranges.h"

#include <algorithm>

#include "core/check.h"
#include "functions/aggregates/field_codec.h"

namespace millrace::functions::bitmaps {

void AppendRange(Range range, Ranges& ranges) {
  DCHECK(ranges.empty() || ranges.back().begin <= range.begin, "ranges are appended out of order");
  if (!ranges.empty() && range.begin <= ranges.back().end) {
    ranges.back().end = std::max(ranges.back().end, range.end);
  } else {
    ranges.push_back(range);
  }
}

int64_t Cardinality(const Ranges& ranges) {
  uint64_t members = 0;
  for (const Range& range : ranges) members += range.end - range.begin;
  return static_cast<int64_t>(members);
}

void Coverage::Add(const Ranges& ranges, int64_t weight) {
  std::vector<Change> changes;
  changes.reserve(2 * ranges.size());
  for (const Range& range : ranges) {
    changes.push_back({range.begin, weight});
    changes.push_back({range.end, -weight});
  }
  MergeChanges(changes);
}

void Coverage::MergeChanges(const std::vector<Change>& more) {
  std::vector<Change> all(changes_.size() + more.size());
  std::ranges::merge(changes_, more, all.begin(), {}, &Change::at, &Change::at);
  changes_.clear();
  for (const Change& change : all) {
    if (changes_.empty() || changes_.back().at != change.at) {
      changes_.push_back(change);
      continue;
    }
    changes_.back().by += change.by;
    if (changes_.back().by == 0) changes_.pop_back();
  }
}

Ranges Coverage::Where(const std::function<bool(int64_t)>& test) const {
  Ranges chosen;
  int64_t count = 0;
  for (size_t i = 0; i + 1 < changes_.size(); ++i) {
    count += changes_[i].by;
    if (count > 0 && test(count)) AppendRange({changes_[i].at, changes_[i + 1].at}, chosen);
  }
  return chosen;
}

void Coverage::Save(Buffer& out) const {
  out.AppendVarint(changes_.size());
  uint64_t previous = 0;
  for (const Change& change : changes_) {
    out.AppendVarint(change.at - previous);
    SaveField(change.by, out);
    previous = change.at;
  }
}

void Coverage::Load(ByteReader& in) {
  Change change;
  for (uint64_t left = in.ReadVarint(); left > 0; --left) {
    change.at += in.ReadVarint();
    LoadField(in, change.by);
    changes_.push_back(change);
  }
}

}  // namespace millrace::functions::bitmaps
