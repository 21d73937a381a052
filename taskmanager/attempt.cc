#include "taskmanager/attempt.h"

#include <fmt/format.h>

#include "core/log.h"
#include "core/settings/query_settings.h"
#include "functions/user/library.h"
#include "proto/convert.h"
#include "proto/failure.h"
#include "proto/operators/table_io.pb.h"

namespace millrace {
namespace {

constexpr int64_t kResultCreditBytes = 2 << 20;

std::vector<std::string> SlotAddresses(const pb::Deployment& deployment, const std::string& own_id) {
  std::vector<std::string> addresses;
  for (const pb::Hello& slot : deployment.slots()) {
    addresses.push_back(slot.worker_id() == own_id ? "" : slot.exchange_address());
  }
  return addresses;
}

size_t CountLocalReaders(const AttemptContext& context, const Shuffle& shuffle) {
  size_t count = 0;
  for (const pb::Node& node : context.graph().nodes()) {
    if (!node.spec().Is<pb::SourceSpec>() && !node.spec().Is<pb::SinkSpec>()) continue;
    for (uint32_t slot = 0; slot < context.ParallelismOf(node); ++slot) count += shuffle.IsLocal(slot);
  }
  return count;
}

}  // namespace

pb::WorkerMessage MessageAbout(const AttemptId& id) {
  pb::WorkerMessage message;
  message.set_job_id(id.job_id);
  message.set_attempt(id.attempt);
  return message;
}

Attempt::Attempt(AttemptId id, const pb::Deployment& deployment, const WorkerOptions& worker, MemoryBudget& budget,
                 std::function<void(pb::WorkerMessage)> send)
    : id_(std::move(id)),
      send_(std::move(send)),
      result_credits_(kResultCreditBytes),
      files_(*worker.files, deployment.checkpoint_directory()),
      context_{.worker = worker,
               .budget = budget,
               .deployment = deployment,
               .settings = FromProto(deployment.graph().settings()),
               .key_groups = KeyGroups(deployment.restore().key_groups()),
               .connector = {.job_id = id_.job_id, .attempt = id_.attempt, .files = &files_},
               .state_directory = fmt::format("{}/millrace-attempt-{}", worker.state_directory, RandomId()),
               .checkpoint_files = {files_, deployment.checkpoint_directory(), id_.attempt,
                                    worker.copies_directory.empty() ? "" : worker.copies_directory + "/" + id_.job_id},
               .report = [this](pb::WorkerMessage message) { Report(std::move(message)); },
               .fail = [this](const Error& error) { Fail(error); },
               .send_results = [this](const ChangeBatch& batch, CheckpointId after) { SendResults(batch, after); }} {
  for (const std::string& library : context_.graph().libraries()) functions::SharedLibrary::Load(library);
  shuffle_.emplace(id_, SlotAddresses(deployment, worker.id), worker.network);
  context_.connector.zone = TimeZone::Named(context_.settings.Get(setting::kLocalTimeZone));
  context_.connector.memory_bytes = budget.ConnectorBytes(CountLocalReaders(context_, *shuffle_));
  context_.connector.is_restartable = context_.StoresCheckpoints();
  context_.connector.directory =
      (context_.StoresCheckpoints() ? deployment.checkpoint_directory() : context_.state_directory) + "/output";
  context_.connector.lease = TaskLease([this] { return !is_silent_ && context_.worker.lease.IsHeld(); });
  context_.in_background = [this](std::function<void()> work) {
    uploads_->Post([this, work = std::move(work)] {
      try {
        if (!is_silent_) work();
      } catch (...) {
        Fail(CurrentError().Within("a checkpoint failed"));
      }
    });
  };
  for (int stage = 0; stage < context_.graph().stages_size(); ++stage) {
    for (uint32_t slot = 0; slot < context_.graph().stages(stage).parallelism(); ++slot) {
      if (shuffle_->IsLocal(slot)) tasks_.push_back(std::make_unique<Task>(context_, stage, slot, *shuffle_));
    }
  }
  if (context_.StoresCheckpoints()) MarkWorkingFolder();
  uploads_.emplace("uploads");
}

void Attempt::MarkWorkingFolder() try {
  working_folder_.emplace(LocalFileSystem(), context_.state_directory);
  working_folder_->Mark();
} catch (const Error& error) {
  // The disk may come back, and the next attempt may run elsewhere.
  throw Error(Fault::kTransient, error.what(), error.details().hint);
}

Attempt::~Attempt() {
  Stop();
  for (const auto& task : tasks_) task->Join();
  uploads_.reset();
  shuffle_.reset();
  try {
    LocalFileSystem().Remove(context_.state_directory);
  } catch (const Error& error) {
    log::Warning("{}", error.what());
  }
}

void Attempt::Start() {
  shuffle_->Start(context_.fail);
  for (const auto& task : tasks_) task->Start();
}

void Attempt::Stop() {
  is_silent_ = true;
  result_credits_.Close();
  shuffle_->Abort();
  for (const auto& task : tasks_) task->Stop();
}

void Attempt::Handle(const pb::ManagerMessage& message) {
  if (message.has_result_credit()) result_credits_.Give(message.result_credit());
  for (const auto& task : tasks_) {
    if (message.has_trigger()) task->Trigger(message.trigger());
    if (message.has_to_reader()) task->Deliver(message.to_reader());
    if (message.has_drain()) task->Drain();
    if (message.has_published()) task->OutputPublished(CheckpointId(message.published()));
    if (message.has_complete()) task->Complete(message.complete());
  }
  if (message.has_complete())
    context_.in_background([this, id = CheckpointId(message.complete().id())] { RemoveOldCopies(id); });
}

// The next checkpoint's uploads can come before the news that this one is complete.
void Attempt::RemoveOldCopies(CheckpointId complete) {
  uploaded_.erase(uploaded_.begin(), uploaded_.lower_bound(complete));
  std::set<std::string> needed;
  for (const auto& [id, uploads] : uploaded_) needed.insert(uploads.begin(), uploads.end());
  context_.checkpoint_files.RemoveCopiesBut(needed);
}

void Attempt::AddMetrics(pb::WorkerMessage& message) const {
  for (const auto& task : tasks_) task->AddMetrics(message);
}

void Attempt::Report(pb::WorkerMessage message) {
  message.MergeFrom(MessageAbout(id_));
  // A snapshot that was listed while its folder was away lacks files.
  if (message.task().has_acknowledged() && working_folder_) working_folder_->RequirePresent();
  const auto& acknowledged = message.task().acknowledged();
  for (const pb::NodeSnapshot& node : acknowledged.nodes()) {
    for (const pb::StoredFile& file : node.keyed().files())
      uploaded_[CheckpointId(acknowledged.checkpoint_id())].insert(file.upload());
  }
  if (!is_silent_) send_(std::move(message));
}

// Later failures are consequences of the first.
void Attempt::Fail(const Error& error) {
  pb::WorkerMessage message = MessageAbout(id_);
  *message.mutable_failed() = ToProto(error);
  if (error.fault() == Fault::kEnvironment && working_folder_ && !working_folder_->IsPresent()) {
    *message.mutable_failed() = ToProto(working_folder_->Absence());
  }
  if (!is_silent_.exchange(true)) send_(std::move(message));
}

void Attempt::SendResults(const ChangeBatch& batch, CheckpointId after) {
  Buffer bytes;
  SerializeBatch(batch, bytes);
  result_credits_.Take(bytes.size());
  pb::WorkerMessage message;
  message.mutable_results()->set_batch(bytes.data(), bytes.size());
  message.mutable_results()->set_after_checkpoint(after.number());
  Report(std::move(message));
}

}  // namespace millrace
