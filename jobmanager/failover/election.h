#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <string>
#include <thread>

#include "core/error.h"
#include "jobmanager/failover/lease_api.h"

namespace millrace {

// A job manager's part in choosing one leader, through a Kubernetes Lease. A Lease is free once it has been seen
// unchanged for its duration, so no two clocks are compared. That two never commit is up to storage, not to this.
class Election {
 public:
  // `on_lost` is called from another thread, once a Lease that was won cannot be kept.
  Election(const Settings& settings, std::function<void(const Error&)> on_lost);
  // Frees the Lease, so that a standby need not wait for it.
  ~Election();

  // Returns true once this process leads, or false once it `gives_up`. Requires that the process holds the port at
  // `address`, where the standbys will reach it.
  bool Win(const std::string& address, const std::function<bool()>& gives_up);
  // The address of another process that was last seen to lead, or "". Safe from any thread.
  std::string OtherLeader();

 private:
  bool TryToWin(const std::string& address);
  void KeepRenewing();
  void Renew();

  const Millis duration_;
  const Millis renew_deadline_;
  const Millis retry_period_;
  const std::function<void(const Error&)> on_lost_;
  LeaseApi api_;
  std::string identity_;
  LeaseApi::Record seen_;
  SteadyTime seen_since_;  // For the leader, when it began to write that.

  std::mutex mutex_;
  std::condition_variable closing_;
  bool is_closing_ = false;
  std::string other_leader_;
  std::thread renewer_;
};

}  // namespace millrace
