#include <algorithm>

#include "client/infer/formats.h"
#include "connectors/formats/avro/schema.h"

namespace millrace::infer {
namespace {

// A column that has held only NULLs may have no type of its own.
Type WithStringsForNulls(const Type& type) {
  if (type.kind() == TypeKind::kNull) return Type::String();
  if (!type.IsNested()) return type;
  std::vector<Field> children(type.children().begin(), type.children().end());
  for (Field& child : children) child.type = WithStringsForNulls(child.type);
  return type.WithChildren(std::move(children));
}

}  // namespace

void InferAvro(const connectors::avro::Schema& schema, const std::string& format, Draft& draft) {
  const std::vector<Field> fields = schema.Columns();
  const auto after = std::ranges::find(fields, "after", &Field::name);
  draft.is_changelog = format == "avro-confluent" && after != fields.end() && after->type.kind() == TypeKind::kRow &&
                       std::ranges::count(fields, "op", &Field::name) > 0;
  if (draft.is_changelog) {
    InferDeclared(after->type.children(), "debezium-" + format, draft);
  } else {
    InferDeclared(fields, format, draft);
  }
}

void InferDeclared(std::span<const Field> fields, const std::string& format, Draft& draft) {
  for (const Field& field : fields) draft.AddColumn(field.name, WithStringsForNulls(field.type));
  draft.SetOption("format", format);
  const auto time = std::ranges::find_if(
      fields, [](const Field& field) { return field.type.IsTimestamp() && !field.type.nullable(); });
  if (draft.is_changelog || time == fields.end()) return;
  draft.notes.emplace_back("The watermark is on the schema's first timestamp, and its delay is a guess.");
  if (time->type.precision() <= 3) return draft.AddWatermark(time->name, 0ms);
  draft.AddWatermark("event_time", 0ms,
                     "AS CAST(" + QuoteIdentifier(time->name) + " AS " + Type(time->type.kind(), 3).ToString() + ")");
}

}  // namespace millrace::infer
