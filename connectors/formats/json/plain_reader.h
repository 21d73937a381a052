#pragma once

#include "connectors/formats/json/read_plan.h"
#include "connectors/formats/row_builder.h"

namespace millrace::connectors::json {

// Reads the common message in one pass: an object whose values have their columns' types, and no repeated keys. For a
// message of a few hundred bytes, that costs less than simdjson's index alone. It takes only what is valid and leaves
// no room for judgement, and gives up on the rest, so the general decoder alone decides what anything else means.
class PlainReader {
 public:
  // This many bytes must be readable after a message, and the first of them must be zero.
  static constexpr size_t kPadding = ObjectShape::kLongestPredicted + 16;

  PlainReader(ReadNode& root, RowBuilder& builder) : root_(root), builder_(builder) {}

  // Adds the row. If it returns false, the builder may hold a part of one.
  bool TryRead(std::string_view message);

 private:
  // Each takes the position of a value's first character, and returns the one after its last, or null to give up.
  const char* ReadObject(const char* at, ReadNode& node, Column* parent);
  const char* ReadValue(const char* at, ReadNode& node, Column& out);
  const char* ReadOther(const char* at, ReadNode& node, Column& out);
  const char* ReadTimestamp(const char* at, Column& out);
  const char* Skip(const char* at, int depth);
  // Sets `text`, which lasts until the next call.
  const char* ReadString(const char* at, std::string_view& text);
  const char* ReadUnusualString(const char* begin, const char* at, std::string_view& text);

  ReadNode& root_;
  RowBuilder& builder_;
  Buffer unescaped_;
  // Times in a stream are close together, so most begin with the same "yyyy-MM-dd HH:mm" as the last.
  char last_minute_[16] = {'1', '9', '7', '0', '-', '0', '1', '-', '0', '1', ' ', '0', '0', ':', '0', '0'};
  int64_t last_minute_micros_ = 0;
};

}  // namespace millrace::connectors::json
