#include "jobmanager/monitor/readings.h"

#include <algorithm>

namespace millrace {
namespace {

template <typename T>
void KeepLeast(std::optional<T>& least, std::optional<T> value) {
  if (value) least = std::min(*value, least.value_or(*value));
}

}  // namespace

SubtaskInfo NodeInfo::Total() const {
  SubtaskInfo total;
  for (const SubtaskInfo& subtask : subtasks) {
    for (const auto count : {&SubtaskInfo::rows_in, &SubtaskInfo::rows_out, &SubtaskInfo::bad_records,
                             &SubtaskInfo::late_rows, &SubtaskInfo::cached_state_bytes, &SubtaskInfo::disk_state_bytes,
                             &SubtaskInfo::input_size, &SubtaskInfo::input_left}) {
      total.*count += subtask.*count;
    }
    total.rows_in_per_second += subtask.rows_in_per_second;
    total.rows_out_per_second += subtask.rows_out_per_second;
    total.busy = std::max(total.busy, subtask.busy);
    total.backpressured = std::max(total.backpressured, subtask.backpressured);
    KeepLeast(total.input_watermark, subtask.input_watermark);
    KeepLeast(total.output_watermark, subtask.output_watermark);
    KeepLeast(total.silent_for, subtask.silent_for);
    if (subtask.pending_records) total.pending_records = total.pending_records.value_or(0) + *subtask.pending_records;
  }
  return total;
}

SubtaskInfo NodeInfo::AllAttempts() const {
  SubtaskInfo total = Total();
  total.rows_in += earlier.rows_in;
  total.rows_out += earlier.rows_out;
  total.bad_records += earlier.bad_records;
  total.late_rows += earlier.late_rows;
  return total;
}

}  // namespace millrace
