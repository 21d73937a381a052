#include <fmt/format.h>

#include "connectors/formats/json/json.h"
#include "connectors/formats/json/json_text.h"
#include "functions/casts/to_text.h"

namespace millrace::connectors {
namespace {

using Numbers = functions::TextStyle::Numbers;

// A column, or a part of one.
struct Node {
  Node(const Field& field, std::string_view column_name) : type(field.type), column(column_name) {
    Buffer quoted;
    json::AppendQuoted(field.name, quoted, false);
    key = std::string(quoted.view()) + ':';
    for (const Field& child : type.children()) children.emplace_back(child, column);
  }

  Type type;
  std::string column;
  std::string key;  // Quoted, and with its colon.
  std::vector<Node> children;
};

class JsonEncoder final : public Encoder {
 public:
  JsonEncoder(const JsonOptions& options, const Format& format)
      : options_(options),
        prefix_(format.prefix),
        style_{.numbers = options.plain_decimals ? Numbers::kPlain : Numbers::kShortDecimals,
               .timestamp_separator = options.iso_timestamps ? 'T' : ' '} {
    for (const Field& column : format.columns) columns_.emplace_back(column, column.name);
  }

  void Encode(const ChangeBatch& batch, EncodedMessages& out) override {
    const Column rows(Type::Row({}), batch.columns, batch.rows);
    for (size_t row = 0; row < batch.rows; ++row) {
      WriteObject(rows, row, columns_, out.bytes());
      out.Finish();
    }
  }

 private:
  void WriteObject(const Column& rows, size_t row, const std::vector<Node>& fields, Buffer& out) const {
    out.Append('{');
    const size_t empty = out.size();
    for (size_t i = 0; i < fields.size(); ++i) {
      if (options_.omit_null_fields && rows.child(i).IsNull(row)) continue;
      if (out.size() > empty) out.Append(',');
      out.Append(fields[i].key);
      Write(rows.child(i), row, fields[i], out);
    }
    out.Append('}');
  }

  void Write(const Column& column, size_t row, const Node& node, Buffer& out) const {
    if (column.IsNull(row)) return out.Append("null");
    if (node.type.IsString()) return json::AppendQuoted(column.GetBytes(row), out);
    if (node.type.kind() == TypeKind::kRow) return WriteObject(column, row, node.children, out);
    if (node.type.kind() == TypeKind::kArray) return WriteArray(column, row, node, out);
    if (node.type.IsNested()) return WriteMap(column, row, node, out);
    const bool quoted = !functions::IsBareInJson(column, row, node.type);
    if (quoted) out.Append('"');
    functions::AppendScalarText(column, row, node.type, style_, out);
    if (quoted) out.Append('"');
  }

  void WriteArray(const Column& column, size_t row, const Node& node, Buffer& out) const {
    out.Append('[');
    for (uint32_t element = column.offsets()[row]; element < column.offsets()[row + 1]; ++element) {
      if (element > column.offsets()[row]) out.Append(',');
      Write(column.child(0), element, node.children[0], out);
    }
    out.Append(']');
  }

  void WriteMap(const Column& column, size_t row, const Node& node, Buffer& out) const {
    out.Append('{');
    const size_t empty = out.size();
    for (uint32_t entry = column.offsets()[row]; entry < column.offsets()[row + 1]; ++entry) {
      const bool null_key = column.child(0).IsNull(entry);
      if (null_key && options_.null_keys == JsonOptions::NullKeys::kDrop) continue;
      if (null_key && options_.null_keys == JsonOptions::NullKeys::kFail) {
        throw Error(Fault::kData,
                    fmt::format("column {}: JSON cannot hold a map whose key is NULL", QuoteIdentifier(node.column)),
                    fmt::format("set '{}map-null-key.mode' to 'DROP' or 'LITERAL'", prefix_));
      }
      if (out.size() > empty) out.Append(',');
      json::AppendQuoted(null_key ? options_.null_key_literal : column.child(0).GetBytes(entry), out);
      out.Append(':');
      Write(column.child(1), entry, node.children[1], out);
    }
    out.Append('}');
  }

  const JsonOptions options_;
  const std::string prefix_;
  const functions::TextStyle style_;
  std::vector<Node> columns_;
};

}  // namespace

std::unique_ptr<Encoder> MakeEncoder(const JsonOptions& options, const Format& format) {
  return std::make_unique<JsonEncoder>(options, format);
}

}  // namespace millrace::connectors
