#include "connectors/formats/format.h"

#include <fmt/format.h>

#include "connectors/formats/avro/avro_options.h"
#include "connectors/formats/cdc/envelope.h"
#include "connectors/formats/cdc/event_marks.h"
#include "connectors/formats/columnar/columnar.h"
#include "connectors/formats/protobuf/protobuf.h"
#include "connectors/jar/jar_format.h"
#include "core/error.h"
#include "core/text/charset.h"
#include "core/text/utf8.h"

namespace millrace::connectors {
namespace {

bool HasOnlyStringKeys(const Type& type) {
  const bool is_map = type.kind() == TypeKind::kMap || type.kind() == TypeKind::kMultiset;
  if (is_map && !type.child(0).IsString()) return false;
  for (const Field& child : type.children()) {
    if (!HasOnlyStringKeys(child.type)) return false;
  }
  return true;
}

void RequireStringKeys(const Format& format) {
  for (const Field& column : format.columns) {
    if (!HasOnlyStringKeys(column.type)) RejectColumn(format, column, "the keys of a map must be strings");
  }
}

// The options that every format built on JSON takes.
JsonOptions ReadJsonOptions(Options& options, const Format& format) {
  RequireStringKeys(format);
  const std::string& prefix = format.prefix;
  JsonOptions json;
  json.ignore_parse_errors = options.Bool(prefix + "ignore-parse-errors");
  json.iso_timestamps = options.Choice(prefix + "timestamp-format.standard", {"SQL", "ISO-8601"}) != "SQL";
  json.plain_decimals = options.Bool(prefix + "encode.decimal-as-plain-number");
  json.omit_null_fields = options.Bool(prefix + "encode.ignore-null-fields");
  const std::string_view null_keys = options.Choice(prefix + "map-null-key.mode", {"FAIL", "DROP", "LITERAL"});
  if (null_keys == "DROP") json.null_keys = JsonOptions::NullKeys::kDrop;
  if (null_keys == "LITERAL") json.null_keys = JsonOptions::NullKeys::kLiteral;
  json.null_key_literal = options.Text(prefix + "map-null-key.literal").value_or("null");
  json.zero_timestamp_is_null =
      options.Choice(prefix + "zero-timestamp.behavior", {"FAIL", "CONVERT_TO_NULL"}) != "FAIL";
  return json;
}

void ReadJson(Options& options, Format& format) {
  JsonOptions json = ReadJsonOptions(options, format);
  json.fail_on_missing_field = options.Bool(format.prefix + "fail-on-missing-field");
  if (json.fail_on_missing_field && json.ignore_parse_errors) {
    RejectOption(format.prefix + "fail-on-missing-field", "cannot be true together with 'ignore-parse-errors'");
  }
  options.Ignore(Role::kSource, format.prefix + "decode.json-parser.enabled", "there is one JSON parser");
  format.options = std::move(json);
}

// The delimiter may be written with one of Java's escapes, such as \t or \u0001.
std::string UnescapeDelimiter(const std::string& text) {
  if (text == "\\t") return "\t";
  if (text == "\\\\") return "\\";
  if (text == "\\b") return "\b";
  if (text == "\\f") return "\f";
  const bool hexadecimal = text.size() == 6 && text.starts_with("\\u");
  const bool octal = !hexadecimal && text.size() >= 2 && text.size() <= 4 && text[0] == '\\';
  if (!hexadecimal && !octal) return text;
  char* end = nullptr;
  const auto code_point = std::strtoul(text.c_str() + (octal ? 1 : 2), &end, octal ? 8 : 16);
  if (*end != '\0') return text;
  Buffer character;
  utf8::Append(static_cast<char32_t>(code_point), character);
  return std::string(character.view());
}

std::optional<char> ReadAsciiCharacter(Options& options, const std::string& key) {
  const std::optional<std::string> text = options.Text(key);
  if (!text) return std::nullopt;
  if (utf8::CountCodePoints(*text) != 1) RejectOption(key, "must be one character");
  if (text->size() != 1) RefuseValue(key, *text, "use an ASCII character");
  return text->front();
}

void ReadCsvCharacters(Options& options, const std::string& prefix, CsvOptions& csv) {
  csv.delimiter = UnescapeDelimiter(options.Text(prefix + "field-delimiter").value_or(","));
  if (utf8::CountCodePoints(csv.delimiter) != 1 || csv.delimiter == "\n" || csv.delimiter == "\r") {
    RejectOption(prefix + "field-delimiter", "must be one character, and not a line break", "write a tab as '\\t'");
  }
  const std::optional<char> quote = ReadAsciiCharacter(options, prefix + "quote-character");
  csv.quote = quote.value_or('"');
  if (options.Bool(prefix + "disable-quote-character")) {
    if (quote) RejectOption(prefix + "quote-character", "cannot be set while 'disable-quote-character' is true");
    csv.quote.reset();
  }
  csv.escape = ReadAsciiCharacter(options, prefix + "escape-character");
  if (csv.escape == csv.quote) csv.escape.reset();  // A doubled quote is always understood.
  if (csv.delimiter.front() == csv.quote || csv.delimiter.front() == csv.escape) {
    RejectOption(prefix + "field-delimiter", "must differ from the quote and escape characters");
  }
  csv.element_delimiter = options.Text(prefix + "array-element-delimiter").value_or(";");
  if (csv.element_delimiter.empty()) RejectOption(prefix + "array-element-delimiter", "is empty");
}

void ReadCsv(Options& options, Format& format) {
  for (const Field& column : format.columns) {
    if (column.type.kind() == TypeKind::kMap || column.type.kind() == TypeKind::kMultiset) {
      RejectColumn(format, column, "it has no way to write a map");
    }
    for (const Field& child : column.type.children()) {
      if (child.type.IsNested()) RejectColumn(format, column, "an ARRAY or ROW can hold only simple values");
    }
  }
  const std::string& prefix = format.prefix;
  CsvOptions csv;
  ReadCsvCharacters(options, prefix, csv);
  csv.null_literal = options.Text(prefix + "null-literal");
  csv.allow_comments = options.Bool(prefix + "allow-comments");
  csv.ignore_parse_errors = options.Bool(prefix + "ignore-parse-errors");
  csv.ignore_first_line = options.Bool(prefix + "ignore-first-line");
  csv.trim_spaces = options.Bool(prefix + "trim-spaces");
  csv.ignore_extra_fields = options.Bool(prefix + "ignore-trailing-unmappable");
  csv.allow_trailing_delimiter = options.Bool(prefix + "allow-trailing-comma", true);
  csv.fail_on_missing_columns = options.Bool(prefix + "fail-on-missing-columns");
  csv.empty_string_is_null = options.Bool(prefix + "empty-string-as-null");
  csv.scientific_decimals = options.Bool(prefix + "write-bigdecimal-in-scientific-notation", true);
  format.options = std::move(csv);
}

void ReadRaw(Options& options, Format& format) {
  if (format.columns.size() != 1) {
    throw Error(Fault::kQuery, fmt::format("the raw format holds exactly one column, not {}", format.columns.size()),
                "with a key format, set 'value.fields-include' = 'EXCEPT_KEY'");
  }
  const Type& type = format.columns[0].type;
  if (!type.HasLength() && !type.IsInteger() && !type.IsFloating() && type.kind() != TypeKind::kBoolean) {
    RejectColumn(format, format.columns[0],
                 "it holds a string, bytes, a boolean, an integer or a floating point number");
  }
  RawOptions raw;
  raw.charset = options.Text(format.prefix + "charset").value_or("UTF-8");
  if (!Charset::Exists(raw.charset)) {
    RejectOption(format.prefix + "charset", fmt::format("names an unknown character set, '{}'", Sample(raw.charset)));
  }
  if (Lowercase(raw.charset) == "utf-8" || Lowercase(raw.charset) == "utf8") raw.charset.clear();
  raw.big_endian = options.Choice(format.prefix + "endianness", {"big-endian", "little-endian"}) == "big-endian";
  raw.line_delimiter = options.Text(format.prefix + "line-delimiter").value_or("");
  format.options = std::move(raw);
}

void ReadAvro(Options& options, Format& format) {
  RequireStringKeys(format);
  format.options = ReadAvroOptions(options, format);
}

void ReadConfluent(Options& options, Format& format) {
  RequireStringKeys(format);
  format.options = ReadConfluentOptions(options, format, format.columns, /*in_union=*/false);
}

void OfferMarks(CdcOptions::Dialect dialect, Format& format) {
  format.metadata.push_back({std::string(cdc::kKeyMark), Type::Row({})});
  format.metadata.push_back({std::string(cdc::kContentMark), Type::BigInt()});
  if (dialect == CdcOptions::Dialect::kDebezium) {
    format.metadata.push_back({std::string(cdc::kPlaceholdersMark), Type::Boolean()});
  }
  if (dialect == CdcOptions::Dialect::kMaxwell) return;
  format.metadata.push_back({std::string(cdc::kTruncateMark), Type::Boolean()});
  format.metadata.push_back({std::string(cdc::kPositionMark), Type::Bytes()});
}

void ReadDebeziumAvro(Options& options, Format& format) {
  RequireStringKeys(format);
  const std::vector<Field> events = cdc::Envelope::Of(CdcOptions::Dialect::kDebezium).EventFields(format.columns);
  // Flink registers a union here, which a registry that checks compatibility lets no bare record follow.
  format.options = CdcOptions{.avro = ReadConfluentOptions(options, format, events, /*in_union=*/true)};
  format.changes = ChangelogMode::kRetract;
  OfferMarks(CdcOptions::Dialect::kDebezium, format);
}

void ReadProtobuf(Options& options, Format& format) { format.options = ReadProtobufOptions(options, format); }

std::vector<Field> CdcMetadata(CdcOptions::Dialect dialect) {
  const Type text = Type::String();
  const Type instant = Type::TimestampLtz(3);
  switch (dialect) {
    case CdcOptions::Dialect::kDebezium:
      return {{"schema", text},
              {"ingestion-timestamp", instant},
              {"source.timestamp", instant},
              {"source.database", text},
              {"source.schema", text},
              {"source.table", text},
              {"source.properties", Type::Map(text, text)}};
    case CdcOptions::Dialect::kOgg:
      return {{"table", text},
              {"primary-keys", Type::Array(text)},
              {"ingestion-timestamp", Type::TimestampLtz(6)},
              {"event-timestamp", Type::TimestampLtz(6)}};
    case CdcOptions::Dialect::kCanal:
      return {{"database", text},
              {"table", text},
              {"sql-type", Type::Map(text, Type::Int())},
              {"pk-names", Type::Array(text)},
              {"ingestion-timestamp", instant},
              {"event-timestamp", instant}};
    case CdcOptions::Dialect::kMaxwell:
      return {{"database", text},
              {"table", text},
              {"primary-key-columns", Type::Array(text)},
              {"ingestion-timestamp", instant}};
  }
  return {};
}

CdcOptions::Unit ReadUnit(Options& options, const std::string& key) {
  using enum CdcOptions::Unit;
  if (!options.Text(key)) return kUnknown;
  const std::string_view unit = options.Choice(key, {"millis", "micros", "nanos", "by-precision"});
  if (unit == "millis") return kMillis;
  if (unit == "micros") return kMicros;
  return unit == "nanos" ? kNanos : kByPrecision;
}

template <CdcOptions::Dialect kDialect>
void ReadCdc(Options& options, Format& format) {
  CdcOptions cdc{.dialect = kDialect, .json = ReadJsonOptions(options, format)};
  if (kDialect == CdcOptions::Dialect::kDebezium) {
    const std::string key = format.prefix + "schema-include";
    cdc.wrapped_with_schema = options.Bool(key);
    if (cdc.wrapped_with_schema && options.role() == Role::kSink) RejectOption(key, "is for reading only");
    cdc.timestamp_unit = ReadUnit(options, format.prefix + "timestamp-unit");
    cdc.time_unit = ReadUnit(options, format.prefix + "time-unit");
    cdc.base64_decimals = options.Choice(format.prefix + "decimal-encoding", {"text", "base64"}) == "base64";
  }
  if (kDialect == CdcOptions::Dialect::kCanal) {
    cdc.databases = Pattern::FromOption(options, format.prefix + "database.include");
    cdc.tables = Pattern::FromOption(options, format.prefix + "table.include");
  }
  format.options = std::move(cdc);
  format.changes = ChangelogMode::kRetract;
  format.metadata = CdcMetadata(kDialect);
  OfferMarks(kDialect, format);
}

struct FormatEntry {
  std::string_view name;
  void (*read)(Options&, Format&);
};

constexpr FormatEntry kFormats[] = {
    {"avro", ReadAvro},
    {"avro-confluent", ReadConfluent},
    {"canal-json", ReadCdc<CdcOptions::Dialect::kCanal>},
    {"csv", ReadCsv},
    {"debezium-avro-confluent", ReadDebeziumAvro},
    {"debezium-json", ReadCdc<CdcOptions::Dialect::kDebezium>},
    {"json", ReadJson},
    {"maxwell-json", ReadCdc<CdcOptions::Dialect::kMaxwell>},
    {"ogg-json", ReadCdc<CdcOptions::Dialect::kOgg>},
    {"orc", columnar::ReadOrcOptions},
    {"parquet", columnar::ReadParquetOptions},
    {"protobuf", ReadProtobuf},
    {"raw", ReadRaw},
};

const FormatEntry& FindFormat(std::string_view key, const std::string& written) {
  const std::string name = Lowercase(written);
  std::vector<std::string> names;
  for (const FormatEntry& entry : kFormats) {
    if (entry.name == name) return entry;
    names.emplace_back(entry.name);
  }
  const std::string choices = "use " + Alternatives(names);
  const std::string nearest = SuggestName(name, names);
  throw BadOption(key, Error(Fault::kQuery, fmt::format("unknown format '{}'", Sample(written)),
                             nearest.empty() ? choices : nearest));
}

// Whether its messages may hold any byte, and have no form in which a file can hold several.
bool NeedsFraming(const Format& format) {
  const auto* cdc = std::get_if<CdcOptions>(&format.options);
  return (cdc != nullptr && cdc->avro) || std::holds_alternative<ConfluentOptions>(format.options) ||
         std::holds_alternative<ProtobufOptions>(format.options);
}

Format ReadAnyFormat(Options& options, std::string_view key, std::vector<Field> columns, std::string_view topic) {
  const std::string name = options.Required(key);
  const std::string_view from_jar = options.FromJar(key);
  const FormatEntry* const entry = from_jar.empty() ? &FindFormat(key, name) : nullptr;
  Format format{.name = entry != nullptr ? std::string(entry->name) : name, .columns = std::move(columns)};
  format.prefix = fmt::format("{}{}.", key.substr(0, key.rfind("format")), format.name);
  if (!topic.empty()) format.default_subject = fmt::format("{}-{}", topic, key == "key.format" ? "key" : "value");
  for (const Field& column : format.columns) {
    if (column.type.HoldsVariant())
      RejectColumn(format, column, "keep the JSON text in a STRING, for PARSE_JSON to read");
    if (column.type.HoldsBitmap()) RejectColumn(format, column, "keep it as BYTES, with BITMAP_TO_BYTES");
  }
  if (entry != nullptr) {
    entry->read(options, format);
  } else {
    ReadJarFormat(from_jar, options, format);
  }
  return format;
}

}  // namespace

Format ReadFormat(Options& options, std::string_view key, std::vector<Field> columns, std::string_view topic) {
  Format format = ReadAnyFormat(options, key, std::move(columns), topic);
  if (format.IsColumnar()) RejectOption(key, "names a format of whole files", "use it with the filesystem connector");
  return format;
}

Format ReadFileFormat(Options& options, std::vector<Field> columns) {
  Format format = ReadAnyFormat(options, "format", std::move(columns), {});
  if (NeedsFraming(format))
    RefuseValue("format", format.name, "its messages have no form in a file: use it with Kafka");
  return format;
}

void RejectColumn(const Format& format, const Field& column, std::string_view why) {
  throw Error(Fault::kQuery, fmt::format("the {} format cannot hold column {} of type {}: {}", format.name,
                                         QuoteIdentifier(column.name), column.type.ToString(), why));
}

}  // namespace millrace::connectors
