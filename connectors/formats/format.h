#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "connectors/options/options.h"
#include "connectors/options/pattern.h"
#include "connectors/security/oauth.h"
#include "connectors/security/tls_stores.h"
#include "connectors/table.h"

// The options and capabilities of formats. Decoders and encoders are made from them by codec.h.
namespace millrace::connectors {

namespace avro {
class Schema;
}

namespace protobuf {
class MessageType;
}

struct JsonOptions {
  enum class NullKeys : uint8_t { kFail, kDrop, kLiteral };

  bool fail_on_missing_field = false;
  bool ignore_parse_errors = false;
  bool zero_timestamp_is_null = false;
  bool iso_timestamps = false;
  bool plain_decimals = false;
  bool omit_null_fields = false;
  NullKeys null_keys = NullKeys::kFail;
  std::string null_key_literal = "null";
  bool tries_plain_reader = true;  // No option sets it. The fuzzer compares the rows with and without that reader.
};

struct CsvOptions {
  std::string delimiter = ",";  // One character.
  std::optional<char> quote = '"';
  std::optional<char> escape;
  std::string element_delimiter = ";";
  std::optional<std::string> null_literal;
  bool allow_comments = false;
  bool ignore_parse_errors = false;
  bool ignore_first_line = false;
  bool trim_spaces = false;
  bool ignore_extra_fields = false;
  bool allow_trailing_delimiter = true;
  bool fail_on_missing_columns = false;
  bool empty_string_is_null = false;
  bool scientific_decimals = true;
};

struct RawOptions {
  std::string charset;  // Empty for UTF-8.
  bool big_endian = true;
  std::string line_delimiter;
};

struct AvroOptions {
  bool json_encoding = false;
  std::string codec;
  std::shared_ptr<const avro::Schema> schema;  // The schema of messages, and of files that are written.
};

struct RegistryOptions {
  std::vector<std::string> urls;
  std::string authorization;                    // The value of the HTTP header. It is secret.
  std::optional<TokenEndpoint> token_endpoint;  // Gives the authorization, in its place.
  OptionMap headers;                            // Further ones, for every request.
  TlsStores tls;
  Millis retry_time = 0ms;
  TaskLease lease;
};

// Avro whose schemas are in a registry.
struct ConfluentOptions {
  RegistryOptions registry;
  std::string subject;
  bool registers = true;
  std::shared_ptr<const avro::Schema> schema;  // A source has one only if an option gives it.
};

struct ProtobufOptions {
  std::shared_ptr<const protobuf::MessageType> type;
  bool ignore_parse_errors = false;
  bool reads_defaults = false;
  std::string null_string;
};

// Change events.
struct CdcOptions {
  enum class Dialect : uint8_t { kDebezium, kOgg, kCanal, kMaxwell };
  enum class Unit : uint8_t { kUnknown, kMillis, kMicros, kNanos, kByPrecision };

  Dialect dialect = Dialect::kDebezium;
  JsonOptions json;
  std::optional<ConfluentOptions> avro;  // Without it, events are in JSON.
  bool wrapped_with_schema = false;
  // For the values of Debezium's JSON that no schema explains.
  Unit timestamp_unit = Unit::kUnknown;
  Unit time_unit = Unit::kUnknown;
  bool base64_decimals = false;
  std::optional<Pattern> databases;
  std::optional<Pattern> tables;
};

// What Iceberg says of a column in a Parquet file, or of a part of one, beyond its SQL type.
struct NumberedField {
  int32_t id = 0;
  bool is_required = false;
  bool is_uuid = false;
  std::vector<NumberedField> children;
};

// Parquet and ORC.
struct ColumnarOptions {
  enum class Kind : uint8_t { kParquet, kOrc };

  Kind kind = Kind::kParquet;
  std::string compression;  // As the format's option spells it.
  size_t group_bytes = 0;
  // The rest is for Parquet.
  size_t page_bytes = 0;
  bool uses_dictionaries = true;
  bool timestamps_are_utc = false;
  bool writes_int64_timestamps = false;  // Or else INT96.
  std::optional<int> timestamp_digits;   // Of those of 64 bits. By default they are 6, or 9 for a column that has more.
  // One for each column of a file that is written with Iceberg's types, and not Flink's.
  std::vector<NumberedField> numbered_fields;
};

struct JarFormatOptions {
  OptionMap values;  // Without their prefix.
};

struct Format {
  std::string name;
  std::string prefix;           // The prefix of its options, such as "value.json.", for hints.
  std::vector<Field> columns;   // What a record holds.
  std::string default_subject;  // In a schema registry.
  std::variant<JsonOptions, CsvOptions, RawOptions, AvroOptions, ConfluentOptions, ProtobufOptions, CdcOptions,
               ColumnarOptions, JarFormatOptions>
      options;
  ChangelogMode changes = ChangelogMode::kAppend;
  std::vector<Field> metadata;  // Readable keys.

  bool IsColumnar() const { return std::holds_alternative<ColumnarOptions>(options); }
};

// Reads the format that the option `key` names: "format", "key.format" or "value.format". Throws Error if it cannot
// hold the columns, or has no messages. `topic` is that of a table which has just one.
Format ReadFormat(Options& options, std::string_view key, std::vector<Field> columns, std::string_view topic = {});
// Likewise for the option "format", which must name one that has files.
Format ReadFileFormat(Options& options, std::vector<Field> columns);

[[noreturn]] void RejectColumn(const Format& format, const Field& column, std::string_view why);

}  // namespace millrace::connectors
