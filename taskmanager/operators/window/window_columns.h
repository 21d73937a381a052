#pragma once

#include <utility>
#include <vector>

#include "taskmanager/operators/window/window_clock.h"

namespace millrace {

// Builds the columns window_start, window_end and window_time.
class WindowColumns {
 public:
  WindowColumns(WindowClock clock, const Type& time_type) : clock_(std::move(clock)), times_(time_type) {}

  void Add(int64_t start, int64_t end) {
    if (end != last_end_) {
      last_end_ = end;
      last_deadline_ = clock_.Deadline(end);
    }
    starts_.Append<int64_t>(start * 1000);
    ends_.Append<int64_t>(end * 1000);
    times_.Append<int64_t>(last_deadline_ * 1000);
  }

  // Appends the three to `columns`, and begins anew.
  void MoveTo(std::vector<ColumnPtr>& columns) {
    for (Column* column : {&starts_, &ends_, &times_}) {
      columns.push_back(Share(std::exchange(*column, Column(column->type()))));
    }
  }

 private:
  WindowClock clock_;
  Column starts_{Type::Timestamp(3)};
  Column ends_{Type::Timestamp(3)};
  Column times_;
  int64_t last_end_ = INT64_MIN;
  int64_t last_deadline_ = 0;
};

}  // namespace millrace
