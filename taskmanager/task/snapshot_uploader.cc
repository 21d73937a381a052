#include "taskmanager/task/snapshot_uploader.h"

#include <utility>

#include "proto/failure.h"

namespace millrace {

struct SnapshotUploader::Acknowledgement {
  pb::WorkerMessage::TaskEvent::Acknowledgement& content() { return *message.mutable_task()->mutable_acknowledged(); }

  pb::WorkerMessage message;
  size_t missing_nodes = 0;
};

std::shared_ptr<SnapshotUploader::Acknowledgement> SnapshotUploader::Expect(pb::WorkerMessage event, CheckpointId id,
                                                                            size_t nodes) {
  auto acknowledgement = std::make_shared<Acknowledgement>(Acknowledgement{std::move(event), nodes});
  acknowledgement->content().set_checkpoint_id(id.number());
  return acknowledgement;
}

void SnapshotUploader::Add(const std::shared_ptr<Acknowledgement>& acknowledgement, PendingSnapshot pending) {
  std::unique_lock lock(mutex_);
  const int place = acknowledgement->content().nodes_size();
  *acknowledgement->content().add_nodes() = std::move(pending.snapshot);
  lock.unlock();
  if (pending.upload) {
    Post({acknowledgement, place, std::move(pending.upload)});
  } else {
    CountStored(*acknowledgement);
  }
}

void SnapshotUploader::Retry(const pb::ManagerMessage::Retry& retry) {
  const std::lock_guard lock(mutex_);
  last_retry_ = retry;
  for (Upload& upload : std::exchange(failed_, {})) Post(std::move(upload));
}

void SnapshotUploader::Post(Upload upload) {
  threads_.Post([this, upload = std::move(upload)] { Run(upload); });
}

void SnapshotUploader::Run(const Upload& upload) {
  try {
    pb::KeyedSnapshot keyed = upload.run();
    const std::lock_guard lock(mutex_);
    *upload.acknowledgement->content().mutable_nodes(upload.place)->mutable_keyed() = std::move(keyed);
  } catch (...) {
    const Error error = CurrentError().Within("a checkpoint failed");
    if (error.fault() == Fault::kTransient) {
      KeepForRetry(upload, error);
    } else {
      fail_(error);
    }
    return;
  }
  CountStored(*upload.acknowledgement);
}

// The report names the last round that has reached this process. If the job manager is in a later one, it ignores the
// report, and the message that begins that round is still to come here.
void SnapshotUploader::KeepForRetry(const Upload& upload, const Error& error) {
  pb::WorkerMessage message;
  pb::WorkerMessage::UploadFailure& failure = *message.mutable_upload_failed();
  *failure.mutable_failure() = ToProto(error);
  {
    const std::lock_guard lock(mutex_);
    failure.set_checkpoint_id(upload.acknowledgement->content().checkpoint_id());
    if (last_retry_.checkpoint_id() == failure.checkpoint_id()) failure.set_round(last_retry_.round());
    failed_.push_back(upload);
  }
  report_(std::move(message));
}

void SnapshotUploader::CountStored(Acknowledgement& acknowledgement) {
  std::unique_lock lock(mutex_);
  if (--acknowledgement.missing_nodes > 0) return;
  lock.unlock();
  report_(std::move(acknowledgement.message));
}

}  // namespace millrace
