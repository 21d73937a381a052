#include "jobmanager/job/savepoint_export.h"

#include <fmt/format.h>

#include <map>
#include <utility>

#include "core/log.h"
#include "io/mount_guard.h"
#include "jobmanager/job/savepoints.h"
#include "jobmanager/store/recovery_point.h"
#include "proto/failure.h"
#include "state/checkpoints/checkpoint_files.h"

namespace millrace {
namespace {

constexpr size_t kExportBufferBytes = 64 << 20;

// A mark in a folder of savepoints, by which a write fails if the folder's volume goes away meanwhile.
class SavepointFolderMark {
 public:
  SavepointFolderMark(FileSystem& files, const std::string& directory)
      : files_(files), path_(fmt::format("{}/.writing-{}", directory, RandomId())) {
    files_.CreateIfAbsent(path_, "");
  }
  SavepointFolderMark(const SavepointFolderMark&) = delete;
  ~SavepointFolderMark() {
    try {
      files_.Remove(path_);
    } catch (const Error& error) {
      log::Warning("{}", error.what());
    }
  }

  const std::string& path() const { return path_; }

 private:
  FileSystem& files_;
  const std::string path_;
};

// The files that one task manager is to copy, as entries of the manifest.
struct ExportShare {
  std::vector<pb::StoredFile*> files;
  std::future<pb::WorkerMessage::CopiedFiles> answer;
};

std::map<std::string, ExportShare> ShareOutFiles(pb::Manifest& checkpoint, const std::vector<std::string>& workers) {
  std::map<std::string, ExportShare> shares;
  for (pb::NodeSnapshot& node : *checkpoint.mutable_nodes()) {
    for (pb::StoredFile* file : UploadsOf(node)) shares[workers.at(node.subtask())].files.push_back(file);
  }
  return shares;
}

// Has the entries name the copies. Returns why not, if the task manager has made none.
std::optional<Error> AwaitShare(ExportShare& share) try {
  const pb::WorkerMessage::CopiedFiles copied = share.answer.get();
  if (copied.has_failure()) return FromProto(copied.failure());
  if (std::cmp_not_equal(copied.files_size(), share.files.size()))
    return Error(Fault::kInternal, "its answer is short");
  for (int place = 0; place < copied.files_size(); ++place) *share.files[place] = copied.files(place);
  return std::nullopt;
} catch (const std::future_error&) {
  return Error(Fault::kTransient, "it has left");
}

void CopyToSavepoint(SavepointExport& request, const std::string& path, const std::string& mark, FileSystem& files) {
  std::map<std::string, ExportShare> shares = ShareOutFiles(request.checkpoint, request.workers);
  for (auto& [worker, share] : shares) {
    pb::ManagerMessage::FileCopy copy;
    copy.set_from(request.job.checkpoint_directory());
    copy.set_to(path);
    copy.set_mark(mark);
    for (const pb::StoredFile* file : share.files) *copy.add_files() = *file;
    share.answer = request.ask_worker(worker, std::move(copy));
  }
  std::vector<pb::StoredFile*> left;
  for (auto& [worker, share] : shares) {
    const std::optional<Error> failure = AwaitShare(share);
    if (!failure) continue;
    log::Info("the job manager copies the files of task manager {} to {}: {}", worker, path, failure->what());
    left.insert(left.end(), share.files.begin(), share.files.end());
  }
  const auto limit = std::make_shared<TransferLimit>(kExportBufferBytes, [&] { return request.is_wanted.IsHeld(); });
  CheckpointFiles(files, request.job.checkpoint_directory(), 0, {}, limit)
      .CopyTo(CheckpointFiles(files, path, 0), left);
}

}  // namespace

std::string ExportSavepoint(SavepointExport request, FileSystem& files) {
  const SavepointFolderMark mark(files, request.directory);
  MountGuard guarded(files, request.directory, mark.path());
  for (pb::NodeSnapshot& snapshot : *request.checkpoint.mutable_nodes()) {
    SettleIfSink(request.job, snapshot, guarded, request.may_publish);
  }
  const std::string path =
      fmt::format("{}/savepoint-{}-{}", request.directory, request.job.id().substr(0, 6), RandomId().substr(0, 12));
  try {
    CopyToSavepoint(request, path, mark.path(), guarded);
  } catch (const Error&) {
    guarded.Remove(path);
    throw;
  }
  request.checkpoint.clear_execution();
  RecoveryPoint(guarded, path, {}).Commit(std::move(request.checkpoint));
  return path;
}

void TrySavepointFolder(const std::string& directory, FileSystem& files) {
  const SavepointFolderMark mark(files, directory);
}

}  // namespace millrace
