#include "taskmanager/attempt.h"

#include <fmt/format.h>

#include "core/log.h"
#include "core/settings/job_settings.h"
#include "core/settings/query_settings.h"
#include "functions/user/library.h"
#include "proto/convert.h"
#include "proto/failure.h"
#include "proto/operators/table_io.pb.h"
#include "taskmanager/attempt_helpers.h"

namespace millrace {
namespace {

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

size_t TransferBytes(const MemoryBudget& budget) {
  return std::clamp<size_t>(budget.total_bytes() / 32, 4 << 20, 128 << 20);
}

pb::WorkerMessage MessageAbout(const AttemptId& id) {
  pb::WorkerMessage message;
  message.set_job_id(id.job_id);
  message.set_attempt(id.attempt);
  return message;
}

pb::WorkerMessage FailureMessage(const AttemptId& id, const Error& error) {
  pb::WorkerMessage message = MessageAbout(id);
  *message.mutable_failed() = ToProto(error);
  return message;
}

Attempt::Attempt(AttemptId id, const pb::Deployment& deployment, const WorkerOptions& worker, MemoryBudget& budget,
                 std::function<void(pb::WorkerMessage)> send)
    : id_(std::move(id)),
      send_(std::move(send)),
      results_([this](pb::WorkerMessage message) { Report(std::move(message)); }),
      files_(*worker.files, deployment.checkpoint_directory()),
      uploader_([this](pb::WorkerMessage message) { Report(std::move(message)); },
                [this](const Error& error) { Fail(error); }),
      helpers_([this](functions::Language language) {
        return PrepareHelperOf(context_, language, [this] { return !is_silent_; });
      }),
      context_{
          .worker = worker,
          .budget = budget,
          .deployment = deployment,
          .settings = FromProto(deployment.graph().settings()),
          .key_groups = KeyGroups(deployment.restore().key_groups()),
          .connector = {.job_id = id_.job_id, .attempt = id_.attempt, .files = &files_},
          .state_directory = fmt::format("{}/millrace-attempt-{}", worker.state_directory, RandomId()),
          .checkpoint_files = {files_, deployment.checkpoint_directory(), id_.attempt,
                               worker.copies_directory.empty() ? "" : worker.copies_directory + "/" + id_.job_id,
                               std::make_shared<TransferLimit>(TransferBytes(budget), [this] { return !is_silent_; })},
          .report = [this](pb::WorkerMessage message) { Report(std::move(message)); },
          .fail = [this](const Error& error) { Fail(error); },
          .uploader = uploader_,
          .send_results = [this](const ChangeBatch& batch, CheckpointId after) { results_.Send(batch, after); },
          .helpers = helpers_} {
  for (const std::string& library : context_.graph().libraries())
    libraries_.push_back(functions::SharedLibrary::Load(library));
  shuffle_.emplace(id_, SlotAddresses(deployment, worker.id), worker.network);
  context_.connector.zone = TimeZone::Named(context_.settings.Get(setting::kLocalTimeZone));
  context_.connector.memory_bytes = budget.ConnectorBytes(CountLocalReaders(context_, *shuffle_));
  context_.connector.max_record_bytes = connectors::MaxRecordBytesWithin(budget.total_bytes());
  // A longer wait would save next to no CPU.
  context_.connector.buffer_timeout = std::min<Millis>(context_.settings.Get(setting::kBufferTimeout), 100ms);
  context_.connector.is_restartable = context_.StoresCheckpoints();
  context_.connector.takes_checkpoints =
      context_.StoresCheckpoints() && context_.settings.Get(setting::kCheckpointInterval) > 0ms;
  context_.connector.directory =
      (context_.StoresCheckpoints() ? deployment.checkpoint_directory() : context_.state_directory) + "/output";
  context_.connector.lease = TaskLease([this] { return !is_silent_ && context_.worker.lease.IsHeld(); });
  for (int stage = 0; stage < context_.graph().stages_size(); ++stage) {
    for (uint32_t slot = 0; slot < context_.graph().stages(stage).parallelism(); ++slot) {
      if (shuffle_->IsLocal(slot)) tasks_.push_back(std::make_unique<Task>(context_, stage, slot, *shuffle_));
    }
  }
  if (context_.StoresCheckpoints()) MarkWorkingFolder();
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
  uploader_.AwaitIdle();
  copy_remover_.AwaitIdle();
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
  results_.Close();
  shuffle_->Abort();
  for (const auto& task : tasks_) task->Stop();
}

void Attempt::Handle(const pb::ManagerMessage& message) {
  if (message.has_result_credit()) results_.GiveCredit(message.result_credit());
  if (message.has_retry_uploads()) uploader_.Retry(message.retry_uploads());
  for (const auto& task : tasks_) {
    if (message.has_trigger()) task->Trigger(message.trigger());
    if (message.has_to_reader()) task->Deliver(message.to_reader());
    if (message.has_cue()) task->Deliver(message.cue());
    if (message.has_drain()) task->Drain();
    if (message.has_published()) task->OutputPublished(CheckpointId(message.published()));
    if (message.has_complete()) task->Complete(message.complete());
  }
  if (message.has_complete()) RemoveOldCopies(CheckpointId(message.complete().id()));
}

// The next checkpoint's uploads can come before the news that this one is complete.
void Attempt::RemoveOldCopies(CheckpointId complete) {
  const std::lock_guard lock(uploaded_mutex_);
  UploadNames needed = std::move(uploaded_[complete]);
  uploaded_.erase(uploaded_.begin(), uploaded_.upper_bound(complete));
  // Only a file that is not needed any more leaves a copy to remove, so a job whose state rests starts no thread here.
  if (std::exchange(needed_copies_, needed) == needed) return;
  copy_remover_.Post([this, complete, needed = std::move(needed)] {
    try {
      context_.checkpoint_files.At(complete).RemoveCopiesBut(needed);
    } catch (const Error& error) {
      log::Warning("{}", error.what());
    }
  });
}

void Attempt::AddMetrics(pb::WorkerMessage& message) const {
  for (const auto& task : tasks_) task->AddMetrics(message);
}

void Attempt::Report(pb::WorkerMessage message) {
  message.MergeFrom(MessageAbout(id_));
  if (message.task().has_acknowledged()) {
    // A snapshot that was listed while its folder was away lacks files.
    if (working_folder_ && !working_folder_->IsPresent()) Fail(working_folder_->Absence());
    const auto& acknowledged = message.task().acknowledged();
    const std::lock_guard lock(uploaded_mutex_);
    UploadNames& uploaded = uploaded_[CheckpointId(acknowledged.checkpoint_id())];
    for (const pb::NodeSnapshot& node : acknowledged.nodes()) AddUploadNames(node, uploaded);
  }
  if (!is_silent_) send_(std::move(message));
}

// Later failures are consequences of the first.
void Attempt::Fail(const Error& error) {
  pb::WorkerMessage message = FailureMessage(id_, error);
  if (error.fault() == Fault::kEnvironment && working_folder_ && !working_folder_->IsPresent()) {
    *message.mutable_failed() = ToProto(working_folder_->Absence());
  }
  if (!is_silent_.exchange(true)) send_(std::move(message));
}

}  // namespace millrace
