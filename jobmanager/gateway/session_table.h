#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "jobmanager/gateway/session.h"
#include "jobmanager/gateway/shared_catalog.h"

namespace millrace {

// The sessions of a cluster's clients. One that goes unused is closed, and a query that goes unread is cancelled, so
// that a client which has vanished leaves nothing running. Safe from any thread.
class SessionTable {
 public:
  // Each session starts from these settings. With a catalog, they share their permanent tables.
  SessionTable(JobManager& manager, Settings settings, bool allows_libraries, std::unique_ptr<SharedCatalog> catalog);
  ~SessionTable();

  // Throws kTransient if there are too many.
  std::string Open(const OptionMap& properties);
  // Counts as use. Null if there is no such session.
  std::shared_ptr<Session> Find(const std::string& handle);
  void Close(const std::string& handle);

 private:
  struct Slot {
    std::shared_ptr<Session> session;
    SteadyTime last_used;
  };

  void Sweep();

  const Settings settings_;
  const std::unique_ptr<SharedCatalog> catalog_;
  QueryLimit queries_;
  const SessionEnvironment environment_;
  std::mutex mutex_;
  std::condition_variable closing_;
  bool is_closing_ = false;
  std::map<std::string, Slot> sessions_;
  std::thread sweeper_;
};

}  // namespace millrace
