#include "taskmanager/exchange/inbox.h"

#include "core/data/batch_size.h"

namespace millrace {

size_t Inbox::AddChannel(std::function<void(size_t)> give_credit) {
  channels_.push_back({std::move(give_credit)});
  return channels_.size() - 1;
}

void Inbox::Add(size_t channel, Element element) {
  {
    const std::lock_guard lock(mutex_);
    std::deque<Element>& queue = channels_[channel].queue;
    // Watermarks take no credit, so they must not pile up.
    if (element.kind == Element::Kind::kWatermark && !queue.empty() && queue.back().kind == element.kind) {
      queue.pop_back();
    }
    const bool can_wait = element.kind != Element::Kind::kBarrier && element.kind != Element::Kind::kEnd;
    const int64_t queued_cost = channels_[channel].queued_cost += static_cast<int64_t>(element.cost);
    queue.push_back(std::move(element));
    // The task's thread changes the credit without the lock, but not while it gathers.
    if (is_gathering_ && can_wait && queued_cost < channels_[channel].credit / 2) return;
    is_gathering_ = false;
  }
  changed_.notify_one();
}

void Inbox::Add(Command command) {
  const std::lock_guard lock(mutex_);
  commands_.push_back(std::move(command));
  is_gathering_ = false;
  changed_.notify_one();
}

void Inbox::Close() {
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
  is_gathering_ = false;
  changed_.notify_one();
}

Inbox::Channel* Inbox::NextReady() {
  for (size_t looked_at = 0; looked_at < channels_.size(); ++looked_at) {
    turn_ = (turn_ + 1) % channels_.size();
    Channel& channel = channels_[turn_];
    if (channel.is_held || channel.queue.empty()) continue;
    if (channel.queue.front().kind != Element::Kind::kBarrier) return &channel;
    const CheckpointId id = channel.queue.front().checkpoint;
    const bool closes_output = channel.queue.front().closes_output;
    channel.queue.pop_front();
    channel.is_held = true;
    if (++held_ < channels_.size()) continue;
    held_ = 0;
    for (Channel& each : channels_) each.is_held = false;
    commands_.push_back({.kind = Command::Kind::kCheckpoint, .id = id, .closes_output = closes_output});
    break;
  }
  return nullptr;
}

std::optional<std::variant<Command, Delivery>> Inbox::Take(Millis max_wait) {
  rate_.StopWork(IntakeRate::Clock::now());
  std::unique_lock lock(mutex_);
  Channel* channel = nullptr;
  const auto has_news = [&] {
    if (commands_.empty()) channel = NextReady();
    return is_closed_ || channel != nullptr || !commands_.empty();
  };
  if (!has_news()) {
    if (max_wait <= 0ms || !changed_.wait_for(lock, Gather(lock, max_wait), has_news)) return std::nullopt;
    if (channel != nullptr) wakes_.Count(SteadyTime::Now());
  }
  if (is_closed_) throw TaskStopped();
  if (channel == nullptr) {
    Command command = std::move(commands_.front());
    commands_.pop_front();
    return command;
  }

  Delivery delivery{turn_, std::move(channel->queue.front())};
  channel->queue.pop_front();
  if (delivery.element.kind != Element::Kind::kBatch) return delivery;
  size_t rows = delivery.element.batch.rows;
  size_t cost = delivery.element.cost;
  std::vector<ChangeBatch> batches;
  batches.push_back(std::move(delivery.element.batch));
  for (; !channel->queue.empty() && rows < kBatchRows / 4; channel->queue.pop_front()) {
    Element& next = channel->queue.front();
    if (next.kind != Element::Kind::kBatch || rows + next.batch.rows > kBatchRows) break;
    if (cost + next.cost > kBatchBytes) break;
    rows += next.batch.rows;
    cost += next.cost;
    batches.push_back(std::move(next.batch));
  }
  channel->queued_cost -= static_cast<int64_t>(cost);
  lock.unlock();

  channel->owed_credit += static_cast<int64_t>(cost);
  SettleCredit(*channel);
  rate_.StartWork(cost, IntakeRate::Clock::now());
  delivery.element.batch = Concatenate(batches);
  return delivery;
}

Millis Inbox::Gather(std::unique_lock<std::mutex>& lock, Millis max_wait) {
  const Millis wait = std::min(wakes_.NextAllowed() - SteadyTime::Now(), max_wait);
  if (wait <= 0ms) return max_wait;
  is_gathering_ = true;
  changed_.wait_for(lock, wait, [this] { return !is_gathering_; });
  is_gathering_ = false;
  return max_wait - wait;
}

// Credit shrinks by not being given back.
void Inbox::SettleCredit(Channel& channel) {
  const int64_t wanted = rate_.Credit(channels_.size());
  if (channel.owed_credit < std::min(channel.credit, wanted) / 4) return;
  const int64_t outstanding = channel.credit - std::exchange(channel.owed_credit, 0);
  channel.credit = std::max(outstanding, wanted);
  if (wanted > outstanding) channel.give_credit(wanted - outstanding);
}

}  // namespace millrace
