#pragma once

#include <memory>

#include "connectors/capture/dialect.h"
#include "core/time/wake_limit.h"

namespace millrace::connectors::capture {

// One scan's share of the log reader of its database. The first subtasks of all of a job's sources run in one process,
// so those that name the same log have one connection, on a thread of its own. It reads from the earliest place that
// any of them needs, and each gets every message.
class LogTap {
 public:
  // From now on nothing after `confirmed` is confirmed without this tap's consent.
  LogTap(const Dialect& dialect, const Selection& selection, const ConnectorContext& context,
         const pb::LogPlace& confirmed);
  LogTap(const LogTap&) = delete;
  ~LogTap();

  // Replaces `messages` with those that have come, each after its length. An empty one says that they begin anew, at
  // or before `place`. The first call joins the stream.
  void Take(const pb::LogPlace& place, Millis max_wait, Buffer& messages);
  // The server may delete what lies before the place.
  void Confirm(const pb::LogPlace& place);
  // Ends the wait of Take. Safe from any thread.
  void Wake();

 private:
  class Log;
  struct Share;

  std::unique_ptr<Share> share_;
  std::shared_ptr<Log> log_;
  WakeLimit wake_limit_;
};

}  // namespace millrace::connectors::capture
