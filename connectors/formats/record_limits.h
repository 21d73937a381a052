#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>

// A record is held whole, and several times over on its way through a job. Longer ones are refused, so that a file with
// no line breaks cannot fill the memory.
namespace millrace::connectors {

inline constexpr size_t kMaxRecordBytes = size_t{256} << 20;

// The limit in a process with that memory budget, in whole MiB.
inline size_t MaxRecordBytesWithin(size_t budget_bytes) {
  return std::clamp(budget_bytes / 16 >> 20 << 20, size_t{4} << 20, kMaxRecordBytes);
}

// The rows of a record may be larger than the record, as those of `[{},{},{}]` are.
inline size_t MaxDecodedBytes(size_t max_record_bytes) { return 2 * max_record_bytes; }

// What to add to the hint of an error about either limit.
inline std::string_view HowToRaise(size_t max_record_bytes) {
  return max_record_bytes < kMaxRecordBytes ? "; a larger millrace.memory.budget raises the limit" : "";
}

}  // namespace millrace::connectors
