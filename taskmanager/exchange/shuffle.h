#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "taskmanager/exchange/credits.h"
#include "taskmanager/exchange/inbox.h"
#include "taskmanager/exchange/network.h"

namespace millrace {

// The sending ends of the channels from one subtask to the subtasks of one node. Used by the producer's thread.
class ChannelSender {
 public:
  virtual ~ChannelSender() = default;

  virtual size_t channel_count() const = 0;
  // Waits for credit.
  virtual void Send(size_t channel, const ChangeBatch& batch) = 0;
  // For anything but a batch. It needs no credit, so a barrier reaches every channel at once. The channels to one task
  // manager share a frame, since a frame costs far more than a channel does.
  virtual void SendToAll(const Element& element) = 0;
};

// The channels of one attempt that begin or end in this process. Inside the process a batch goes by pointer, and
// to another as its columns' buffers. One thread opens the channels before any is used.
class Shuffle {
 public:
  // `slot_addresses` has the task manager of each slot, and "" for this one. With no other, `network` may be null.
  Shuffle(AttemptId attempt, std::vector<std::string> slot_addresses, Network* network);
  ~Shuffle();

  bool IsLocal(uint32_t slot) const { return slot_addresses_[slot].empty(); }

  // Returns the channel's number in the inbox, which must outlive the shuffle.
  size_t OpenReceiver(ChannelId channel, std::vector<Type> types, Inbox& inbox);
  // The sender lives as long as the shuffle.
  ChannelSender& OpenSender(std::span<const ChannelId> channels);

  // Begins to take frames from other processes.
  void Start(std::function<void(const Error&)> on_broken);
  // Makes every Send fail, also one that is waiting. Safe from any thread.
  void Abort();

 private:
  struct Channel;
  class Sender;

  Channel& Open(ChannelId id);
  Network::Stream* StreamTo(uint32_t slot);
  void Receive(const pb::Frame& frame);
  void Receive(const pb::Frame& frame, uint64_t channel_id);

  AttemptId attempt_;
  std::vector<std::string> slot_addresses_;
  Network* network_;
  std::map<std::string, std::unique_ptr<Network::Stream>> streams_;
  std::map<uint64_t, std::unique_ptr<Channel>> channels_;
  std::vector<std::unique_ptr<ChannelSender>> senders_;
};

}  // namespace millrace
