#include <algorithm>

#include "client/infer/formats.h"
#include "connectors/formats/avro/schema.h"

namespace millrace::infer {

void InferAvro(const connectors::avro::Schema& schema, const std::string& format, Draft& draft) {
  std::vector<Field> fields = schema.Columns();
  const auto after = std::ranges::find(fields, "after", &Field::name);
  draft.is_changelog = format == "avro-confluent" && after != fields.end() && after->type.kind() == TypeKind::kRow &&
                       std::ranges::count(fields, "op", &Field::name) > 0;
  if (draft.is_changelog) {
    const Type row = after->type;
    fields.assign(row.children().begin(), row.children().end());
  }
  for (const Field& field : fields) draft.AddColumn(field.name, field.type);
  draft.SetOption("format", draft.is_changelog ? "debezium-" + format : format);
  const auto time = std::ranges::find_if(
      fields, [](const Field& field) { return field.type.IsTimestamp() && !field.type.nullable(); });
  if (draft.is_changelog || time == fields.end()) return;
  draft.notes.emplace_back("The watermark is on the schema's first timestamp, and its delay is a guess.");
  if (time->type.precision() <= 3) return draft.AddWatermark(time->name, 0ms);
  draft.AddWatermark("event_time", 0ms,
                     "AS CAST(" + QuoteIdentifier(time->name) + " AS " + Type(time->type.kind(), 3).ToString() + ")");
}

}  // namespace millrace::infer
