#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

namespace millrace {

// A thread that runs what it is given, in order. Work must not throw.
class WorkQueue {
 public:
  explicit WorkQueue(const char* thread_name);
  // Finishes the work that is queued.
  ~WorkQueue();

  // Safe from any thread.
  void Post(std::function<void()> work);

 private:
  void Run();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> queue_;
  bool closing_ = false;
  std::thread thread_;
};

// For profilers and debuggers. Linux keeps 15 characters.
void NameThisThread(const char* name);

}  // namespace millrace
