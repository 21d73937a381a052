#include "taskmanager/task/task.h"

#include "core/settings/job_settings.h"
#include "proto/convert.h"
#include "proto/operators/basic.pb.h"
#include "taskmanager/task/operator_node.h"
#include "taskmanager/task/source_node.h"

namespace millrace {
namespace {

constexpr Millis kLongestWait = 1s;
constexpr Millis kBetweenLooksAtPublication = 50ms;
// A sink that no row reaches sends what is due only when it is told of a pause, so a busy task tells it too.
constexpr Millis kLongestWithoutPause = 100ms;

// The subtasks at the other end of an exchange.
std::vector<uint16_t> Peers(const pb::Input& input, uint32_t own_subtask, uint32_t their_count) {
  if (input.exchange() == pb::Input::FORWARD) return {static_cast<uint16_t>(own_subtask)};
  std::vector<uint16_t> peers(their_count);
  for (uint32_t peer = 0; peer < their_count; ++peer) peers[peer] = peer;
  return peers;
}

Partitioner::Mode ModeOf(const pb::Input& input) {
  if (input.exchange() == pb::Input::HASH) return Partitioner::Mode::kHash;
  return input.exchange() == pb::Input::REBALANCE ? Partitioner::Mode::kInTurn : Partitioner::Mode::kBroadcast;
}

// A truncate concerns every key.
std::optional<uint32_t> BroadcastMarkOf(const pb::Node& consumer) {
  pb::NormalizeSpec spec;
  if (!consumer.spec().UnpackTo(&spec) || !spec.events().has_truncate_mark()) return std::nullopt;
  return spec.events().truncate_mark();
}

}  // namespace

Task::Task(const AttemptContext& attempt, uint32_t stage, uint32_t subtask, Shuffle& shuffle)
    : attempt_(attempt),
      stage_(stage),
      subtask_(subtask),
      progress_(attempt.settings.Get(setting::kCheckpointTimeout), [this] { ReportBusy(); }),
      helpers_(attempt.helpers, {subtask, attempt.graph().stages(static_cast<int>(stage)).parallelism()},
               [this] { progress_.NotePiece(); }),
      inbox_(attempt.connector.buffer_timeout) {
  for (int index = 0; index < attempt.graph().nodes_size(); ++index) {
    const pb::Node& node = attempt.graph().nodes(index);
    if (node.stage() != stage) continue;
    if (node.inputs().empty()) {
      auto source = std::make_unique<SourceNode>(attempt, index, subtask, progress_);
      source_ = source.get();
      nodes_[index] = std::move(source);
    } else {
      auto running = std::make_unique<OperatorNode>(attempt, index, subtask, progress_);
      ConnectInputs(index, *running, shuffle);
      nodes_[index] = std::move(running);
    }
  }
  ConnectExchanges(shuffle);
}

Task::~Task() = default;

void Task::ConnectInputs(uint32_t index, OperatorNode& node, Shuffle& shuffle) {
  const auto& inputs = attempt_.graph().nodes(static_cast<int>(index)).inputs();
  for (uint16_t i = 0; i < inputs.size(); ++i) {
    const pb::Input& input = inputs[i];
    if (input.exchange() == pb::Input::LOCAL) {
      nodes_.at(input.node())->output().AddReader(node, node.AddChannels(input, 1));
      continue;
    }
    const pb::Node& producer = attempt_.graph().nodes(static_cast<int>(input.node()));
    const std::vector<Type> types = TypesOf(FromProto(producer.output()));
    const std::vector<uint16_t> peers = Peers(input, subtask_, attempt_.ParallelismOf(producer));
    size_t channel = node.AddChannels(input, peers.size());
    for (const uint16_t peer : peers) {
      shuffle.OpenReceiver({static_cast<uint16_t>(index), i, peer, static_cast<uint16_t>(subtask_)}, types, inbox_);
      channel_ends_.push_back({&node, channel++});
    }
  }
}

void Task::ConnectExchanges(Shuffle& shuffle) {
  for (uint16_t index = 0; index < attempt_.graph().nodes_size(); ++index) {
    const pb::Node& consumer = attempt_.graph().nodes(index);
    for (uint16_t i = 0; i < consumer.inputs_size(); ++i) {
      const pb::Input& input = consumer.inputs(i);
      if (input.exchange() == pb::Input::LOCAL || !nodes_.contains(input.node())) continue;
      std::vector<ChannelId> channels;
      for (const uint16_t peer : Peers(input, subtask_, attempt_.ParallelismOf(consumer))) {
        channels.push_back({index, i, static_cast<uint16_t>(subtask_), peer});
      }
      nodes_[input.node()]->output().AddExchange({ModeOf(input), shuffle.OpenSender(channels), FromProto(input.keys()),
                                                  attempt_.key_groups, BroadcastMarkOf(consumer)});
    }
  }
}

void Task::Start() {
  thread_ = std::thread([this] { Run(); });
}

void Task::Stop() {
  progress_.Stop();
  inbox_.Close();
  if (source_ != nullptr) source_->Wake();
}

void Task::Join() {
  if (thread_.joinable()) thread_.join();
}

void Task::Trigger(const pb::ManagerMessage::Checkpoint& trigger) {
  if (source_ == nullptr) return;
  Post({.kind = trigger.pauses() ? Command::Kind::kCheckpointAndPause : Command::Kind::kCheckpoint,
        .id = CheckpointId(trigger.id()),
        .closes_output = trigger.closes_output()});
}

void Task::Deliver(const pb::ManagerMessage::ToReader& message) {
  if (message.stage() != stage_ || message.subtask() != subtask_) return;
  if (message.has_slowest_watermark()) {
    inbox_.Add(Command{.kind = Command::Kind::kAligned, .slowest = Watermark(message.slowest_watermark())});
    return;
  }
  Post({.kind = Command::Kind::kToReader, .message = message.content()});
}

void Task::Deliver(const pb::Cue& cue) {
  if (FindNode(cue.node_id()) != nullptr) Post({.kind = Command::Kind::kCue, .message = cue.SerializeAsString()});
}

RunningNode* Task::FindNode(const std::string& id) const {
  for (const auto& [index, node] : nodes_) {
    if (attempt_.graph().nodes(static_cast<int>(index)).id() == id) return node.get();
  }
  return nullptr;
}

void Task::Drain() {
  if (source_ != nullptr) Post({Command::Kind::kDrain});
}

void Task::Complete(const pb::ManagerMessage::Checkpoint& completion) {
  Post({.kind = Command::Kind::kCheckpointComplete,
        .id = CheckpointId(completion.id()),
        .is_final = completion.is_final(),
        .withholds_output = completion.withholds_output()});
}

void Task::OutputPublished(CheckpointId id) { Post({Command::Kind::kOutputPublished, id}); }

// A source task waits in its reader, and not in its inbox.
void Task::Post(Command command) {
  inbox_.Add(std::move(command));
  if (source_ != nullptr) source_->Wake();
}

void Task::AddMetrics(pb::WorkerMessage& message) const {
  const int first = message.metrics_size();
  for (const auto& [index, node] : nodes_) *message.add_metrics() = node->Metrics();
  for (const functions::FunctionMetric& metric : helpers_.Metrics()) {
    pb::NodeMetrics::OfFunction& added = *message.mutable_metrics(first)->add_of_functions();
    added.set_function(metric.function);
    added.set_name(metric.name);
    added.set_value(metric.value);
  }
}

void Task::ForEachNode(const std::function<void(RunningNode&)>& step) {
  for (const auto& [index, node] : nodes_) {
    const Working working = node->Work();
    step(*node);
  }
}

void Task::Run() {
  NameThisThread(source_ != nullptr ? "source task" : "task");
  const functions::TaskHelpers::Scope helpers(helpers_);
  try {
    for (const auto& [index, node] : nodes_) node->Open();
    pb::WorkerMessage started = NewEvent();
    started.mutable_task()->set_started(true);
    attempt_.report(std::move(started));
    Loop();
  } catch (const TaskStopped&) {
  } catch (...) {
    attempt_.fail(CurrentError());
  }
  for (const auto& [index, node] : nodes_) node->Close();
}

void Task::Loop() {
  SteadyTime last_pause = SteadyTime::Now();
  for (bool has_ended = false, is_busy = true;;) {
    progress_.BeginStep();
    const WallTime now = WallTime::Now();
    WallTime wake_up = now + kLongestWait;
    ForEachNode([&](RunningNode& node) { wake_up = std::min(wake_up, node.Tick(now)); });
    if (published_ < completed_) ReportPublication();
    if (published_ < completed_) wake_up = std::min(wake_up, now + kBetweenLooksAtPublication);
    if (!is_busy || SteadyTime::Now() - last_pause >= kLongestWithoutPause) {
      ForEachNode(&RunningNode::Idle);
      last_pause = SteadyTime::Now();
    }
    is_busy = Work(is_busy ? 0ms : std::max(wake_up - now, 0ms));
    if (has_ended) continue;
    has_ended = std::all_of(nodes_.begin(), nodes_.end(), [](const auto& node) { return node.second->has_ended(); });
    if (has_ended) {
      pb::WorkerMessage ended = NewEvent();
      ended.mutable_task()->set_input_ended(true);
      attempt_.report(std::move(ended));
    }
  }
}

// Returns whether there was anything to do.
bool Task::Work(Millis max_wait) {
  const bool is_reading =
      source_ != nullptr && !source_->has_ended() && !source_->IsAhead() && !source_->AwaitsCue() && !is_paused_;
  const auto news = inbox_.Take(is_reading ? 0ms : max_wait);
  if (!news) return is_reading && source_->Read(max_wait);
  progress_.BeginStep();
  if (const auto* delivery = std::get_if<Delivery>(&*news)) {
    const ChannelEnd& end = channel_ends_[delivery->channel];
    end.node->Accept(end.input, delivery->element);
  } else {
    HandleCommand(std::get<Command>(*news));
  }
  return true;
}

void Task::HandleCommand(const Command& command) {
  switch (command.kind) {
    case Command::Kind::kCheckpointAndPause:
    case Command::Kind::kCheckpoint:
      if (source_ != nullptr && !is_paused_) source_->CatchUp(command.id);
      is_paused_ |= command.kind == Command::Kind::kCheckpointAndPause;
      Checkpoint(command.id, command.closes_output);
      break;
    case Command::Kind::kCheckpointComplete:
      OnCheckpointComplete(command);
      break;
    case Command::Kind::kOutputPublished:
      OnOutputPublished(command.id);
      break;
    case Command::Kind::kDrain:
      source_->Drain();
      break;
    case Command::Kind::kToReader:
      source_->Receive(command.message);
      break;
    case Command::Kind::kCue:
      if (pb::Cue cue; cue.ParseFromString(command.message)) FindNode(cue.node_id())->TakeCue(cue);
      break;
    case Command::Kind::kAligned:
      source_->Release(command.slowest);
      break;
  }
}

void Task::OnCheckpointComplete(const Command& completion) {
  ForEachNode([&](RunningNode& node) { node.CheckpointComplete(completion.id); });
  completed_ = completion.id;
  is_concluded_ = completion.is_final;
  if (completion.withholds_output) withheld_ = completion.id;
  // In other jobs the output was delivered before the checkpoint, so there is no other task to wait for.
  if (!attempt_.graph().publishes_at_checkpoints()) {
    published_ = completed_;
    OnOutputPublished(completed_);
  }
}

// The job manager answers with OutputPublished once all tasks have come as far.
void Task::ReportPublication() {
  CheckpointId published = completed_;
  for (const auto& [index, node] : nodes_) published = std::min(published, node->PublishedThrough(completed_));
  if (published <= published_) return;
  published_ = published;
  pb::WorkerMessage message = NewEvent();
  message.mutable_task()->set_published(published.number());
  attempt_.report(std::move(message));
}

// A source tells its consumer group only now, or a job that starts from the group's offsets could miss output.
void Task::OnOutputPublished(CheckpointId id) {
  if (source_ != nullptr && id > withheld_) source_->OutputPublished(id);
  if (!is_concluded_ || id < completed_) return;
  pb::WorkerMessage published = NewEvent();
  published.mutable_task()->set_published_final(true);
  AddMetrics(published);
  attempt_.report(std::move(published));
}

void Task::Checkpoint(CheckpointId id, bool closes_output) {
  ForEachNode(&RunningNode::Flush);
  taken_ = id;
  // The barrier goes first, so that the stages write their state at the same time.
  for (const auto& [index, node] : nodes_) node->output().SendBarrier(id, closes_output);
  if (closes_output) ForEachNode(&RunningNode::CloseOutput);
  // A node's files are on their way while a sink after it waits for its own writes.
  const auto acknowledgement = SnapshotUploader::Expect(NewEvent(), id, nodes_.size());
  ForEachNode([&](RunningNode& node) { attempt_.uploader.Add(acknowledgement, node.Snapshot(id)); });
}

void Task::ReportBusy() const {
  pb::WorkerMessage busy = NewEvent();
  busy.mutable_task()->set_busy_after_checkpoint(taken_.number());
  attempt_.report(std::move(busy));
}

pb::WorkerMessage Task::NewEvent() const {
  pb::WorkerMessage message;
  message.mutable_task()->set_stage(stage_);
  message.mutable_task()->set_subtask(subtask_);
  return message;
}

}  // namespace millrace
