#include "jobmanager/job/result_buffer.h"

#include <utility>

namespace millrace {
namespace {

constexpr size_t kMaxReleasedBytes = 4 << 20;
constexpr size_t kMaxHeldBytes = 16 << 20;

}  // namespace

void ResultBuffer::Add(std::string bytes, CheckpointId after_checkpoint, bool is_continued) {
  {
    const std::lock_guard lock(mutex_);
    owed_credit_ += bytes.size();
    unfinished_ = unfinished_.empty() ? std::move(bytes) : std::move(unfinished_) + bytes;
    if (is_continued) return;
    std::string batch = std::exchange(unfinished_, {});
    held_bytes_ += batch.size();
    held_.push_back({std::move(batch), after_checkpoint});
  }
  if (!waits_for_checkpoints_) Release(CheckpointId(UINT64_MAX));
}

size_t ResultBuffer::TakeCredit() {
  const std::lock_guard lock(mutex_);
  const bool awaits_completion = held_bytes_ > kMaxHeldBytes && held_.back().after_checkpoint > completed_;
  return released_bytes_ < kMaxReleasedBytes && !awaits_completion ? std::exchange(owed_credit_, 0) : 0;
}

bool ResultBuffer::NeedsCheckpoint() const {
  const std::lock_guard lock(mutex_);
  return held_bytes_ > kMaxHeldBytes;
}

void ResultBuffer::Release(CheckpointId completed) {
  const std::lock_guard lock(mutex_);
  completed_ = completed;
  for (; !held_.empty() && held_.front().after_checkpoint < completed; held_.pop_front()) {
    held_bytes_ -= held_.front().batch.size();
    released_bytes_ += held_.front().batch.size();
    released_.push_back(std::move(held_.front().batch));
  }
  changed_.notify_all();
}

void ResultBuffer::Rewind(CheckpointId restored) {
  // The checkpoint may have been committed after its attempt had failed.
  Release(restored);
  const std::lock_guard lock(mutex_);
  unfinished_.clear();
  held_.clear();
  held_bytes_ = 0;
  owed_credit_ = 0;
}

void ResultBuffer::Finish(std::optional<Error> error) {
  const std::lock_guard lock(mutex_);
  held_.clear();
  held_bytes_ = 0;
  is_finished_ = true;
  error_ = std::move(error);
  changed_.notify_all();
}

ResultBuffer::Next ResultBuffer::Take(Millis max_wait) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, max_wait, [&] { return is_finished_ || !released_.empty(); });
  if (released_.empty()) {
    if (error_) throw Error(*error_);
    return {.is_end = is_finished_};
  }
  Next next{std::move(released_.front())};
  released_.pop_front();
  released_bytes_ -= next.batch->size();
  const bool has_room = !is_finished_ && owed_credit_ > 0 && released_bytes_ < kMaxReleasedBytes;
  lock.unlock();
  if (has_room) on_room_();
  return next;
}

}  // namespace millrace
