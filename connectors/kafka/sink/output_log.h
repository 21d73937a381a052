#pragma once

#include <memory>
#include <string>
#include <vector>

#include "connectors/kafka/record.h"
#include "io/file.h"

// The records of an exactly-once sink, between a checkpoint and their publication. docs/connectors/kafka.md has the
// protocol, and docs/storage.md the stored format.
namespace millrace::connectors::kafka {

// One file of a log, which never changes. Records are numbered from the start of their log.
struct Segment {
  uint64_t begin = 0;
  uint64_t end = 0;
  uint64_t bytes = 0;
};

// What one subtask writes in one attempt.
struct OutputLog {
  std::string id;            // The transactional id of its producers, and the group that holds its marker.
  std::string marker_topic;  // The marker is the group's offset in partition 0 of this topic.
  std::string folder;
  uint32_t subtask = 0;
  std::vector<Segment> pending;  // The segments that are not known to be published, in order.

  std::string PathOf(const Segment& segment) const { return folder + "/" + std::to_string(segment.begin); }
  std::string Store() const;
  static OutputLog Load(std::string_view snapshot);
};

class SegmentWriter {
 public:
  SegmentWriter(FileSystem& files, const OutputLog& log, uint64_t begin);

  uint64_t bytes() const { return segment_.bytes; }
  void Append(const Record& record);
  // Makes the file durable.
  Segment Close();

 private:
  void WriteChunk();

  Segment segment_;
  std::unique_ptr<FileWriter> file_;
  Buffer chunk_;
};

class SegmentReader {
 public:
  SegmentReader(FileSystem& files, const OutputLog& log, const Segment& segment);

  // Some more records, which last until the next call, or none after the last. Throws kEnvironment for damage.
  std::span<const Record> Next();

 private:
  std::string_view Read(size_t bytes);
  [[noreturn]] void ThrowDamaged() const;

  const std::string path_;
  const Segment segment_;
  uint64_t next_;
  std::unique_ptr<FileReader> file_;
  Buffer chunk_;
  std::vector<Record> records_;
};

}  // namespace millrace::connectors::kafka
