#include "taskmanager/exchange/shuffle.h"

#include "core/check.h"
#include "proto/exchange.pb.h"

namespace millrace {
namespace {

// gRPC is at its fastest with messages of 64 to 256 KiB.
constexpr size_t kFrameBytes = 256 << 10;
// What a queued batch takes besides its values.
constexpr size_t kBatchOverhead = 512;
// A narrow row is no quicker to work through, so a queue must not hold many more of them.
constexpr size_t kLeastRowCost = 64;

void SetControlElement(const Element& element, pb::Frame& frame) {
  CHECK(element.kind != Element::Kind::kBatch, "a batch is sent without credit");
  if (element.kind == Element::Kind::kWatermark) frame.set_watermark(element.watermark.millis());
  if (element.kind == Element::Kind::kIdle) frame.set_idle(true);
  if (element.kind == Element::Kind::kBarrier) frame.set_barrier(element.checkpoint.number());
  if (element.kind == Element::Kind::kEnd) frame.set_end(true);
  frame.set_closes_output(element.closes_output);
}

}  // namespace

struct Shuffle::Channel {
  void ReturnCredit(size_t amount) {
    if (remote == nullptr) {
      credits.Give(amount);
      return;
    }
    pb::Frame frame;
    frame.add_channels(id);
    frame.set_credit(amount);
    remote->Send(frame);
  }

  uint64_t id = 0;
  Network::Stream* remote = nullptr;  // To the other end, if that is in another process.
  Credits credits{kFirstCreditBytes};
  Inbox* inbox = nullptr;
  size_t place_in_inbox = 0;
  std::vector<Type> types;
};

class Shuffle::Sender final : public ChannelSender {
 public:
  explicit Sender(std::vector<Channel*> channels) : channels_(std::move(channels)) {
    for (const Channel* channel : channels_) {
      if (channel->remote != nullptr) control_frames_[channel->remote].add_channels(channel->id);
    }
  }

  size_t channel_count() const override { return channels_.size(); }

  void Send(size_t place, const ChangeBatch& batch) override {
    Channel& channel = *channels_[place];
    const size_t rows = batch.rows;
    const size_t bytes = batch.ByteSize();
    const size_t pieces = channel.remote == nullptr ? 1 : std::min(rows, bytes / kFrameBytes + 1);
    for (size_t piece = 0; piece < pieces; ++piece) {
      const size_t cost = std::max(bytes, rows * kLeastRowCost) / pieces + kBatchOverhead;
      channel.credits.Take(cost);
      Deliver(channel, batch.Slice(rows * piece / pieces, rows * (piece + 1) / pieces), cost);
    }
  }

  void SendToAll(const Element& element) override {
    for (Channel* channel : channels_) {
      if (channel->remote == nullptr) channel->inbox->Add(channel->place_in_inbox, element);
    }
    for (auto& [stream, frame] : control_frames_) {
      SetControlElement(element, frame);
      stream->Send(frame);
    }
  }

 private:
  void Deliver(Channel& channel, ChangeBatch batch, size_t cost) {
    if (channel.remote == nullptr) {
      channel.inbox->Add(channel.place_in_inbox, {.batch = std::move(batch), .cost = cost});
      return;
    }
    serialized_.Clear();
    SerializeBatch(batch, serialized_);
    pb::Frame frame;
    frame.add_channels(channel.id);
    frame.set_batch(serialized_.data(), serialized_.size());
    frame.set_cost(cost);
    channel.remote->Send(frame);
  }

  const std::vector<Channel*> channels_;
  std::map<Network::Stream*, pb::Frame> control_frames_;  // Each names the channels of its stream.
  Buffer serialized_;
};

Shuffle::Shuffle(AttemptId attempt, std::vector<std::string> slot_addresses, Network* network)
    : attempt_(std::move(attempt)), slot_addresses_(std::move(slot_addresses)), network_(network) {}

Shuffle::~Shuffle() {
  if (!streams_.empty()) network_->Forget(attempt_);
}

Shuffle::Channel& Shuffle::Open(ChannelId id) {
  std::unique_ptr<Channel>& channel = channels_[id.Packed()];
  if (!channel) {
    channel = std::make_unique<Channel>();
    channel->id = id.Packed();
    channel->remote = StreamTo(IsLocal(id.producer_subtask) ? id.consumer_subtask : id.producer_subtask);
  }
  return *channel;
}

Network::Stream* Shuffle::StreamTo(uint32_t slot) {
  if (IsLocal(slot)) return nullptr;
  std::unique_ptr<Network::Stream>& stream = streams_[slot_addresses_[slot]];
  if (!stream) stream = network_->Connect(slot_addresses_[slot], attempt_);
  return stream.get();
}

size_t Shuffle::OpenReceiver(ChannelId id, std::vector<Type> types, Inbox& inbox) {
  Channel& channel = Open(id);
  channel.types = std::move(types);
  channel.inbox = &inbox;
  channel.place_in_inbox = inbox.AddChannel([&channel](size_t bytes) { channel.ReturnCredit(bytes); });
  return channel.place_in_inbox;
}

ChannelSender& Shuffle::OpenSender(std::span<const ChannelId> ids) {
  std::vector<Channel*> channels;
  for (const ChannelId id : ids) channels.push_back(&Open(id));
  return *senders_.emplace_back(std::make_unique<Sender>(std::move(channels)));
}

void Shuffle::Start(std::function<void(const Error&)> on_broken) {
  if (streams_.empty()) return;
  network_->Listen(attempt_, {[this](const pb::Frame& frame) { Receive(frame); }, std::move(on_broken)});
}

void Shuffle::Abort() {
  for (const auto& [id, channel] : channels_) channel->credits.Close();
  for (const auto& [address, stream] : streams_) stream->Abort();
}

void Shuffle::Receive(const pb::Frame& frame) {
  for (const uint64_t channel_id : frame.channels()) Receive(frame, channel_id);
}

void Shuffle::Receive(const pb::Frame& frame, uint64_t channel_id) {
  const auto found = channels_.find(channel_id);
  if (found == channels_.end() || frame.has_credit() == (found->second->inbox != nullptr)) {
    throw Error(Fault::kTransient, "another task manager sent a frame for a channel that does not end here");
  }
  Channel& channel = *found->second;
  if (frame.has_credit()) {
    channel.credits.Give(frame.credit());
    return;
  }
  Element element;
  if (frame.has_batch()) {
    element = {.batch = DeserializeBatch(frame.batch(), channel.types), .cost = frame.cost()};
  } else if (frame.has_watermark()) {
    element = {.kind = Element::Kind::kWatermark, .watermark = Watermark(frame.watermark())};
  } else if (frame.has_barrier()) {
    element = {.kind = Element::Kind::kBarrier, .checkpoint = CheckpointId(frame.barrier())};
    element.closes_output = frame.closes_output();
  } else {
    element.kind = frame.has_end() ? Element::Kind::kEnd : Element::Kind::kIdle;
  }
  channel.inbox->Add(channel.place_in_inbox, std::move(element));
}

}  // namespace millrace
