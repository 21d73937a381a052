#include <fmt/format.h>

#include "core/error_codes.h"
#include "functions/base64.h"
#include "functions/display.h"
#include "jobmanager/gateway/json_values.h"
#include "jobmanager/rest/json.h"
#include "jobmanager/rest/router.h"
#include "jobmanager/rest/wire.h"
#include "proto/convert.h"

namespace millrace {
namespace {

using Kind = PlannedStatement::Kind;

// In the order of TypeKind, RowKind and ResultPage::State.
constexpr const char* kTypeRoots[] = {"NULL",
                                      "BOOLEAN",
                                      "TINYINT",
                                      "SMALLINT",
                                      "INTEGER",
                                      "BIGINT",
                                      "FLOAT",
                                      "DOUBLE",
                                      "DECIMAL",
                                      "CHAR",
                                      "VARCHAR",
                                      "BINARY",
                                      "VARBINARY",
                                      "DATE",
                                      "TIME_WITHOUT_TIME_ZONE",
                                      "TIMESTAMP_WITHOUT_TIME_ZONE",
                                      "TIMESTAMP_WITH_LOCAL_TIME_ZONE",
                                      "INTERVAL_YEAR_MONTH",
                                      "INTERVAL_DAY_TIME",
                                      "ARRAY",
                                      "MAP",
                                      "MULTISET",
                                      "ROW"};
constexpr const char* kRowKinds[] = {"INSERT", "UPDATE_BEFORE", "UPDATE_AFTER", "DELETE"};
constexpr const char* kResultTypes[] = {"NOT_READY", "PAYLOAD", "EOS"};

Json LogicalType(const Type& type) {
  if (type.IsVariant() || type.IsBitmap()) return LogicalType(Type::String().WithNullable(type.nullable()));
  Json json{{"type", kTypeRoots[static_cast<size_t>(type.kind())]}, {"nullable", type.nullable()}};
  if (type.HasLength()) json["length"] = type.length();
  if (type.IsTimestamp() || type.kind() == TypeKind::kTime) json["precision"] = type.precision();
  if (type.kind() == TypeKind::kDecimal) json.update({{"precision", type.precision()}, {"scale", type.scale()}});
  if (type.kind() == TypeKind::kIntervalYearMonth) json.update({{"precision", 4}, {"resolution", "YEAR_TO_MONTH"}});
  if (type.kind() == TypeKind::kIntervalDayTime) {
    json.update({{"precision", 6}, {"fractionalPrecision", 3}, {"resolution", "DAY_TO_SECOND"}});
  }
  if (type.kind() == TypeKind::kArray || type.kind() == TypeKind::kMultiset)
    json["elementType"] = LogicalType(type.child(0));
  if (type.kind() == TypeKind::kMap) {
    json.update({{"keyType", LogicalType(type.child(0))}, {"valueType", LogicalType(type.child(1))}});
  }
  if (type.kind() == TypeKind::kRow) {
    json["fields"] = Json::array();
    for (const Field& field : type.children()) {
      json["fields"].push_back({{"name", field.name}, {"fieldType", LogicalType(field.type)}});
    }
  }
  return json;
}

// Written as text, since a JSON number in memory would not keep a DECIMAL's digits.
std::string RowsToJson(const ResultPage& page, std::string_view row_format) {
  const TimeZone zone = TimeZone::Named(page.header.time_zone);
  std::vector<ColumnPtr> texts;
  for (size_t i = 0; i < page.rows.columns.size(); ++i) {
    const ColumnPtr& values = page.rows.columns[i];
    const Type& type = page.header.fields[i].type;
    texts.push_back(row_format != "JSON" ? ToJsonTexts(Display(values, type, zone), Type::String(), {})
                                         : ToJsonTexts(values, type, {zone, true}));
  }
  std::string rows;
  for (size_t row = 0; row < page.rows.rows; ++row) {
    rows += fmt::format(R"({}{{"kind":"{}","fields":[)", row > 0 ? "," : "",
                        kRowKinds[static_cast<size_t>(page.rows.kind(row))]);
    for (size_t i = 0; i < texts.size(); ++i) {
      const std::string_view text = texts[i]->GetBytes(row);
      rows.append(i > 0 ? "," : "").append(row_format == "PLAIN_TEXT" && text == "null" ? R"("<NULL>")" : text);
    }
    rows += "]}";
  }
  return rows;
}

Json Columnar(const ResultPage& page) {
  const ResultHeader& header = page.header;
  Buffer batch;
  SerializeBatch(page.rows, batch);
  return {{"kind", header.kind},
          {"type", functions::Base64Of(ToProto(Type::Row(header.fields)).SerializeAsString())},
          {"timeZone", header.time_zone},
          {"isStreaming", header.is_streaming},
          {"isBounded", header.is_bounded},
          {"warnings", header.warnings},
          {"updates", header.updates},
          {"batch", functions::Base64Of(batch.view())}};
}

Buffer FromBase64(const std::string& text) {
  Buffer bytes;
  if (!functions::DecodeBase64(text, bytes)) throw Error(Fault::kEnvironment, "the job manager's answer is malformed");
  return bytes;
}

std::string ScalarText(const std::string& name, const Json& value) {
  if (value.is_structured())
    throw RestRefusal{400, {Fault::kQuery, fmt::format("'{}' must be a string", Sample(name))}};
  return value.is_string() ? value.get<std::string>() : value.dump();
}

}  // namespace

std::string ToJson(const FlatObject& object) {
  Json json = Json::object();
  for (const auto& [name, value] : object.strings) json[name] = value;
  for (const auto& [name, map] : object.maps) json[name] = map;
  return Dump(json);
}

FlatObject FlatObjectFromJson(std::string_view body) {
  constexpr int kMaxDepth = 4;
  const auto refuse_depth = [](int depth, Json::parse_event_t, const Json&) {
    if (depth > kMaxDepth) throw RestRefusal{400, {Fault::kQuery, "the JSON body is nested too deeply"}};
    return true;
  };
  const Json json = Json::parse(body.empty() ? "{}" : body, refuse_depth, false);
  if (!json.is_object()) throw RestRefusal{400, {Fault::kQuery, "the body is not a JSON object"}};
  FlatObject object;
  for (const auto& [name, value] : json.items()) {
    if (value.is_object()) {
      for (const auto& [key, entry] : value.items()) object.maps[name][key] = ScalarText(key, entry);
    } else if (!value.is_null()) {
      object.strings[name] = ScalarText(name, value);
    }
  }
  return object;
}

std::string PageToJson(const ResultPage& page, std::string_view row_format, const std::string& next_uri) {
  const ResultHeader& header = page.header;
  Json json{{"resultType", kResultTypes[static_cast<size_t>(page.state)]}};
  if (page.state != ResultPage::State::kEnd) json["nextResultUri"] = next_uri;
  if (page.state == ResultPage::State::kNotReady) return Dump(json);
  json["isQueryResult"] = header.kind == Kind::kQuery;
  json["resultKind"] = header.kind == Kind::kDone ? "SUCCESS" : "SUCCESS_WITH_CONTENT";
  if (!header.job_id.empty()) json["jobID"] = header.job_id;
  if (row_format == kColumnarRowFormat) {
    json["millrace"] = Columnar(page);
    return Dump(json);
  }
  json["millrace"] = {{"warnings", header.warnings}, {"updates", header.updates}, {"isBounded", header.is_bounded}};
  for (const auto& [column, order] : header.order) {
    json["millrace"]["order"].push_back({{"column", column ? Json(*column) : Json()},
                                         {"descending", order.descending},
                                         {"nullsLast", order.nulls_last}});
  }
  Json columns = Json::array();
  for (const Field& field : header.fields) {
    columns.push_back({{"name", field.name}, {"logicalType", LogicalType(field.type)}, {"comment", nullptr}});
  }
  return fmt::format(R"({{"results":{{"columns":{},"rowFormat":"{}","data":[{}]}},{})", Dump(columns), row_format,
                     RowsToJson(page, row_format), Dump(json).substr(1));
}

std::string StatementErrorToJson(const Error& error, const std::optional<TextRange>& range) {
  Json json = Json::parse(ErrorToJson(error));
  if (const ErrorDetails& details = error.details(); details.code == ErrorCode::kBadOption) {
    json["millrace"]["option"] = {{"table", details.table}, {"key", details.subject}};
  }
  if (range) {
    json["millrace"]["position"] = {{"line", range->line},
                                    {"column", range->column},
                                    {"endLine", range->end_line},
                                    {"endColumn", range->end_column}};
  }
  return Dump(json);
}

std::string WithoutExtensions(const std::string& body) {
  Json json = Json::parse(body, nullptr, false);
  return json.is_object() && json.erase("millrace") > 0 ? Dump(json) : body;
}

std::string StatementsToJson(const std::vector<ScriptStatement>& statements) {
  Json list = Json::array();
  for (const ScriptStatement& each : statements) list.push_back({{"text", each.text}, {"firstLine", each.first_line}});
  return Dump({{"statements", list}});
}

std::string CandidatesToJson(const std::vector<std::string>& candidates) { return Dump({{"candidates", candidates}}); }

std::vector<std::string> CandidatesFromJson(std::string_view body) { return Json::parse(body).at("candidates"); }

ResultPage PageFromJson(std::string_view body) {
  const Json json = Json::parse(body);
  if (json.at("resultType") == "NOT_READY") return {};
  const Json& columnar = json.at("millrace");
  pb::Type stored;
  if (!stored.ParseFromString(FromBase64(columnar.at("type")).view())) {
    throw Error(Fault::kEnvironment, "the job manager sent a result whose type cannot be read");
  }
  const Type row = FromProto(stored);
  return {json.at("resultType") == "EOS" ? ResultPage::State::kEnd : ResultPage::State::kRows,
          {.kind = columnar.at("kind"),
           .fields = {row.children().begin(), row.children().end()},
           .time_zone = columnar.at("timeZone"),
           .is_streaming = columnar.at("isStreaming"),
           .job_id = json.value("jobID", ""),
           .is_bounded = columnar.at("isBounded"),
           .warnings = columnar.at("warnings"),
           .updates = columnar.at("updates")},
          DeserializeBatch(FromBase64(columnar.at("batch")).view(), TypesOf(row.children()))};
}

}  // namespace millrace
