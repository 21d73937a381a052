#include "taskmanager/exchange/shuffle.h"

#include "proto/exchange.pb.h"

namespace millrace {
namespace {

// gRPC is at its fastest with messages of 64 to 256 KiB.
constexpr size_t kFrameBytes = 256 << 10;
// What a queued batch takes besides its values.
constexpr size_t kBatchOverhead = 512;
// A narrow row is no quicker to work through, so a queue must not hold many more of them.
constexpr size_t kLeastRowCost = 64;

}  // namespace

struct Shuffle::Channel final : ChannelSender {
  void Send(Element element) override {
    if (element.kind != Element::Kind::kBatch) {
      Deliver(std::move(element));
      return;
    }
    const size_t rows = element.batch.rows;
    const size_t bytes = element.batch.ByteSize();
    const size_t pieces = remote == nullptr ? 1 : std::min(rows, bytes / kFrameBytes + 1);
    for (size_t piece = 0; piece < pieces; ++piece) {
      const size_t cost = std::max(bytes, rows * kLeastRowCost) / pieces + kBatchOverhead;
      credits.Take(cost);
      Deliver({.batch = element.batch.Slice(rows * piece / pieces, rows * (piece + 1) / pieces), .cost = cost});
    }
  }

  void Deliver(Element element) {
    if (remote == nullptr) {
      inbox->Add(place_in_inbox, std::move(element));
      return;
    }
    pb::Frame frame;
    frame.set_channel(id);
    switch (element.kind) {
      case Element::Kind::kBatch:
        bytes.Clear();
        SerializeBatch(element.batch, bytes);
        frame.set_batch(bytes.data(), bytes.size());
        frame.set_cost(element.cost);
        break;
      case Element::Kind::kWatermark:
        frame.set_watermark(element.watermark.millis());
        break;
      case Element::Kind::kIdle:
        frame.set_idle(true);
        break;
      case Element::Kind::kBarrier:
        frame.set_barrier(element.checkpoint.number());
        frame.set_closes_output(element.closes_output);
        break;
      case Element::Kind::kEnd:
        frame.set_end(true);
        break;
    }
    remote->Send(frame);
  }

  void ReturnCredit(size_t amount) {
    if (remote == nullptr) {
      credits.Give(amount);
      return;
    }
    pb::Frame frame;
    frame.set_channel(id);
    frame.set_credit(amount);
    remote->Send(frame);
  }

  uint64_t id = 0;
  Network::Stream* remote = nullptr;  // To the other end, if that is in another process.
  Credits credits{kFirstCreditBytes};
  Buffer bytes;
  Inbox* inbox = nullptr;
  size_t place_in_inbox = 0;
  std::vector<Type> types;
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

ChannelSender& Shuffle::OpenSender(ChannelId id) { return Open(id); }

void Shuffle::Start(std::function<void(const Error&)> on_broken) {
  if (streams_.empty()) return;
  network_->Listen(attempt_, {[this](const pb::Frame& frame) { Receive(frame); }, std::move(on_broken)});
}

void Shuffle::Abort() {
  for (const auto& [id, channel] : channels_) channel->credits.Close();
  for (const auto& [address, stream] : streams_) stream->Abort();
}

void Shuffle::Receive(const pb::Frame& frame) {
  const auto found = channels_.find(frame.channel());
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
