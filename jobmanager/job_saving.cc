// How a job follows a savepoint from the request to the export.

#include "core/log.h"
#include "io/storage.h"
#include "jobmanager/job.h"
#include "jobmanager/savepoints.h"
#include "proto/convert.h"

namespace millrace {
namespace {

constexpr size_t kRememberedSavepoints = 16;

}  // namespace

std::string Job::StartSavepoint(SavepointRequest request) {
  if (!recovery_point_)
    throw Error(Fault::kQuery, "the job takes no checkpoints, and so no savepoint",
                "run it with execution.checkpointing.interval set");
  if (savepoint_) throw Error(Fault::kQuery, "a savepoint of the job is under way already");
  if (lifecycle_.is_moving()) throw Error(Fault::kQuery, "the job is moving to other slots", "try again in a moment");
  if (lifecycle_.status() != JobStatus::kRunning || lifecycle_.outcome()) {
    throw Error(Fault::kQuery, fmt::format("the job is {}, and only one that is running takes a savepoint",
                                           NameOf(lifecycle_.outcome().value_or(info_.status))));
  }
  const std::string chosen(FromProto(definition_.graph().settings()).Text("execution.checkpointing.savepoint-dir"));
  if (request.directory.empty()) request.directory = chosen.empty() ? environment_.savepoint_directory : chosen;
  if (request.directory.empty())
    throw Error(Fault::kQuery, "no folder is named for the savepoint", "SET 'execution.checkpointing.savepoint-dir'");
  request.directory = StoragePath(request.directory);

  if (info_.savepoints.size() == kRememberedSavepoints) info_.savepoints.erase(info_.savepoints.begin());
  info_.savepoints.push_back({RandomId()});
  savepoint_ = {request};
  if (request.drains) {
    DrainIfSavepointCanBeWritten();
  } else {
    Handle({event::CheckpointWanted{}});
  }
  return info_.savepoints.back().request_id;
}

// Draining cannot be undone, so the folder is tried first.
void Job::DrainIfSavepointCanBeWritten() {
  storage_.Post([this, request_id = info_.savepoints.back().request_id, directory = savepoint_->request.directory] {
    std::optional<Error> failure;
    try {
      const std::string trial = fmt::format("{}/.trial-{}", directory, request_id);
      environment_.files.CreateIfAbsent(trial, request_id);
      environment_.files.Remove(trial);
    } catch (...) {
      failure = CurrentError().Within("the savepoint failed");
    }
    environment_.locked([&] {
      const bool still_waits =
          savepoint_ && savepoint_->checkpoint == 0 && info_.savepoints.back().request_id == request_id;
      if (!still_waits) return;
      if (failure) return FailSavepoint(*failure);
      pb::ManagerMessage drain = NewMessage();
      drain.set_drain(true);
      Broadcast(drain);
    });
  });
}

// The last checkpoint of a drained job is kept until it is known to be in a savepoint.
void Job::ReleaseDrainedCheckpoint() try {
  recovery_point_->Amend([](pb::Manifest& manifest) { manifest.mutable_tenure()->set_is_disposable(true); });
} catch (const Error& error) {
  log::Warning("the last checkpoint of job {} is kept beside its savepoint: {}", definition_.id(), error.what());
}

// The storage thread works in order, so no later checkpoint deletes a file meanwhile, or releases more output.
void Job::ExportSavepoint() {
  savepoint_->is_exporting = true;
  storage_.Post(
      [this, attempt = lifecycle_.attempt(), job = definition_, checkpoint = newest_, request = savepoint_->request] {
        try {
          const Lease is_running([&] { return deployed_attempt_ == attempt; });
          const std::string path =
              millrace::ExportSavepoint(job, checkpoint, request.directory, environment_.files, is_running);
          if (request.drains) ReleaseDrainedCheckpoint();
          environment_.locked([&] {
            log::Info("job {} has a savepoint at {}", info_.id, path);
            if (request.stops) {
              savepoint_->path = path;
              if (!request.drains) Handle({event::Saved{}});
            } else {
              info_.savepoints.back().path = path;
              savepoint_.reset();
            }
          });
        } catch (...) {
          Error error = CurrentError().Within("the savepoint failed");
          if (request.drains) {
            error = Error(error.fault(), error.what(),
                          "the job has been drained, and ends; its state is kept in " + job.checkpoint_directory());
          }
          environment_.locked([&] {
            FailSavepoint(error);
            // Its sources have paused, and a restart sets them going again.
            if (request.stops && !request.drains) Handle({event::Failed{{Fault::kTransient, error.what()}}, attempt});
          });
        }
      });
}

void Job::FailSavepoint(const Error& error) {
  info_.savepoints.back().error = error;
  savepoint_.reset();
}

}  // namespace millrace
