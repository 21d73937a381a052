#include "jobmanager/gateway/session_table.h"

#include <fmt/format.h>

#include "core/settings/helper_settings.h"
#include "core/settings/process_settings.h"

namespace millrace {

SessionTable::SessionTable(JobManager& manager, Settings settings, bool allows_libraries,
                           std::unique_ptr<SharedCatalog> catalog)
    : settings_(std::move(settings)),
      catalog_(std::move(catalog)),
      queries_(settings_.Get(setting::kMaxQueries)),
      environment_{manager, allows_libraries, catalog_.get(), &queries_,
                   std::string(settings_.Get(setting::kJarFolder))},
      sweeper_([this] { Sweep(); }) {}

SessionTable::~SessionTable() {
  {
    const std::lock_guard lock(mutex_);
    is_closing_ = true;
    closing_.notify_all();
  }
  sweeper_.join();
}

std::string SessionTable::Open(const OptionMap& properties) {
  Settings settings = settings_;
  for (const auto& [key, value] : properties) settings.Set(key, value);
  const std::lock_guard lock(mutex_);
  if (static_cast<int64_t>(sessions_.size()) >= settings_.Get(setting::kMaxSessions)) {
    throw Error(Fault::kTransient, fmt::format("the job manager has {} sessions already", sessions_.size()),
                "close some, or raise sql-gateway.session.max-num");
  }
  const std::string handle = RandomUuid();
  sessions_[handle] = {std::make_shared<Session>(environment_, std::move(settings)), SteadyTime::Now()};
  return handle;
}

std::shared_ptr<Session> SessionTable::Find(const std::string& handle) {
  const std::lock_guard lock(mutex_);
  const auto slot = sessions_.find(handle);
  if (slot == sessions_.end()) return nullptr;
  slot->second.last_used = SteadyTime::Now();
  return slot->second.session;
}

// A session waits for its running statement, so it is destroyed without the lock.
void SessionTable::Close(const std::string& handle) {
  std::unique_lock lock(mutex_);
  const auto closed = sessions_.extract(handle);
  lock.unlock();
}

void SessionTable::Sweep() {
  NameThisThread("session sweeper");
  const Millis timeout = settings_.Get(setting::kSessionIdleTimeout);
  std::unique_lock lock(mutex_);
  while (!closing_.wait_for(lock, 1s, [&] { return is_closing_; })) {
    std::vector<std::string> idle;
    std::vector<std::shared_ptr<Session>> all;
    for (const auto& [handle, slot] : sessions_) {
      if (timeout > 0ms && SteadyTime::Now() - slot.last_used > timeout) idle.push_back(handle);
      all.push_back(slot.session);
    }
    lock.unlock();
    for (const auto& session : std::exchange(all, {})) session->Expire(settings_.Get(setting::kFetchTimeout));
    for (const std::string& handle : idle) Close(handle);
    lock.lock();
  }
}

}  // namespace millrace
