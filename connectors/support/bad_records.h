#pragma once

#include <memory>
#include <optional>

#include "connectors/connector.h"
#include "connectors/formats/codec.h"
#include "connectors/support/bad_record_options.h"

namespace millrace::connectors {

namespace kafka {
class Producer;
}

// A record that could not be decoded, and where it is from. It owns none of its bytes.
struct BadRecord {
  std::string_view source;  // A topic, the path of a file or the address of a socket.
  std::optional<int32_t> partition;
  std::string_view unit;  // What `position` counts: "offset", "line", "record" or "message".
  uint64_t position = 0;
  Message key;
  Message value;
  std::string_view headers;  // As in kafka::Record.
};

// Fails the job for a bad record, skips it, or sends it to the dead-letter topic at least once.
class BadRecords {
 public:
  // For when a job is submitted: throws if the dead-letter topic is out of reach.
  static void Check(const BadRecordOptions& options, const ConnectorContext& context);

  BadRecords(BadRecordOptions options, ConnectorContext context);
  ~BadRecords();

  void Handle(const BadRecord& record, const Error& reason);
  // Must precede each snapshot of the source's position.
  void Flush();

 private:
  void Send(const BadRecord& record, const Error& reason);

  const BadRecordOptions options_;
  const ConnectorContext context_;
  std::unique_ptr<kafka::Producer> producer_;  // Made for the first dead letter.
  bool has_warned_ = false;
};

}  // namespace millrace::connectors
