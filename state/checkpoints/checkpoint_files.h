#pragma once

#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "core/ids.h"
#include "io/file.h"
#include "proto/checkpoint.pb.h"
#include "state/borrowed_files.h"
#include "state/checkpoints/transfer_limit.h"

namespace millrace {

// The names of files in a `files` folder.
using UploadNames = std::set<std::string, std::less<>>;

// The entries of the files that are not inside the manifest.
std::vector<pb::StoredFile*> UploadsOf(pb::NodeSnapshot& node);
void AddUploadNames(const pb::NodeSnapshot& node, UploadNames& names);
void AddUploadNames(const pb::Manifest& manifest, UploadNames& names);

// The `files` folder of a job's checkpoints, as one attempt uses it. Safe from any thread.
//
// An upload's name begins with its attempt and its checkpoint, so old files can be deleted while new ones arrive. With
// the manifest of checkpoint 7 of attempt 2, these files that it does not name are treated as follows:
//   1-9-...  2-7-...   deleted, since no later manifest can name them
//   2-8-...  3-8-...   kept, since they may belong to the checkpoint under way, or to a successor of this job manager
class CheckpointFiles {
 public:
  // What is uploaded or downloaded also stays in the local folder `copies`, if one is named, for the next restore.
  CheckpointFiles(FileSystem& storage, const std::string& job_directory, uint32_t attempt, std::string copies = {},
                  std::shared_ptr<TransferLimit> limit = std::make_shared<TransferLimit>(size_t{64} << 20))
      : storage_(&storage),
        directory_(job_directory + "/files"),
        attempt_(attempt),
        copies_(std::move(copies)),
        limit_(std::move(limit)) {}

  // The same folder and limit, for the uploads of that checkpoint, or for removing what it has made obsolete.
  CheckpointFiles At(CheckpointId checkpoint) const;

  // Stores those files of the snapshot that have no place yet, side by side. After an error it may be called again.
  // Requires that the files never change again, since on the same disk they are linked, not copied. Every upload gets
  // a new name, because two restores of one checkpoint go on to write SST files of the same name and size with
  // different content.
  void Upload(const std::string& local_directory, pb::KeyedSnapshot& snapshot) const;
  // Links SST files where it can. Throws kEnvironment, with the file's name, if one is missing or damaged.
  void Download(const pb::KeyedSnapshot& snapshot, const std::string& local_directory) const;
  // As Download, but it leaves the SST files where they are, and lists them.
  BorrowedFiles Borrow(const pb::KeyedSnapshot& snapshot, const std::string& local_directory) const;

  // Makes real copies of uploads, and has the entries name them. Throws as Download does.
  void CopyTo(const CheckpointFiles& target, std::span<pb::StoredFile* const> files) const;

  // Each deletes what was uploaded up to this attempt and checkpoint, and is not among `needed`.
  void RemoveUploadsBut(const UploadNames& needed) const;
  void RemoveCopiesBut(const UploadNames& needed) const;

 private:
  pb::StoredFile UploadFile(const std::string& local_path) const;
  void DownloadFile(const pb::StoredFile& file, const std::string& local_directory) const;
  std::vector<std::string> ListObsolete(FileSystem& files, const std::string& folder, const UploadNames& needed) const;
  // Returns its path.
  std::string NameUpload(pb::StoredFile& file) const;
  std::string PathOf(const pb::StoredFile& file) const;
  std::string CopyOf(const pb::StoredFile& file) const;
  void Read(const pb::StoredFile& file, FileWriter& into) const;

  FileSystem* storage_;
  std::string directory_;
  uint32_t attempt_;
  CheckpointId checkpoint_;
  std::string copies_;
  std::shared_ptr<TransferLimit> limit_;
};

}  // namespace millrace
