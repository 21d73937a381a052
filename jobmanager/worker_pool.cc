#include "jobmanager/worker_pool.h"

namespace millrace {

size_t WorkerPool::FreeSlots() const {
  size_t free = 0;
  for (const auto& [id, member] : members_) free += member.FreeSlots();
  return free;
}

std::optional<std::vector<pb::Hello>> WorkerPool::Acquire(size_t slots, const std::vector<std::string>& disks) {
  if (FreeSlots() < slots) return std::nullopt;
  std::vector<pb::Hello> granted;
  const auto rank = [&](const auto& entry) {
    const Member& member = entry.second;
    const std::string& disk = member.hello.disk_id();
    const auto unclaimed = std::ranges::count(disks, disk) - std::ranges::count(granted, disk, &pb::Hello::disk_id);
    return std::tuple(member.FreeSlots() == 0, static_cast<double>(member.used_slots) / member.hello.slots(),
                      unclaimed <= 0);
  };
  while (granted.size() < slots) {
    Member& least = std::ranges::min_element(members_, {}, rank)->second;
    ++least.used_slots;
    granted.push_back(least.hello);
  }
  const auto is_home = [&](size_t slot) { return slot < disks.size() && granted[slot].disk_id() == disks[slot]; };
  for (size_t slot = 0; slot < std::min(slots, disks.size()); ++slot) {
    for (size_t other = 0; other < slots && !is_home(slot); ++other) {
      if (!is_home(other) && granted[other].disk_id() == disks[slot]) std::swap(granted[slot], granted[other]);
    }
  }
  return granted;
}

std::set<std::string> WorkersOf(const std::vector<pb::Hello>& slots) {
  std::set<std::string> workers;
  for (const pb::Hello& slot : slots) workers.insert(slot.worker_id());
  return workers;
}

void WorkerPool::Release(const std::vector<pb::Hello>& slots) {
  for (const pb::Hello& slot : slots) {
    const auto member = members_.find(slot.worker_id());
    if (member != members_.end() && member->second.hello.membership() == slot.membership()) --member->second.used_slots;
  }
}

void WorkerPool::Send(const std::string& worker, pb::ManagerMessage message) const {
  if (const auto member = members_.find(worker); member != members_.end()) member->second.link.send(std::move(message));
}

}  // namespace millrace
