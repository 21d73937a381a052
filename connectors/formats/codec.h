#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "connectors/formats/format.h"
#include "connectors/formats/record_limits.h"
#include "core/data/change_batch.h"
#include "core/error.h"

// Between rows and messages, a batch at a time. A message is a Kafka key or value, or one record of a file.
namespace millrace::connectors {

// A message whose data() is null is absent, as the value of a tombstone is. That differs from an empty one.
using Message = std::string_view;
inline bool IsAbsent(Message message) { return message.data() == nullptr; }

// What a job needs of each record. Decoded batches hold `columns` and then `metadata`.
struct Projection {
  std::vector<Field> columns;  // As in TableScan.
  std::vector<Field> metadata;
  size_t max_record_bytes = kMaxRecordBytes;
  // Whether Decode may stop once its batch is full. It takes at least one message, and `ends` tells how many.
  bool stops_when_full = false;
};

struct Rejection {
  uint32_t message = 0;  // The message's position in the batch.
  Error error;           // Names the column and shows a sample. The connector knows the place.
};

struct Decoded {
  ChangeBatch changes;
  std::vector<uint32_t> ends;       // For each message, the number of rows from it and the messages before it.
  std::vector<Rejection> rejected;  // The messages that could not be decoded, in order. They gave no rows.
  uint64_t tolerated = 0;           // Messages skipped, or given NULLs, under ignore-parse-errors.

  uint64_t BadRecords() const { return tolerated + rejected.size(); }
  uint32_t Begin(size_t message) const { return message == 0 ? 0 : ends[message - 1]; }
  // For each row, the message that it came from.
  std::vector<uint32_t> MessageOfEachRow() const;
};

class Decoder {
 public:
  virtual ~Decoder() = default;
  // For when a job is submitted: throws if a server that it needs refuses it.
  virtual void Check() {}
  // Throws only for a fault that lies outside the messages.
  virtual Decoded Decode(std::span<const Message> messages) = 0;
};

// One message for each row of a batch, in one buffer.
class EncodedMessages {
 public:
  size_t size() const { return ends_.size(); }
  Message operator[](size_t row) const {
    if (ends_[row].absent) return {};
    const size_t begin = row == 0 ? 0 : ends_[row - 1].offset;
    return {bytes_.size() == 0 ? "" : bytes_.data() + begin, ends_[row].offset - begin};
  }

  // A message is appended to bytes(), and then finished.
  Buffer& bytes() { return bytes_; }
  void Finish() { ends_.push_back({bytes_.size(), false}); }
  void AddAbsent() { ends_.push_back({bytes_.size(), true}); }
  void Clear() {
    bytes_.Clear();
    ends_.clear();
  }

 private:
  struct End {
    size_t offset;
    bool absent;
  };

  Buffer bytes_;
  std::vector<End> ends_;
};

class Encoder {
 public:
  virtual ~Encoder() = default;
  virtual void Check() {}  // As a decoder's.
  // Appends a message for each row. The batch holds the format's columns. Throws kData for a value that it cannot hold.
  virtual void Encode(const ChangeBatch& batch, EncodedMessages& out) = 0;
};

std::unique_ptr<Decoder> MakeDecoder(const Format& format, const Projection& projection);
std::unique_ptr<Encoder> MakeEncoder(const Format& format);

}  // namespace millrace::connectors
