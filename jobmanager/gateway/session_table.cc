#include "jobmanager/gateway/session_table.h"

#include <fmt/core.h>

namespace millrace {

SessionTable::SessionTable(JobManager& manager, Settings settings, bool allows_libraries)
    : manager_(manager),
      settings_(std::move(settings)),
      allows_libraries_(allows_libraries),
      sweeper_([this] { CloseIdleSessions(); }) {}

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
  if (static_cast<int64_t>(sessions_.size()) >= settings_.Int("sql-gateway.session.max-num")) {
    throw Error(Fault::kEnvironment, fmt::format("the job manager has {} sessions already", sessions_.size()),
                "close some, or raise sql-gateway.session.max-num");
  }
  const std::string handle = RandomUuid();
  sessions_[handle] = {std::make_shared<Session>(manager_, std::move(settings), allows_libraries_), SteadyMillis()};
  return handle;
}

std::shared_ptr<Session> SessionTable::Find(const std::string& handle) {
  const std::lock_guard lock(mutex_);
  const auto slot = sessions_.find(handle);
  if (slot == sessions_.end()) return nullptr;
  slot->second.last_used = SteadyMillis();
  return slot->second.session;
}

// A session waits for its running statement, so it is destroyed without the lock.
void SessionTable::Close(const std::string& handle) {
  std::unique_lock lock(mutex_);
  const auto closed = sessions_.extract(handle);
  lock.unlock();
}

void SessionTable::CloseIdleSessions() {
  const Millis timeout = settings_.Millis("sql-gateway.session.idle-timeout");
  std::unique_lock lock(mutex_);
  while (!closing_.wait_for(lock, std::chrono::seconds(1), [&] { return is_closing_; })) {
    std::vector<std::string> idle;
    for (const auto& [handle, slot] : sessions_) {
      if (timeout > 0 && SteadyMillis() - slot.last_used > timeout) idle.push_back(handle);
    }
    lock.unlock();
    for (const std::string& handle : idle) Close(handle);
    lock.lock();
  }
}

}  // namespace millrace
