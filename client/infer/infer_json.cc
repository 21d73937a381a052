#include <fmt/format.h>

#include <algorithm>

#include "client/infer/formats.h"
#include "core/error.h"
#include "core/number_text.h"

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

}  // namespace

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
  draft.AddColumns(shape.members(), rows);
  const std::string format(envelope != nullptr ? envelope->format : "json");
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
