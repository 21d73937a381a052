#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "core/error.h"
#include "core/ids.h"
#include "core/time/clock.h"

namespace millrace {

// The serialized batches of a query, between its job and its client. With checkpoints, a batch is held until one that
// covers it is complete, so that a restart repeats nothing. Safe from any thread.
class ResultBuffer {
 public:
  // `on_room` is called by Take, with no lock held, when TakeCredit has become worth calling.
  ResultBuffer(bool waits_for_checkpoints, std::function<void()> on_room)
      : waits_for_checkpoints_(waits_for_checkpoints), on_room_(std::move(on_room)) {}

  // Bytes that are continued are the beginning of the next call's batch.
  void Add(std::string bytes, CheckpointId after_checkpoint, bool is_continued = false);
  // The bytes for which the job may be given credit again. Batches that wait for a checkpoint hold it back only
  // once its barrier has passed, since they would otherwise hold up the barrier that releases them.
  size_t TakeCredit();
  bool NeedsCheckpoint() const;
  void Release(CheckpointId completed);
  // The job starts again from this checkpoint.
  void Rewind(CheckpointId restored);
  void Finish(std::optional<Error> error);

  struct Next {
    std::optional<std::string> batch;
    bool is_end = false;
  };
  // Throws the job's error once the batches before it have been taken.
  Next Take(Millis max_wait);

 private:
  struct Held {
    std::string batch;
    CheckpointId after_checkpoint;
  };

  const bool waits_for_checkpoints_;
  const std::function<void()> on_room_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::string unfinished_;
  std::deque<Held> held_;
  std::deque<std::string> released_;
  CheckpointId completed_;
  size_t held_bytes_ = 0;
  size_t released_bytes_ = 0;
  size_t owed_credit_ = 0;
  bool is_finished_ = false;
  std::optional<Error> error_;
};

}  // namespace millrace
