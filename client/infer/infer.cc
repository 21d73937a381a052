#include "client/infer/infer.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>

#include "client/commands/process.h"
#include "client/engine.h"
#include "client/infer/formats.h"
#include "connectors/filesystem/paths.h"
#include "connectors/formats/avro/container.h"
#include "connectors/formats/avro/registry.h"
#include "connectors/formats/avro/schema.h"
#include "connectors/formats/columnar/columnar.h"
#include "connectors/formats/input_file.h"
#include "connectors/security/secrets.h"
#include "core/log.h"
#include "core/text/number_text.h"
#include "core/text/utf8.h"
#include "io/storage.h"
#include "io/url.h"
#include "planner/diagnostics.h"

namespace millrace {
namespace {

using infer::Draft;
using infer::Record;

constexpr size_t kMostSampledBytes = 32 << 20;
constexpr size_t kConfluentHeaderBytes = 5;

// Runs a query of the table, whose name is t, for as long as `take` returns true.
void Query(const Draft& table, const std::string& query, const std::function<bool(const ChangeBatch&)>& take) {
  const std::unique_ptr<Engine> engine = StartLocalEngine({}, "");
  for (const std::string& sql : {table.ToSql("t"), query}) {
    const std::unique_ptr<Statement> statement = engine->Execute(sql, 1);
    for (ResultPage page; page.state != ResultPage::State::kEnd; page = statement->Next()) {
      if (StopSignal() != 0) throw Error(Fault::kEnvironment, "interrupted");
      if (page.header.kind == PlannedStatement::Kind::kQuery && page.rows.rows > 0 && !take(page.rows)) return;
    }
  }
}

bool IsText(std::string_view bytes) {
  const auto is_control = [](unsigned char c) { return c < '\t' || (c > '\r' && c < 0x1A); };
  return std::ranges::none_of(bytes.substr(0, 1000), is_control);
}

void AddPartitions(std::string_view below_root, Draft& draft) {
  const std::vector<std::string> folders =
      absl::StrSplit(std::string(below_root.substr(0, below_root.rfind('/'))), '/');
  for (const std::string& folder : folders) {
    if (folder.find('=') == std::string::npos) continue;
    const std::string name = PercentDecoded(folder.substr(0, folder.find('=')));
    if (std::ranges::count(draft.columns, name, &Draft::Column::name) == 0) draft.AddColumn(name, Type::String());
    draft.partition_keys.push_back(name);
  }
}

void InferText(connectors::InputFile file, const InferArguments& arguments, Draft& draft) {
  file.ReadAsText();
  bool is_cut = true;
  while (is_cut && file.window().size() < kMostSampledBytes) is_cut = file.Fill();
  const std::string_view text = file.window();
  if (!IsText(text))
    throw Error(Fault::kData, "the file is neither text nor in a format that Millrace knows",
                "Millrace reads JSON lines, CSV, Avro, Parquet and ORC");
  std::vector<Record> lines;
  size_t taken = 0;
  while (taken < text.size() && lines.size() <= arguments.records) {
    const size_t end = std::min(text.find_first_of("\r\n", taken), text.size());
    if (end == text.size() && is_cut) break;
    if (const std::string_view line = TrimBlanks(text.substr(taken, end - taken)); !line.empty())
      lines.push_back({std::string(line)});
    taken = end + 1;
  }
  if (lines.empty()) throw Error(Fault::kData, "the file has no line to sample");
  if (infer::LooksLikeJson(lines)) return infer::InferJson(lines, draft);
  infer::InferCsv(text.substr(0, taken), is_cut || taken < text.size(), arguments.has_header, draft);
}

Draft InferFile(const InferArguments& arguments) {
  const std::string path = StoragePath(arguments.path);
  const std::optional<FileInfo> root = Storage().Stat(path);
  if (!root)
    throw Error(Fault::kEnvironment, fmt::format("there is no file {}", path), "for a topic, give --topic NAME");
  const std::vector<FileInfo> files = connectors::ListDataFiles(Storage(), *root);
  const auto first = std::ranges::find_if(files, [](const FileInfo& file) { return file.size > 0; });
  if (first == files.end()) throw Error(Fault::kData, fmt::format("{} is empty", path));
  Draft draft{.options = {{"connector", "filesystem"}, {"path", path}}};
  try {
    connectors::InputFile file(Storage(), first->path);
    if (file.Ensure(4) && file.window().starts_with("Obj\x01")) {
      infer::InferAvro(connectors::avro::ReadContainerSchema(std::move(file)), "avro", draft);
    } else if (const auto format = connectors::columnar::FormatStartingWith(file.window())) {
      infer::InferDeclared(connectors::columnar::ReadColumns(*format, Storage(), first->path), std::string(*format),
                           draft);
    } else {
      InferText({Storage(), first->path}, arguments, draft);
    }
  } catch (const Error& error) {
    throw error.Within(first->path);
  }
  if (root->is_directory) AddPartitions(first->path.substr(path.size()), draft);
  return draft;
}

std::vector<Record> SampleTopic(const InferArguments& arguments, Draft table, size_t& tombstones) {
  table.columns = {{"bytes", "BYTES"}, {"part", "INT METADATA FROM 'partition'"}, {"key_bytes", "BYTES"}};
  for (const auto& [key, value] : arguments.options) {
    if (key.starts_with("properties.") || key.starts_with("scan.")) table.SetOption(key, value);
  }
  table.SetOption("key.format", "raw");
  table.SetOption("key.fields", "key_bytes");
  table.SetOption("value.format", "raw");
  table.SetOption("value.fields-include", "EXCEPT_KEY");
  table.SetOption("scan.bounded.mode", "latest-offset");
  std::vector<Record> records;
  size_t bytes = 0;
  Query(table, "SELECT * FROM t", [&](const ChangeBatch& rows) {
    for (size_t row = 0; row < rows.rows && records.size() < arguments.records; ++row) {
      tombstones += rows.columns[0]->IsNull(row);
      if (rows.columns[0]->IsNull(row)) continue;
      records.push_back({std::string(rows.columns[0]->GetBytes(row)), rows.columns[1]->Get<int32_t>(row),
                         std::string(rows.columns[2]->GetBytes(row))});
      bytes += records.back().bytes.size() + records.back().key.size();
    }
    return records.size() < arguments.records && bytes < kMostSampledBytes;
  });
  if (records.empty())
    throw Error(Fault::kData, fmt::format("the topic {} has no messages to sample", arguments.topic));
  return records;
}

bool HasSchemaId(const std::string& bytes) { return bytes.size() >= kConfluentHeaderBytes && bytes[0] == 0; }

uint32_t SchemaIdOf(std::string_view bytes) {
  return __builtin_bswap32(ByteReader(bytes.substr(1)).ReadFixed<uint32_t>());
}

// The last that is not empty. A truncate has none.
std::string LastKey(const std::vector<Record>& records) {
  const auto keyed =
      std::find_if(records.rbegin(), records.rend(), [](const Record& each) { return !each.key.empty(); });
  return keyed != records.rend() ? keyed->key : "";
}

// Debezium keys each message by the columns of its table's primary key.
void SetPrimaryKey(std::vector<std::string> names, Draft& draft) {
  const auto is_column = [&](const std::string& name) {
    return std::ranges::count(draft.columns, name, &Draft::Column::name) > 0;
  };
  if (draft.is_changelog && std::ranges::all_of(names, is_column)) draft.primary_key = std::move(names);
}

// By the schema that was registered last, of those in the sample.
void InferFromRegistry(const std::vector<Record>& records, const InferArguments& arguments, Draft& draft) {
  if (arguments.registry.empty()) {
    throw Error(Fault::kQuery, "the messages name their schemas in a registry", "give its address with --registry URL");
  }
  uint32_t id = 0;
  for (const Record& record : records) id = std::max(id, SchemaIdOf(record.bytes));
  OptionMap values{{"format", "avro-confluent"},
                   {"avro-confluent.url", arguments.registry},
                   {"avro-confluent.retry-timeout", "5 s"}};
  for (const auto& [key, value] : arguments.options)
    values[key.starts_with("debezium-") ? key.substr(key.find('-') + 1) : key] = value;
  connectors::Options options(values, connectors::Role::kSource, TaskLease());
  const connectors::Format format = connectors::ReadFormat(options, "format", {{"any", Type::Int()}});
  connectors::avro::Registry registry(std::get<connectors::ConfluentOptions>(format.options).registry);
  infer::InferAvro(registry.Fetch(static_cast<int32_t>(id)), "avro-confluent", draft);
  draft.SetOption(draft.is_changelog ? "debezium-avro-confluent.url" : "avro-confluent.url", arguments.registry);
  if (const std::string key = LastKey(records); draft.is_changelog && HasSchemaId(key)) {
    const connectors::avro::Schema schema = registry.Fetch(static_cast<int32_t>(SchemaIdOf(key)));
    std::vector<std::string> names;
    for (const connectors::avro::Member& field : schema.root().WithoutNull().members) names.push_back(field.name);
    SetPrimaryKey(std::move(names), draft);
  }
}

Draft InferTopic(const InferArguments& arguments) {
  Draft draft{.options = {{"connector", "kafka"},
                          {"topic", arguments.topic},
                          {"properties.bootstrap.servers", arguments.brokers},
                          {"scan.startup.mode", "earliest-offset"}}};
  size_t tombstones = 0;
  const std::vector<Record> records = SampleTopic(arguments, draft, tombstones);
  if (std::ranges::all_of(records, HasSchemaId, &Record::bytes)) {
    InferFromRegistry(records, arguments, draft);
  } else if (infer::LooksLikeJson(records)) {
    infer::InferJson(records, draft);
  } else {
    std::string text;
    for (const Record& record : records) text += record.bytes + "\n";
    try {
      if (!IsText(text) || !utf8::IsValid(text)) throw Error(Fault::kData, "they are not text");
      infer::InferCsv(text, false, false, draft);
    } catch (const Error& error) {
      draft.notes.push_back(fmt::format("The messages are not JSON, CSV or a registry's Avro: {}.", error.what()));
      draft.AddColumn("message", utf8::IsValid(text) ? Type::String() : Type::Bytes());
      draft.SetOption("format", "raw");
    }
  }
  if (draft.primary_key.empty()) SetPrimaryKey(infer::JsonKeyNames(LastKey(records)), draft);
  if (draft.is_changelog) return draft;
  if (tombstones > 0)
    draft.notes.emplace_back(
        "Some messages have no value. If they delete their key, use 'upsert-kafka' with a PRIMARY KEY.");
  if (draft.watermark.empty())
    draft.AddWatermark("event_time", 0ms, "TIMESTAMP_LTZ(3) METADATA FROM 'timestamp' VIRTUAL");
  return draft;
}

void Try(Draft draft, const InferArguments& arguments) try {
  if (!arguments.topic.empty()) draft.SetOption("scan.bounded.mode", "latest-offset");
  size_t rows = 0;
  Query(draft, "SELECT * FROM t", [&](const ChangeBatch& batch) {
    rows += batch.rows;
    return rows < arguments.records;
  });
} catch (const Error& error) {
  if (error.fault() != Fault::kData) throw;
  log::Warning("the table does not read all of the input; a larger --sample may help: {}", Describe(error));
}

std::string PlainName(std::string_view text) {
  std::string name(text);
  std::ranges::replace_if(name, [](char c) { return !absl::ascii_isalnum(c) && (c & 0x80) == 0; }, '_');
  return name.empty() ? "t" : name;
}

}  // namespace

std::string InferTable(const InferArguments& arguments) {
  Draft draft = arguments.topic.empty() ? InferFile(arguments) : InferTopic(arguments);
  for (const auto& [key, value] : arguments.options) draft.SetOption(key, value);
  Try(draft, arguments);
  for (auto& [key, value] : draft.options) {
    if (connectors::MentionsSecret(value)) continue;
    if (!IsSecretKey(key) && (!key.ends_with("url") || planner::MaskSecrets(value) == value)) continue;
    value = fmt::format("${{secret:{}}}", PlainName(key));
    draft.notes.push_back(
        fmt::format("Put the value of '{}' in MILLRACE_SECRET_{}.", key, absl::AsciiStrToUpper(PlainName(key))));
  }
  if (!arguments.table.empty()) return draft.ToSql(arguments.table);
  const std::string file(arguments.topic.empty() ? FileName(StoragePath(arguments.path)) : "");
  return draft.ToSql(PlainName(arguments.topic.empty() ? file.substr(0, file.find('.')) : arguments.topic));
}

}  // namespace millrace
