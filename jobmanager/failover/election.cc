#include "jobmanager/failover/election.h"

#include <utility>

#include "core/ids.h"
#include "core/log.h"
#include "core/process/work_queue.h"
#include "core/settings/process_settings.h"

namespace millrace {
namespace {

// An identity is ADDRESS_RANDOM.
std::string AddressOf(const std::string& identity) { return identity.substr(0, identity.rfind('_')); }

}  // namespace

Election::Election(const Settings& settings, std::function<void(const Error&)> on_lost)
    : duration_(settings.Get(setting::kLeaseDuration)),
      renew_deadline_(settings.Get(setting::kLeaseRenewDeadline)),
      retry_period_(settings.Get(setting::kLeaseRetryPeriod)),
      on_lost_(std::move(on_lost)),
      api_(settings, renew_deadline_ / 2) {
  if (retry_period_ <= 0ms || retry_period_ >= renew_deadline_ || renew_deadline_ > duration_) {
    throw Error(Fault::kQuery,
                "of high-availability.kubernetes.leader-election, retry-period must be above 0 and below "
                "renew-deadline, and that at most lease-duration");
  }
}

Election::~Election() {
  if (!renewer_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    is_closing_ = true;
    closing_.notify_all();
  }
  renewer_.join();
  try {
    if (seen_.holder == identity_) api_.Write(seen_, "", duration_);
  } catch (const std::exception& error) {
    log::Warning("the Lease was not freed: {}", error.what());
  }
}

bool Election::Win(const std::string& address, const std::function<bool()>& gives_up) {
  identity_ = address + "_" + RandomId().substr(0, 8);
  for (std::string last_failure; !gives_up(); std::this_thread::sleep_for(retry_period_)) {
    try {
      if (TryToWin(address)) {
        log::Info("this job manager leads, with the Lease {}", api_.name());
        renewer_ = std::thread([this] { KeepRenewing(); });
        return true;
      }
      last_failure.clear();
    } catch (const Error& error) {
      if (error.fault() != Fault::kTransient) throw;
      if (std::exchange(last_failure, error.what()) != error.what()) log::Warning("{}; retrying", error.what());
    }
  }
  return false;
}

std::string Election::OtherLeader() {
  const std::lock_guard lock(mutex_);
  return other_leader_;
}

bool Election::TryToWin(const std::string& address) {
  const LeaseApi::Record lease = api_.Read();
  const SteadyTime now = SteadyTime::Now();
  if (std::exchange(seen_, lease).version != lease.version) seen_since_ = now;
  // A holder at this process's own address has died, or the port would not have been free.
  const std::string holder = AddressOf(lease.holder);
  const bool is_free = holder.empty() || holder == address || now - seen_since_ >= lease.duration;
  {
    const std::lock_guard lock(mutex_);
    if (!is_free && other_leader_ != holder) log::Info("standing by, while the job manager at {} leads", holder);
    other_leader_ = is_free ? "" : holder;
  }
  const std::optional<LeaseApi::Record> written = is_free ? api_.Write(lease, identity_, duration_) : std::nullopt;
  if (!written) return false;
  seen_ = *written;
  seen_since_ = now;
  return true;
}

void Election::KeepRenewing() try {
  NameThisThread("lease");
  std::string failure = "this process was held up";
  std::unique_lock lock(mutex_);
  while (!closing_.wait_for(lock, retry_period_, [&] { return is_closing_; })) {
    if (SteadyTime::Now() - seen_since_ > renew_deadline_) {
      throw Error(Fault::kTransient,
                  fmt::format("the Lease was not renewed within {} ms: {}", renew_deadline_.count(), failure));
    }
    lock.unlock();
    try {
      Renew();
    } catch (const Error& error) {
      if (error.fault() != Fault::kTransient) throw;
      failure = error.what();
    }
    lock.lock();
  }
} catch (...) {
  on_lost_(CurrentError());
}

void Election::Renew() {
  const SteadyTime began = SteadyTime::Now();
  if (std::optional<LeaseApi::Record> written = api_.Write(seen_, identity_, duration_)) {
    seen_ = *std::move(written);
    seen_since_ = began;
    return;
  }
  // The writer may also have been a person, or an earlier call whose answer was lost.
  seen_ = api_.Read();
  if (!seen_.holder.empty() && seen_.holder != identity_) {
    throw Error(Fault::kEnvironment,
                fmt::format("the job manager at {} has the Lease", Sample(AddressOf(seen_.holder))));
  }
}

}  // namespace millrace
