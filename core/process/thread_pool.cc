#include "core/process/thread_pool.h"

#include <system_error>
#include <utility>

#include "core/process/work_queue.h"

namespace millrace {
namespace {

// Stands in for the threads that the system refuses, so that work is late and the process does not die.
WorkQueue& ReserveThread() {
  static auto* const reserve = new WorkQueue("reserve");
  return *reserve;
}

}  // namespace

ThreadPool::ThreadPool(const char* thread_name, size_t most_threads)
    : thread_name_(thread_name), most_threads_(most_threads) {
  ReserveThread();
}

void ThreadPool::Post(std::function<void()> work) {
  const std::lock_guard lock(mutex_);
  queue_.push_back(std::move(work));
  if (running_.size() == most_threads_) return;
  const auto run = [this, place = running_.emplace(running_.end())] { Run(place); };
  try {
    running_.back() = std::thread(run);
  } catch (const std::system_error&) {
    ReserveThread().Post(run);
  }
}

void ThreadPool::AwaitIdle() {
  std::unique_lock lock(mutex_);
  idle_.wait(lock, [&] { return running_.empty(); });
  std::thread last = std::move(ended_);
  lock.unlock();
  if (last.joinable()) last.join();
}

void ThreadPool::Run(std::list<std::thread>::iterator self) {
  NameThisThread(thread_name_);
  std::unique_lock lock(mutex_);
  while (!queue_.empty()) {
    std::function<void()> work = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();
    work();
    work = nullptr;  // What it has captured may be slow to destroy.
    lock.lock();
  }
  std::thread earlier = std::exchange(ended_, std::move(*self));
  running_.erase(self);
  idle_.notify_all();
  lock.unlock();
  if (earlier.joinable()) earlier.join();
}

}  // namespace millrace
