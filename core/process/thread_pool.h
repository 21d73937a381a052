#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

namespace millrace {

// Runs work that waits for disks, stores or other threads, each piece on a thread of its own. Past `most_threads`, work
// waits its turn, so a pool of one keeps the order. A thread ends when nothing is queued, so an idle pool has none.
// Work must not throw.
class ThreadPool {
 public:
  explicit ThreadPool(const char* thread_name, size_t most_threads = SIZE_MAX);
  ~ThreadPool() { AwaitIdle(); }

  // Both are safe from any thread, but the pool's own threads must not wait for it.
  void Post(std::function<void()> work);
  void AwaitIdle();

 private:
  void Run(std::list<std::thread>::iterator self);

  const char* const thread_name_;
  const size_t most_threads_;
  std::mutex mutex_;
  std::condition_variable idle_;
  std::deque<std::function<void()>> queue_;
  std::list<std::thread> running_;
  std::thread ended_;  // The thread that ended last. The next to end joins it, or else AwaitIdle does.
};

}  // namespace millrace
