#pragma once

#include <string>

#include "io/file.h"
#include "proto/checkpoint.pb.h"

namespace millrace {

// The `files` folder of a job's checkpoints, as one attempt uses it. Safe from any thread.
class CheckpointFiles {
 public:
  CheckpointFiles(FileSystem& storage, const std::string& job_directory, uint32_t attempt)
      : storage_(&storage), directory_(job_directory + "/files"), attempt_(attempt) {}

  // Every upload gets a new name, because two restores of one checkpoint go on to write SST files of the same name
  // and size with different content.
  pb::StoredFile Upload(const FileInfo& local) const;
  // Throws kEnvironment, with the file's name, if it is missing or damaged.
  void Download(const pb::StoredFile& file, const std::string& local_directory) const;

  // Gives the file as the target then has it. Throws as Download does.
  pb::StoredFile CopyTo(const CheckpointFiles& target, const pb::StoredFile& file) const;

  // Deletes the uploads that the manifest does not name, but for those of later attempts: a job manager that has
  // been replaced must do no harm. Requires that no checkpoint of this attempt is under way.
  void RemoveUnnamed(const pb::Manifest& manifest) const;

 private:
  std::unique_ptr<FileWriter> CreateUpload(pb::StoredFile& file) const;
  void Read(const pb::StoredFile& file, FileWriter& into) const;

  FileSystem* storage_;
  std::string directory_;
  uint32_t attempt_;
};

std::string_view FileName(std::string_view path);

}  // namespace millrace
