#include "connectors/formats/cdc/row_contents.h"

#include "connectors/formats/avro/avro.h"
#include "connectors/formats/cdc/event_marks.h"
#include "connectors/formats/json/json.h"
#include "connectors/support/fields.h"
#include "core/data/row_encoding.h"
#include "core/ids.h"

namespace millrace::connectors::cdc {

RowContents::RowContents(const CdcOptions& options, const Format& format, Type key)
    : envelope_(Envelope::Of(options.dialect)), key_(std::move(key)) {
  std::vector<Field> columns = format.columns;
  for (Field& column : columns) column.type = column.type.Nullable();
  const Type row = options.avro ? Type::Row(std::move(columns)) : Type::Map(Type::String(), Type::String());
  const Type image = envelope_.sends_lists ? Type::Array(row) : row;
  const Projection images{
      .columns = {{std::string(envelope_.old_image), image}, {std::string(envelope_.new_image), image}}};
  decoder_ = options.avro ? MakeDecoder(*options.avro, format, images) : MakeDecoder(options.json, format, images);
}

void RowContents::Read(std::span<const Message> messages) { images_ = decoder_->Decode(messages); }

std::optional<uint64_t> RowContents::Of(uint32_t message, uint32_t event, bool is_old, uint32_t row) const {
  const Column& images = *images_.changes.columns[is_old ? 0 : 1];
  const uint32_t image = images_.Begin(message) + event;
  if (image >= images_.ends[message] || images.IsNull(image)) return std::nullopt;
  if (!envelope_.sends_lists) return ContentOf(images, image);
  const uint32_t item = images.offsets()[image] + row;
  if (item >= images.offsets()[image + 1]) return std::nullopt;
  return ContentOf(images.child(0), item);
}

// Takes a ROW, or a MAP from the names of fields to their text. The order of the fields does not count.
uint64_t RowContents::ContentOf(const Column& rows, uint32_t row) const {
  uint64_t sum = 0;
  bool has_values = false;
  Buffer bytes;
  const auto add = [&](std::string_view name, const Column& values, uint32_t index) {
    bytes.Clear();
    bytes.AppendSized(name);
    EncodeValue(values, index, bytes);
    sum += HashBytes(bytes.view());
    has_values = has_values || (!values.IsNull(index) && !FindField(key_.children(), name));
  };
  if (rows.type().kind() == TypeKind::kRow) {
    for (size_t i = 0; i < rows.child_count(); ++i) add(rows.type().children()[i].name, rows.child(i), row);
  } else {
    for (uint32_t entry = rows.offsets()[row]; entry < rows.offsets()[row + 1]; ++entry) {
      add(rows.child(0).GetBytes(entry), rows.child(1), entry);
    }
  }
  return has_values ? sum | kHasValuesBit : sum & ~kHasValuesBit;
}

}  // namespace millrace::connectors::cdc
