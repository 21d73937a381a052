#pragma once

#include <memory>
#include <optional>
#include <string>

#include "connectors/connector.h"
#include "connectors/formats/file_codec.h"

namespace millrace::connectors {

// Names a job's part files: part-JOB-ATTEMPT-SUBTASK-NUMBER-RANDOM. No two writers ever choose the same name, so one
// that wakes from a pause cannot spoil the files of the attempt that replaced it.
class PartNames {
 public:
  explicit PartNames(const ConnectorContext& context);

  // The names of the sink that made a mark, for which the drafts of every attempt count as earlier ones.
  static PartNames OfMark(std::string_view mark);

  std::string Next();
  // The names from now on have the checkpoint's number before the subtask. They then sort after those that any subtask
  // has chosen before that checkpoint, so the files of several subtasks can be merged without reordering any one's.
  void SortAfter(CheckpointId checkpoint) { checkpoint_ = checkpoint; }
  const std::string& job_prefix() const { return job_prefix_; }
  // Whether a published file is from this job, whichever of its sinks wrote it.
  bool IsOfThisJob(std::string_view name) const { return name.starts_with(job_prefix_); }
  // Whether it is the draft of a file that an earlier attempt of this sink began.
  bool IsEarlierDraft(std::string_view name) const;

 private:
  std::string job_prefix_;
  std::string sink_prefix_;
  uint32_t attempt_;
  std::optional<CheckpointId> checkpoint_;
  uint32_t subtask_;
  std::string random_;
  uint64_t next_number_ = 0;
};

// While a volume is unmounted, a draft on it looks as if it had been published and moved away, and new drafts go to the
// disk below. So each sink of a job has a hidden mark in its table's folder, which a MountGuard looks for.
std::string MarkPath(const std::string& folder, const ConnectorContext& context);
// Makes none in an object store, which is never unmounted.
void MakeMark(FileSystem& files, const std::string& mark);

// Copies the first bytes of a draft. Throws kEnvironment if it has fewer.
void CopyDraft(FileSystem& files, const std::string& draft, uint64_t size, FileWriter& to);

// Publishes the first bytes of a draft on a disk that was still open at a checkpoint. The draft stays.
void PublishPrefix(FileSystem& files, const std::string& path, uint64_t size, PartNames& names);

// One part file that is being written. Its draft is made once there are bytes to write out, so that a
// partition with few rows takes no descriptor. Unless it was closed or synced, the draft is removed with it.
class PartWriter {
 public:
  enum class Lifetime : uint8_t { kOneCheckpoint, kManyCheckpoints };

  // `memory_bytes` is for all the files of the sink.
  PartWriter(FileSystem& files, std::string path, const Format& format, size_t memory_bytes,
             Lifetime lifetime = Lifetime::kOneCheckpoint);
  PartWriter(const PartWriter&) = delete;
  ~PartWriter();

  const std::string& path() const { return path_; }
  uint64_t size() const { return written_ + buffer_.size(); }
  bool has_draft() const { return draft_ != nullptr; }
  // Whether a checkpoint has left pieces of the file in an object store. See pieces.h.
  bool has_pieces() const;
  size_t HeldBytes() const;

  // Makes the draft now, unless there is one.
  void MakeDraft();
  void Write(const ChangeBatch& batch);
  // Writes what it can of the rows that it holds to the draft.
  void Spill();
  // Makes the draft durable.
  void Close();
  // Makes the first size() bytes durable as a whole file, and leaves it open. False if its lifetime or its format
  // rules that out.
  bool Sync();

 private:
  void Flush();

  FileSystem& files_;
  std::string path_;
  std::unique_ptr<FileEncoder> encoder_;
  const bool may_stay_open_;
  std::unique_ptr<FileWriter> draft_;
  Buffer buffer_;
  uint64_t written_ = 0;
  bool was_synced_ = false;
};

}  // namespace millrace::connectors
