#include <algorithm>

#include "connectors/formats/avro/avro.h"
#include "connectors/formats/cdc/cdc.h"
#include "connectors/formats/cdc/envelope.h"
#include "connectors/formats/json/json.h"

namespace millrace::connectors {
namespace {

// Puts each row in an envelope, and has that encoded as a plain row.
class CdcEncoder final : public Encoder {
 public:
  CdcEncoder(const CdcOptions& options, const Format& format)
      : envelope_(cdc::Envelope::Of(options.dialect)), row_type_(Type::Row(format.columns)) {
    const Format events{.name = format.name, .prefix = format.prefix, .columns = envelope_.EventFields(format.columns)};
    events_encoder_ = options.avro ? MakeEncoder(*options.avro, events) : MakeEncoder(options.json, events);
  }

  void Check() override { events_encoder_->Check(); }

  void Encode(const ChangeBatch& batch, EncodedMessages& out) override {
    const ColumnPtr rows = Share(Column(row_type_, batch.columns, batch.rows));
    ChangeBatch events{.rows = batch.rows};
    if (envelope_.sends_differences) {
      events.columns = {envelope_.sends_lists ? AsLists(*rows) : rows};
    } else {
      events.columns = {Side(*rows, batch, true), Side(*rows, batch, false)};
    }
    Column operations(Type::String());
    const std::string_view insert = NameOf(cdc::Action::kInsert);
    const std::string_view remove = NameOf(cdc::Action::kDelete);
    for (size_t row = 0; row < batch.rows; ++row)
      operations.AppendBytes(IsRetraction(batch.kind(row)) ? remove : insert);
    events.columns.push_back(Share(std::move(operations)));
    events_encoder_->Encode(events, out);
  }

 private:
  std::string_view NameOf(cdc::Action action) const {
    const auto is_it = [&](const cdc::Operation& operation) { return operation.action == action; };
    return std::find_if(envelope_.operations.begin(), envelope_.operations.end(), is_it)->name;
  }

  // The rows that are retractions, or those that are not, with NULL for the others.
  static ColumnPtr Side(const Column& rows, const ChangeBatch& batch, bool retractions) {
    std::vector<uint32_t> picks(batch.rows);
    for (uint32_t row = 0; row < batch.rows; ++row)
      picks[row] = IsRetraction(batch.kind(row)) == retractions ? row : kNoRow;
    return Gather(rows, picks);
  }

  ColumnPtr AsLists(const Column& rows) const {
    Column lists(Type::Array(row_type_));
    for (size_t row = 0; row < rows.size(); ++row) {
      lists.mutable_child(0).AppendFrom(rows, row);
      lists.FinishList();
    }
    return Share(std::move(lists));
  }

  const cdc::Envelope& envelope_;
  const Type row_type_;
  std::unique_ptr<Encoder> events_encoder_;
};

}  // namespace

std::unique_ptr<Encoder> MakeEncoder(const CdcOptions& options, const Format& format) {
  return std::make_unique<CdcEncoder>(options, format);
}

}  // namespace millrace::connectors
