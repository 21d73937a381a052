#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/ids.h"
#include "core/time/clock.h"
#include "core/time/wake_limit.h"
#include "taskmanager/exchange/element.h"
#include "taskmanager/exchange/intake_rate.h"

namespace millrace {

// From the job manager to a task.
struct Command {
  enum class Kind : uint8_t {
    kCheckpoint,
    kCheckpointAndPause,
    kCheckpointComplete,
    kOutputPublished,
    kDrain,
    kToReader,
    kCue,
    kAligned
  };

  Kind kind = Kind::kCheckpoint;
  CheckpointId id;
  bool is_final = false;
  bool closes_output = false;     // Of a checkpoint, as in its trigger.
  bool withholds_output = false;  // Of a completion, as in its message.
  std::string message;            // From the coordinator of the task's source, or a serialized Cue.
  Watermark slowest;              // Of kAligned: how far the source's group has come.
};

struct Delivery {
  size_t channel = 0;
  Element element;
};

// All that reaches one task: a queue for each channel, and commands. Any thread may add, and never waits, since the
// senders' credits bound the queues. The task's thread takes.
//
// It aligns barriers. A channel whose barrier has come is held until every channel's has, and the task then gets one
// kCheckpoint command.
//
// A task that has been woken often gathers what comes for up to the buffer timeout before it wakes again. A command, a
// barrier or the end of a channel wakes it at once, and so does a sender that has used half of its credit.
class Inbox {
 public:
  explicit Inbox(Millis buffer_timeout) : wakes_(buffer_timeout) {}

  // Before any thread uses the inbox. Returns the channel's number.
  size_t AddChannel(std::function<void(size_t bytes)> give_credit);

  void Add(size_t channel, Element element);
  void Add(Command command);
  void Close();

  // Commands come first, and channels take turns. Small batches that wait in one channel come merged. Returns nothing
  // after `max_wait`, and throws TaskStopped after Close.
  std::optional<std::variant<Command, Delivery>> Take(Millis max_wait);

 private:
  struct Channel {
    std::function<void(size_t)> give_credit;
    std::deque<Element> queue;
    bool is_held = false;
    int64_t credit = kFirstCreditBytes;  // What the sender has, or will have once the owed part is given back.
    int64_t owed_credit = 0;
    int64_t queued_cost = 0;
  };

  // Holds the channels that have reached their barrier, and finds one that has something else.
  Channel* NextReady();
  void SettleCredit(Channel& channel);
  // Waits until the task may be woken again, and returns what is left of `max_wait`.
  Millis Gather(std::unique_lock<std::mutex>& lock, Millis max_wait);

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Channel> channels_;
  std::deque<Command> commands_;
  IntakeRate rate_;
  WakeLimit wakes_;
  bool is_gathering_ = false;
  size_t turn_ = 0;
  size_t held_ = 0;
  bool is_closed_ = false;
};

}  // namespace millrace
