#pragma once

#include <absl/functional/function_ref.h>

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/data/row_encoding.h"

namespace millrace {

class KeyedStore;

// Sorts more records than memory holds, by the bytes of their keys. Records with equal keys keep their order. It is for
// work within one call of an operator, and is in no checkpoint.
//
// It is an external merge sort. A full buffer is sorted and written to a file as a run, and 32 runs of one level are
// merged into one of the next. So after 70 buffers there are two runs of level 1 and six of level 0, and Drain merges
// those eight. Fewer runs are merged at once if a record of each would not fit in the buffer.
class ExternalSorter {
 public:
  using Visitor = absl::FunctionRef<void(std::string_view key, std::string_view value)>;

  // It buffers as much as the store allows an operator, and keeps its files in the store's folder.
  explicit ExternalSorter(KeyedStore& store);
  ExternalSorter(const ExternalSorter&) = delete;
  ~ExternalSorter();

  void Add(std::string_view key, std::string_view value);
  // Visits the records in order. Nothing may be added afterwards.
  void Drain(Visitor visit);

 private:
  struct Run {
    std::string path;
    uint32_t level = 0;
  };

  void DrainBuffer(Visitor visit);
  void SpillBuffer();
  size_t RunsPerMerge() const;
  void MergeLastRuns(size_t count);
  Run WriteRun(uint32_t level, absl::FunctionRef<void(Visitor)> produce);
  void Merge(std::span<const Run> runs, Visitor visit);

  KeyedStore& store_;
  std::string directory_;  // Empty until the first run is written.
  size_t written_runs_ = 0;
  std::vector<Run> runs_;  // The oldest first.
  EncodedRows keys_;
  EncodedRows values_;
  size_t buffered_bytes_ = 0;
  size_t largest_record_bytes_ = 0;
};

}  // namespace millrace
