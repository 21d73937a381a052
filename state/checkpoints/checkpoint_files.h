#pragma once

#include <set>
#include <string>

#include "io/file.h"
#include "proto/checkpoint.pb.h"

namespace millrace {

// The `files` folder of a job's checkpoints, as one attempt uses it. Safe from any thread.
class CheckpointFiles {
 public:
  // What is uploaded or downloaded also stays in the local folder `copies`, if one is named, for the next restore.
  CheckpointFiles(FileSystem& storage, const std::string& job_directory, uint32_t attempt, std::string copies = {})
      : storage_(&storage), directory_(job_directory + "/files"), attempt_(attempt), copies_(std::move(copies)) {}

  // Requires that the file never changes again, since on the same disk it is linked, not copied. Every upload gets a
  // new name, because two restores of one checkpoint go on to write SST files of the same name and size with different
  // content.
  pb::StoredFile Upload(const FileInfo& local) const;
  // Links SST files where it can. Throws kEnvironment, with the file's name, if one is missing or damaged.
  void Download(const pb::KeyedSnapshot& snapshot, const std::string& local_directory) const;
  void RemoveCopiesBut(const std::set<std::string>& uploads) const;

  // Makes real copies, and has the snapshot name them. Throws as Download does.
  void CopyTo(const CheckpointFiles& target, pb::KeyedSnapshot& snapshot) const;

  // Deletes the uploads that the manifest does not name, but for those of later attempts: a job manager that has
  // been replaced must do no harm. Requires that no checkpoint of this attempt is under way.
  void RemoveUnnamed(const pb::Manifest& manifest) const;

 private:
  void DownloadFile(const pb::StoredFile& file, const std::string& local_directory) const;
  // Returns its path.
  std::string NameUpload(pb::StoredFile& file) const;
  std::string PathOf(const pb::StoredFile& file) const;
  std::string CopyOf(const pb::StoredFile& file) const;
  void Read(const pb::StoredFile& file, FileWriter& into) const;

  FileSystem* storage_;
  std::string directory_;
  uint32_t attempt_;
  std::string copies_;
};

}  // namespace millrace
