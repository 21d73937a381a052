#pragma once

#include <optional>
#include <string>
#include <vector>

#include "connectors/formats/cdc/connect_types.h"
#include "connectors/formats/codec.h"

namespace millrace::connectors::json {
struct Tree;
}

namespace millrace::connectors::cdc {

// The schema of the rows, within the one that Connect's JSON converter embeds in an event. Null if it has none.
const json::Tree* FindRowSchema(const json::Tree& event_schema);

// Reads the dates, times and decimals of Debezium's JSON. What 20514 or "DIU=" means depends on the event's schema, so
// such values are first decoded as text.
class DebeziumValues {
 public:
  // The type with STRING in place of each part that needs this class.
  static Type AsText(const Type& type);

  // `prefix` is that of the format's options. `options` must outlive it.
  DebeziumValues(const CdcOptions& options, std::string prefix, std::vector<Field> columns);

  // Comes before the values of each event. `schema` is empty if it embeds none.
  void BeginEvent(Message message, std::string_view schema);
  // Converts one value of a column. Throws kData, unless ignore-parse-errors makes a bad value NULL.
  void Append(size_t column, const Column& texts, size_t row, Column& out);
  // Whether that has happened since BeginEvent.
  bool has_tolerated() const { return has_tolerated_; }

 private:
  // What the schema says of a column, or of a part of one.
  struct Encoding {
    std::string name;  // The name of the nearest enclosing field.
    const ConnectType* type = nullptr;
    std::optional<int32_t> scale;
    std::vector<Encoding> children;
  };

  static Encoding EncodingOf(const std::string& name, const Type& type, const json::Tree* schema);
  void AppendValue(const Encoding& encoding, const Column& texts, size_t row, Column& out);
  bool AppendSimple(const Encoding& encoding, std::string_view text, Column& out) const;
  bool AppendCount(const Encoding& encoding, int64_t count, Column& out) const;
  bool AppendDecimal(const Encoding& encoding, std::string_view text, Column& out) const;
  int64_t TicksPerSecond(const Encoding& encoding, const Type& type) const;
  Error BadValue(const Encoding& encoding, std::string_view text, const Type& type) const;

  const CdcOptions& options_;
  const std::string prefix_;
  const Type row_type_;
  std::string schema_;
  Encoding row_;
  Message message_;
  bool has_tolerated_ = false;
};

}  // namespace millrace::connectors::cdc
