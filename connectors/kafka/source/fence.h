#pragma once

#include <map>
#include <set>
#include <vector>

#include "connectors/kafka/source/offsets.h"

namespace millrace::connectors::kafka {

// How far the reader of a rehearsal may go in each partition. It may read nothing until it is told.
class Fence {
 public:
  void MoveTo(const std::vector<Split>& ends) {
    for (const Split& end : ends) offsets_[end.partition] = std::max<int64_t>(end.next, 0);
  }

  // The first offset that must not be read.
  int64_t Of(const Partition& partition) const {
    const auto offset = offsets_.find(partition);
    return offset != offsets_.end() ? offset->second : 0;
  }

  bool Holds(const Split& split) const { return std::max<int64_t>(split.next, 0) >= Of(split.partition); }

 private:
  std::map<Partition, int64_t> offsets_;
};

}  // namespace millrace::connectors::kafka
