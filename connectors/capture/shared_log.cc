#include "connectors/capture/shared_log.h"

#include <fmt/format.h>

#include <condition_variable>
#include <mutex>
#include <thread>

#include "core/log.h"
#include "core/process/work_queue.h"
#include "io/retry.h"

namespace millrace::connectors::capture {
namespace {

constexpr size_t kFullInboxBytes = 512 << 10;
constexpr Millis kBetweenConfirmations = 1s;
// A scan that takes nothing for this long may be waiting for another to get ahead, so the others go on without it.
constexpr Millis kLongestStall = 5s;

}  // namespace

// The log's mutex guards it.
struct LogTap::Share {
  bool IsFull() const { return inbox.size() >= kFullInboxBytes; }

  pb::LogPlace needed;  // It has all before this.
  pb::LogPlace confirmed;
  Buffer inbox;
  bool wants_messages = false;
  bool gets_messages = false;  // From the connection that is open.
  bool is_woken = false;
  std::condition_variable has_news;
};

class LogTap::Log {
 public:
  static std::shared_ptr<Log> For(const Dialect& dialect, const Selection& selection, const ConnectorContext& context) {
    static std::mutex mutex;
    static std::map<std::string, std::weak_ptr<Log>> logs;
    const CaptureTable& options = selection.options;
    const std::string login = dialect.HasSlots() ? options.slot : options.url.parameters.at("user");
    const std::string key = fmt::format("{} {} {} {} {}", context.job_id, context.attempt, options.url.ToString(),
                                        login, selection.plan.start().has_gtids());
    const std::lock_guard lock(mutex);
    std::erase_if(logs, [](const auto& each) { return each.second.expired(); });
    std::shared_ptr<Log> log = logs[key].lock();
    if (log == nullptr) logs[key] = log = std::make_shared<Log>(dialect, selection, context.lease);
    if (log->selection_.options.publication != options.publication) {
      throw Error(Fault::kQuery,
                  fmt::format("two tables read the slot {} through different publications", options.slot),
                  "give them the same 'debezium.publication.name', or each its own 'slot.name'");
    }
    // A job without checkpoints never comes back to its slot, which would keep the log for ever.
    log->drops_slot_ |= selection.plan.has_made_slot() && !context.is_restartable;
    // Nor does it advance a slot that was there before, from which some other job may yet be restored.
    if (selection.plan.has_made_slot() || context.is_restartable) log->owns_slot_ = true;
    return log;
  }

  Log(const Dialect& dialect, Selection selection, TaskLease lease)
      : dialect_(dialect), selection_(std::move(selection)), lease_(std::move(lease)), thread_([this] { Run(); }) {}

  ~Log() {
    {
      const std::lock_guard lock(mutex);
      is_stopped_ = true;
    }
    has_work.notify_one();
    thread_.join();
    if (drops_slot_) DropSlot();
  }

  const Dialect& dialect() const { return dialect_; }

  std::mutex mutex;
  std::condition_variable has_work;
  std::vector<Share*> shares;
  std::atomic<bool> must_restart = false;
  bool has_confirmation = false;
  std::optional<pb::LogPlace> held;  // The earliest that was confirmed by a tap that has gone.
  std::optional<Error> failure;

 private:
  bool GoesOn() const { return !is_stopped_ && !must_restart; }

  void Run() {
    NameThisThread("log reader");
    SteadyTime gives_up = SteadyTime::Never();
    while (const std::optional<pb::LogPlace> from = AwaitTaps()) {
      try {
        const auto stream =
            dialect_.OpenLog(selection_, *from, TaskLease([this] { return GoesOn() && lease_.IsHeld(); }));
        gives_up = SteadyTime::Never();
        Pump(*stream);
      } catch (...) {
        const Error error = CurrentError();
        if (!GoesOn()) continue;
        const bool is_first = gives_up == SteadyTime::Never();
        if (is_first) gives_up = SteadyTime::Now() + selection_.options.reconnect_time;
        if (error.fault() != Fault::kTransient || SteadyTime::Now() >= gives_up) return Fail(error);
        if (is_first) log::Info("{}; connecting again", error.what());
        std::unique_lock lock(mutex);
        has_work.wait_for(lock, 200ms, [&] { return is_stopped_.load(); });
      }
    }
  }

  // Gives the place to read from, or nothing once it is stopped.
  std::optional<pb::LogPlace> AwaitTaps() {
    std::unique_lock lock(mutex);
    has_work.wait(lock, [&] { return is_stopped_ || std::ranges::any_of(shares, &Share::wants_messages); });
    if (is_stopped_) return std::nullopt;
    must_restart = false;
    std::optional<pb::LogPlace> from;
    for (Share* share : shares) {
      share->gets_messages = share->wants_messages;
      if (!share->gets_messages) continue;
      from = from ? dialect_.Earliest(*from, share->needed) : share->needed;
      share->inbox.Clear();
      share->inbox.AppendSized({});
    }
    return from;
  }

