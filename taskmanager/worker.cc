#include "taskmanager/worker.h"

#include "core/log.h"
#include "proto/failure.h"
#include "taskmanager/attempt.h"

namespace millrace {

// Under the worker's lock.
struct Worker::Deployed {
  bool is_being_set_up = true;
  bool is_stopped = false;
  std::shared_ptr<Attempt> attempt;  // Null while it is set up, and if that has failed.
  std::vector<pb::ManagerMessage> early_messages;
};

Worker::Worker(WorkerOptions options, std::function<void(pb::WorkerMessage)> send)
    : options_(std::move(options)), send_(std::move(send)), budget_(options_.memory_bytes) {}

Worker::~Worker() { StopAll(); }

void Worker::Handle(const pb::ManagerMessage& message) {
  const std::lock_guard lock(mutex_);
  const AttemptId id{message.job_id(), message.attempt()};
  if (message.has_deploy()) {
    Deploy(id, message);
  } else if (message.has_stop()) {
    Stop(id);
  } else if (message.has_keep_copies()) {
    copy_remover_.Post([this, message] { RemoveOtherCopies(message); });
  } else if (message.has_copy_files()) {
    background_.Post([this, message, connection = connection_.load()] { CopyFiles(message, connection); });
  } else if (const auto found = attempts_.find(id); found != attempts_.end()) {
    Deployed& deployed = *found->second;
    if (deployed.is_being_set_up) deployed.early_messages.push_back(message);
    if (deployed.attempt) deployed.attempt->Handle(message);
  }
}

void Worker::Deploy(const AttemptId& id, const pb::ManagerMessage& message) {
  const auto deployed = std::make_shared<Deployed>();
  if (!attempts_.emplace(id, deployed).second) return;
  log::Info("starting attempt {} of job {} from checkpoint {}", id.attempt, id.job_id,
            message.deploy().restore().checkpoint_id());
  background_.Post([this, id, message, deployed] { SetUp(id, message, *deployed); });
}

void Worker::SetUp(const AttemptId& id, const pb::ManagerMessage& message, Deployed& deployed) {
  std::shared_ptr<Attempt> attempt;
  try {
    attempt = std::make_shared<Attempt>(id, message.deploy(), options_, budget_, send_);
    std::unique_lock lock(mutex_);
    const bool is_wanted = !deployed.is_stopped;
    lock.unlock();
    if (is_wanted) attempt->Start();
  } catch (...) {
    send_(FailureMessage(id, CurrentError()));
    attempt.reset();
  }
  std::unique_lock lock(mutex_);
  deployed.is_being_set_up = false;
  if (deployed.is_stopped) {
    lock.unlock();
    TearDown(id, std::move(attempt));
    return;
  }
  deployed.attempt = std::move(attempt);
  for (const pb::ManagerMessage& early : std::exchange(deployed.early_messages, {})) {
    if (deployed.attempt) deployed.attempt->Handle(early);
  }
}

void Worker::Stop(const AttemptId& id) {
  std::shared_ptr<Attempt> attempt;
  if (const auto entry = attempts_.extract(id)) {
    log::Info("stopping attempt {} of job {}", id.attempt, id.job_id);
    Deployed& deployed = *entry.mapped();
    deployed.is_stopped = true;
    if (deployed.is_being_set_up) return;  // SetUp tears it down.
    attempt = std::move(deployed.attempt);
    if (attempt) attempt->Stop();
  }
  background_.Post([this, id, attempt = std::move(attempt)]() mutable { TearDown(id, std::move(attempt)); });
}

void Worker::TearDown(const AttemptId& id, std::shared_ptr<Attempt> attempt) {
  pb::WorkerMessage stopped = MessageAbout(id);
  stopped.set_stopped(true);
  if (attempt) attempt->AddMetrics(stopped);
  attempt.reset();
  send_(std::move(stopped));
}

void Worker::CopyFiles(const pb::ManagerMessage& message, uint64_t connection) {
  const pb::ManagerMessage::FileCopy& request = message.copy_files();
  pb::WorkerMessage answer = MessageAbout({message.job_id(), message.attempt()});
  pb::WorkerMessage::CopiedFiles& copied = *answer.mutable_copied_files();
  copied.set_to(request.to());
  *copied.mutable_files() = request.files();
  try {
    MountGuard from(*options_.files, request.from());
    MountGuard to(*options_.files, std::string(FolderOf(request.mark())), request.mark());
    // A guard leaves out object stores, and this process may have another one under that name.
    if (!to.Stat(request.mark())) throw to.Absence();
    const auto limit =
        std::make_shared<TransferLimit>(TransferBytes(budget_), [&] { return connection_ == connection; });
    std::vector<pb::StoredFile*> files;
    for (pb::StoredFile& file : *copied.mutable_files()) files.push_back(&file);
    CheckpointFiles(from, request.from(), 0, {}, limit).CopyTo(CheckpointFiles(to, request.to(), 0), files);
  } catch (...) {
    *copied.mutable_failure() = ToProto(CurrentError());
  }
  send_(std::move(answer));
}

void Worker::RemoveOtherCopies(const pb::ManagerMessage& message) {
  if (options_.copies_directory.empty()) return;
  try {
    for (const FileInfo& job : LocalFileSystem().List(options_.copies_directory)) {
      if (std::ranges::count(message.keep_copies().job_ids(), FileName(job.path)) == 0)
        LocalFileSystem().Remove(job.path);
    }
  } catch (const Error& error) {
    log::Warning("{}", error.what());
  }
}

void Worker::ReportMetrics() {
  const std::lock_guard lock(mutex_);
  pb::WorkerMessage message;
  for (const auto& [id, deployed] : attempts_) {
    if (!deployed->attempt) continue;
    pb::WorkerMessage& metrics = *message.add_attempts();
    metrics = MessageAbout(id);
    deployed->attempt->AddMetrics(metrics);
  }
  if (!message.attempts().empty()) send_(std::move(message));
}

void Worker::StopAll() {
  const std::lock_guard lock(mutex_);
  ++connection_;
  while (!attempts_.empty()) Stop(AttemptId(attempts_.begin()->first));
}

}  // namespace millrace
