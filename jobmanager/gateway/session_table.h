#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "jobmanager/gateway/session.h"

namespace millrace {

// The sessions of a cluster's clients. One that goes unused is closed, so that a client which has vanished leaves no
// query running. Safe from any thread.
class SessionTable {
 public:
  // Each session starts from these settings.
  SessionTable(JobManager& manager, Settings settings, bool allows_libraries = false);
  ~SessionTable();

  std::string Open(const OptionMap& properties);
  // Counts as use. Null if there is no such session.
  std::shared_ptr<Session> Find(const std::string& handle);
  void Close(const std::string& handle);

 private:
  struct Slot {
    std::shared_ptr<Session> session;
    Millis last_used = 0;
  };

  void CloseIdleSessions();

  JobManager& manager_;
  const Settings settings_;
  const bool allows_libraries_;
  std::mutex mutex_;
  std::condition_variable closing_;
  bool is_closing_ = false;
  std::map<std::string, Slot> sessions_;
  std::thread sweeper_;
};

}  // namespace millrace
