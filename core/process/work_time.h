#pragma once

#include <atomic>
#include <cstdint>

namespace millrace {

// Adds up stretches of time. One thread starts and stops it, and any may read it, also while it runs.
class Stopwatch {
 public:
  void Start(int64_t now_micros);
  void Stop(int64_t now_micros);
  int64_t Micros() const;

 private:
  // Twice the total, plus one while it runs. The total is then short of the clock's reading, so one load tells all.
  std::atomic<int64_t> state_ = 0;
};

// How long a thread has worked for something, and how long it has waited for others to take that work's output.
struct WorkTime {
  Stopwatch busy;
  Stopwatch backpressured;
};

// While it lasts, this thread's time goes to `time`, and no longer to what an outer one named. It reads the clock
// twice, so it belongs around a batch and not around a row.
class Working {
 public:
  explicit Working(WorkTime& time) : Working(&time, &time.busy) {}
  Working(const Working&) = delete;
  ~Working();

  // For a wait that holds up the work in hand, if there is any.
  static Working UnderBackpressure();

 private:
  Working(WorkTime* time, Stopwatch* watch);

  Working* outer_;
  WorkTime* time_;
  Stopwatch* watch_;
};

}  // namespace millrace
