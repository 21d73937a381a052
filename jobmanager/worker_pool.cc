#include "jobmanager/worker_pool.h"

namespace millrace {

size_t WorkerPool::FreeSlots() const {
  size_t free = 0;
  for (const auto& [id, member] : members_) free += member.hello.slots() - member.used_slots;
  return free;
}

std::optional<std::vector<pb::Hello>> WorkerPool::Acquire(size_t slots) {
  if (FreeSlots() < slots) return std::nullopt;
  const auto load = [](const Member& member) { return static_cast<double>(member.used_slots) / member.hello.slots(); };
  std::vector<pb::Hello> granted;
  while (granted.size() < slots) {
    Member* least = &members_.begin()->second;
    for (auto& [id, member] : members_) {
      if (load(member) < load(*least)) least = &member;
    }
    ++least->used_slots;
    granted.push_back(least->hello);
  }
  return granted;
}

void WorkerPool::Release(const std::vector<pb::Hello>& slots) {
  for (const pb::Hello& slot : slots) {
    const auto member = members_.find(slot.worker_id());
    if (member != members_.end() && member->second.hello.membership() == slot.membership()) --member->second.used_slots;
  }
}

void WorkerPool::Send(const std::string& worker, const pb::ManagerMessage& message) const {
  if (const auto member = members_.find(worker); member != members_.end()) member->second.link.send(message);
}

}  // namespace millrace