  void Pump(LogStream& stream) {
    std::optional<std::string_view> message;
    SteadyTime next_confirmation;
    SteadyTime stalled_since = SteadyTime::Never();
    while (GoesOn()) {
      if (!message) message = stream.Next();
      std::unique_lock lock(mutex);
      const SteadyTime now = SteadyTime::Now();
      if (message && Deliver(*message)) {
        message.reset();
        stalled_since = SteadyTime::Never();
      } else if (message) {
        stalled_since = std::min(stalled_since, now);
        if (now >= stalled_since + kLongestStall) LeaveBehindFullShares();
        has_work.wait_for(lock, 100ms);
      }
      if (shares.empty() || (!has_confirmation && now < next_confirmation)) continue;
      has_confirmation = false;
      next_confirmation = now + kBetweenConfirmations;
      pb::LogPlace confirmed = held.value_or(shares[0]->confirmed);
      for (const Share* share : shares) confirmed = dialect_.Earliest(confirmed, share->confirmed);
      lock.unlock();
      stream.Confirm(confirmed, owns_slot_);
    }
  }

  // Returns false, and gives it to none, if one has no room.
  bool Deliver(std::string_view message) {
    if (std::ranges::any_of(shares, [](const Share* share) { return share->gets_messages && share->IsFull(); }))
      return false;
    for (Share* share : shares) {
      if (!share->gets_messages) continue;
      const bool was_empty = share->inbox.size() == 0;
      share->inbox.AppendSized(message);
      if (was_empty || share->IsFull()) share->has_news.notify_one();
    }
    return true;
  }

  // Each joins again once it has taken what it has.
  void LeaveBehindFullShares() {
    if (std::ranges::none_of(shares,
                             [](const Share* share) { return share->gets_messages && share->inbox.size() == 0; }))
      return;
    for (Share* share : shares) {
      if (share->IsFull()) share->gets_messages = share->wants_messages = false;
    }
  }

  void Fail(const Error& error) {
    const std::lock_guard lock(mutex);
    failure = error;
    for (Share* share : shares) share->has_news.notify_one();
  }

  void DropSlot() const try {
    const SteadyTime deadline = SteadyTime::Now() + 5s;
    const TaskLease lease([deadline] { return SteadyTime::Now() < deadline; });
    Retry({.deadline = deadline}, [&] { dialect_.Connect(selection_, lease)->DropSlot(); });
  } catch (const Error& error) {
    log::Warning("the replication slot {} was not dropped: {}", selection_.options.slot, error.what());
  }

  const Dialect& dialect_;
  const Selection selection_;  // Of the first scan. Only what concerns the connection is used.
  const TaskLease lease_;
  bool drops_slot_ = false;
  std::atomic<bool> owns_slot_ = false;
  std::atomic<bool> is_stopped_ = false;
  std::thread thread_;
};

LogTap::LogTap(const Dialect& dialect, const Selection& selection, const ConnectorContext& context,
               const pb::LogPlace& confirmed)
    : share_(std::make_unique<Share>()),
      log_(Log::For(dialect, selection, context)),
      wake_limit_(context.buffer_timeout) {
  const std::lock_guard lock(log_->mutex);
  share_->confirmed = confirmed;
  log_->shares.push_back(share_.get());
}

// The others end with this one. Until then, they must not confirm what this one may need after a restart.
LogTap::~LogTap() {
  const std::lock_guard lock(log_->mutex);
  std::erase(log_->shares, share_.get());
  log_->held = log_->dialect().Earliest(log_->held.value_or(share_->confirmed), share_->confirmed);
}

void LogTap::Take(const pb::LogPlace& place, Millis max_wait, Buffer& messages) {
  Share& share = *share_;
  messages.Clear();
  std::unique_lock lock(log_->mutex);
  share.needed = place;
  if (!share.wants_messages && share.inbox.size() == 0) {
    share.wants_messages = true;
    log_->must_restart = true;
    log_->has_work.notify_one();
  }
  const auto is_urgent = [&] { return share.IsFull() || share.is_woken || log_->failure; };
  if (max_wait > 0ms) {
    share.has_news.wait_for(lock, max_wait, [&] { return share.inbox.size() > 0 || is_urgent(); });
    share.has_news.wait_for(lock, std::min(max_wait, wake_limit_.NextAllowed() - SteadyTime::Now()), is_urgent);
    share.is_woken = false;
  }
  if (share.inbox.size() == 0 && log_->failure) throw *log_->failure;
  const SteadyTime now = SteadyTime::Now();
  if (share.inbox.size() == 0 || (!share.IsFull() && now < wake_limit_.NextAllowed())) return;
  wake_limit_.Count(now);
  if (share.IsFull()) log_->has_work.notify_one();
  std::swap(messages, share.inbox);
}

void LogTap::Confirm(const pb::LogPlace& place) {
  const std::lock_guard lock(log_->mutex);
  share_->confirmed = place;
  // A new connection must not ask for what has been confirmed.
  if (!share_->wants_messages || !log_->dialect().HasReached(share_->needed, place)) share_->needed = place;
  log_->has_confirmation = true;
}

void LogTap::Wake() {
  const std::lock_guard lock(log_->mutex);
  share_->is_woken = true;
  share_->has_news.notify_one();
}

}  // namespace millrace::connectors::capture
