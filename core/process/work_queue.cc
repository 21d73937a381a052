#include "core/process/work_queue.h"

#include <sys/prctl.h>

namespace millrace {

WorkQueue::WorkQueue(const char* thread_name)
    : thread_([this, thread_name] {
        NameThisThread(thread_name);
        Run();
      }) {}

WorkQueue::~WorkQueue() {
  Post([this] { closing_ = true; });
  thread_.join();
}

void WorkQueue::Post(std::function<void()> work) {
  const std::lock_guard lock(mutex_);
  queue_.push_back(std::move(work));
  changed_.notify_one();
}

void WorkQueue::Run() {
  while (true) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return closing_ || !queue_.empty(); });
    if (queue_.empty()) return;
    std::function<void()> work = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();
    work();
  }
}

void NameThisThread(const char* name) { prctl(PR_SET_NAME, name); }

}  // namespace millrace
