#include <fmt/format.h>

#include <algorithm>

#include "client/infer/formats.h"
#include "connectors/formats/cdc/debezium_values.h"
#include "core/error.h"
#include "core/text/number_text.h"

namespace millrace::infer {
namespace {

using connectors::json::Tree;

struct Envelope {
  std::string_view format;
  std::vector<std::string_view> marks;  // Members that every event has.
  std::vector<std::string_view> rows;   // Members that hold a row, or an array of rows.
};

const std::vector<Envelope>& Envelopes() {
  static const std::vector<Envelope> kEnvelopes{{"debezium-json", {"op"}, {"after", "before"}},
                                                {"ogg-json", {"op_type"}, {"after", "before"}},
                                                {"canal-json", {"type", "database", "table", "isDdl"}, {"data"}},
                                                {"maxwell-json", {"type", "database", "table", "ts"}, {"data"}}};
  return kEnvelopes;
}

struct Document {
  Tree tree;
  int32_t partition = 0;
};

const Tree& PayloadOf(const Tree& tree) {
  const Tree* payload = tree.Find("payload");
  return payload != nullptr && tree.Find("schema") != nullptr ? *payload : tree;
}

const Envelope* EnvelopeOf(const std::vector<Document>& documents) {
  for (const Envelope& envelope : Envelopes()) {
    const auto fits = [&](const Document& document) {
      const auto has = [&](std::string_view name) { return PayloadOf(document.tree).Find(name) != nullptr; };
      return std::ranges::all_of(envelope.marks, has) && std::ranges::any_of(envelope.rows, has);
    };
    if (std::ranges::all_of(documents, fits)) return &envelope;
  }
  return nullptr;
}

// Returns how many rows the value holds.
size_t AddRows(const Tree& value, int32_t partition, Shape& shape) {
  size_t rows = 0;
  for (const Tree& row : value.kind == Tree::Kind::kArray ? std::span(value.items) : std::span(&value, 1)) {
    if (row.kind != Tree::Kind::kObject) continue;
    shape.AddJson(row, partition);
    ++rows;
  }
  return rows;
}

std::vector<Field> FieldsOfSchema(const Tree& schema);

// The SQL type for a Kafka Connect schema.
Type TypeOfSchema(const Tree& schema) {
  if (const auto* logical = connectors::cdc::ConnectType::Named(schema.TextOf("name"))) {
    const Tree* parameters = schema.Find("parameters");
    const auto number = [&](std::string_view name) {
      return parameters != nullptr ? ParseInteger<int32_t>(parameters->TextOf(name)).value_or(-1) : -1;
    };
    return logical->ColumnType(number("connect.decimal.precision"), number("scale"));
  }
  static const std::map<std::string_view, Type> kSimpleTypes{{"boolean", Type::Boolean()},
                                                             {"int8", Type(TypeKind::kTinyInt)},
                                                             {"int16", Type(TypeKind::kSmallInt)},
                                                             {"int32", Type::Int()},
                                                             {"int64", Type::BigInt()},
                                                             {"float", Type::Float()},
                                                             {"double", Type::Double()},
                                                             {"bytes", Type::Bytes()}};
  if (const auto simple = kSimpleTypes.find(schema.TextOf("type")); simple != kSimpleTypes.end()) return simple->second;
  if (const Tree* items = schema.Find("items")) return Type::Array(TypeOfSchema(*items));
  const Tree* keys = schema.Find("keys");
  const Tree* values = schema.Find("values");
  if (keys != nullptr && values != nullptr && keys->TextOf("type") == "string") {
    return Type::Map(Type::String(), TypeOfSchema(*values));
  }
  std::vector<Field> fields = FieldsOfSchema(schema);
  return fields.empty() ? Type::String() : Type::Row(std::move(fields));
}

std::vector<Field> FieldsOfSchema(const Tree& schema) {
  std::vector<Field> fields;
  const Tree* listed = schema.Find("fields");
  if (listed == nullptr) return fields;
  for (const Tree& field : listed->items) fields.push_back({std::string(field.TextOf("field")), TypeOfSchema(field)});
  return fields;
}

// None if the event has no schema of its rows.
std::vector<Field> EmbeddedColumns(const Tree& event) {
  const Tree* schema = event.Find("schema");
  const Tree* row = schema != nullptr ? connectors::cdc::FindRowSchema(*schema) : nullptr;
  return row != nullptr ? FieldsOfSchema(*row) : std::vector<Field>();
}

}  // namespace

std::vector<std::string> JsonKeyNames(std::string_view key) {
  const std::optional<Tree> tree = Tree::Parse(key);
  std::vector<std::string> names;
  if (!tree || PayloadOf(*tree).kind != Tree::Kind::kObject) return names;
  for (const Tree& member : PayloadOf(*tree).items) names.push_back(member.key);
  return names;
}

bool LooksLikeJson(std::span<const Record> records) {
  const auto opens = [](const Record& record) {
    const std::string_view text = TrimBlanks(record.bytes);
    return text.starts_with('{') || text == "[" ||
           (text.starts_with('[') && TrimBlanks(text.substr(1)).starts_with('{'));
  };
  return opens(records[0]) || std::ranges::count_if(records, opens) * 2 > std::ssize(records);
}

void InferJson(std::span<const Record> records, Draft& draft) {
  std::vector<Document> documents;
  for (const Record& record : records) {
    std::optional<Tree> tree = Tree::Parse(record.bytes);
    if (tree && tree->kind >= Tree::Kind::kArray) documents.push_back({*std::move(tree), record.partition});
  }
  if (documents.size() * 2 < records.size()) {
    throw Error(Fault::kData, "the input looks like JSON, but its lines or messages are not whole objects",
                "put each object on one line, as `jq -c .` does, or `jq -c '.[]'` for an array");
  }
  const Envelope* envelope = EnvelopeOf(documents);
  Shape shape;
  size_t rows = 0;
  for (const auto& [tree, partition] : documents) {
    if (envelope == nullptr) {
      rows += AddRows(tree, partition, shape);
      continue;
    }
    for (const std::string_view name : envelope->rows) {
      if (const Tree* row = PayloadOf(tree).Find(name)) rows += AddRows(*row, partition, shape);
    }
  }
  if (shape.members().empty()) throw Error(Fault::kData, "the JSON records have no fields");
  draft.is_changelog = envelope != nullptr;
  const std::string format(envelope != nullptr ? envelope->format : "json");
  const std::vector<Field> embedded =
      draft.is_changelog ? EmbeddedColumns(documents.back().tree) : std::vector<Field>();
  for (const Field& column : embedded) draft.AddColumn(column.name, column.type);
  if (embedded.empty()) draft.AddColumns(shape.members(), rows);
  draft.SetOption("format", format);
  if (format == "debezium-json" && &PayloadOf(documents[0].tree) != &documents[0].tree) {
    draft.SetOption("debezium-json.schema-include", "true");
  }
  if (shape.has_iso_timestamps()) draft.SetOption(format + ".timestamp-format.standard", "ISO-8601");
  if (const size_t bad = records.size() - documents.size(); bad > 0) {
    draft.notes.push_back(fmt::format("{} of the {} sampled records are not JSON objects, so such records are skipped.",
                                      bad, records.size()));
    draft.SetOption(format + ".ignore-parse-errors", "true");
  }
}

}  // namespace millrace::infer
