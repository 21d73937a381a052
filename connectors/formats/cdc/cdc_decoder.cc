#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "connectors/formats/avro/avro.h"
#include "connectors/formats/cdc/cdc.h"
#include "connectors/formats/cdc/debezium_values.h"
#include "connectors/formats/cdc/envelope.h"
#include "connectors/formats/cdc/event_marks.h"
#include "connectors/formats/cdc/row_contents.h"
#include "connectors/formats/json/json.h"
#include "connectors/formats/map_keys.h"
#include "connectors/support/fields.h"

// Events are first decoded as plain rows, with a column for each field of the envelope. The changes are then gathered
// from those columns.
namespace millrace::connectors {
namespace {

using cdc::Action;

// The first fields of an event. Those that metadata is read from follow.
enum EventField : uint8_t { kOldImage, kNewImage, kOperation };

// A change to emit. Rows are numbered through the new images and then through the old ones.
struct Change {
  RowKind kind;
  uint32_t event;
  uint32_t row;  // kNoRow for a delete with no image.
  bool truncates = false;
};

// The -U of an update whose old image holds only the fields that changed.
struct PartialImage {
  uint32_t change;
  uint32_t old_row;
  uint32_t new_row;
};

class CdcDecoder final : public Decoder {
 public:
  CdcDecoder(const CdcOptions& options, const Format& format, const Projection& projection)
      : options_(options), envelope_(cdc::Envelope::Of(options.dialect)), format_(format), projection_(projection) {
    std::vector<Field> image = projection.columns;
    if (options.dialect == CdcOptions::Dialect::kDebezium && !options.avro) ReadAsText(image);
    std::vector<Field> old_image = image;
    for (const Field& key : projection.metadata) {
      if (key.name == cdc::kKeyMark) TakeKey(key.type, old_image);
    }
    fields_ = {{std::string(envelope_.old_image), ImageOf(Type::Row(old_image))},
               {std::string(envelope_.new_image), ImageOf(Type::Row(image))},
               {std::string(envelope_.operation), Type::String()}};
    for (const Field& key : projection.metadata) {
      if (!cdc::IsMark(key.name)) ReadField(cdc::MetadataSource(options.dialect, key));
    }
    // The origin's fields come last, so that each is read in the form that metadata needs.
    if (has_key_) {
      for (const Field& field : cdc::OriginFields(options.dialect, options.avro.has_value())) {
        origin_fields_.push_back(ReadField(field));
      }
    }
    if (values_ && options.wrapped_with_schema) schema_field_ = ReadField({"schema", Type::String()});
    std::vector<Field> outermost = fields_;
    if (options.wrapped_with_schema) {
      outermost = {{"payload", Type::Row(fields_)}};
      if (FindField(fields_, "schema")) outermost.push_back({"schema", Type::String()});
    }
    const Projection events{.columns = outermost,
                            .max_record_bytes = projection.max_record_bytes,
                            .stops_when_full = projection.stops_when_full};
    events_decoder_ =
        options.avro ? MakeDecoder(*options.avro, format, events) : MakeDecoder(options_.json, format_, events);
    if (options.databases || options.tables) {
      names_decoder_ = MakeJson({{"database", Type::String()}, {"table", Type::String()}});
    }
    if (envelope_.sends_differences) {
      changed_decoder_ = MakeJson({{fields_[kOldImage].name, ImageOf(Type::Map(Type::String(), Type::String()))}});
    }
  }

  void Check() override { events_decoder_->Check(); }

  Decoded Decode(std::span<const Message> messages) override {
    if (names_decoder_) messages = WithoutOtherTables(messages);
    Decoded events = events_decoder_->Decode(messages);
    messages = messages.first(events.ends.size());
    const ColumnPtr payloads = options_.wrapped_with_schema ? Unwrap(events.changes) : nullptr;
    events_ = events.changes.columns;
    changes_.clear();
    partial_images_.clear();
    for (auto& [index, column] : converted_) column = Column(projection_.columns[index].type);
    Decoded result{.rejected = std::move(events.rejected), .tolerated = events.tolerated};
    for (uint32_t i = 0; i < messages.size(); ++i) {
      const size_t partial_images = partial_images_.size();
      try {
        for (uint32_t event = events.Begin(i); event < events.ends[i]; ++event) {
          if (IsWrappedTombstone(payloads, event, messages[i])) continue;
          const size_t first_change = changes_.size();
          AddChanges(event);
          if (values_) result.tolerated += Convert(event, first_change, messages[i]);
        }
      } catch (const Error& error) {
        changes_.resize(result.Begin(i));
        partial_images_.resize(partial_images);
        for (auto& [index, column] : converted_) column.Truncate(changes_.size());
        Reject(error, i, messages[i], result);
      }
      result.ends.push_back(static_cast<uint32_t>(changes_.size()));
    }
    std::sort(result.rejected.begin(), result.rejected.end(), [](auto& a, auto& b) { return a.message < b.message; });
    if (has_key_) contents_ = ReadContents(messages, events, result);
    result.changes = GatherChanges(partial_images_.empty() ? nullptr : ReadChangedFields(messages, events));
    SplitChangesOfKey(result.changes);
    return result;
  }

 private:
  uint32_t ReadField(const Field& field) {
    if (!FindField(fields_, field.name)) fields_.push_back(field);
    return *FindField(fields_, field.name);
  }

  void ReadAsText(std::vector<Field>& image) {
    for (size_t i = 0; i < image.size(); ++i) {
      const Type text = cdc::DebeziumValues::AsText(image[i].type);
      if (text == image[i].type) continue;
      converted_.emplace(i, Column(image[i].type));
      image[i].type = text;
    }
    if (!converted_.empty()) values_.emplace(options_, format_.prefix, projection_.columns);
  }

  void TakeKey(const Type& key, std::vector<Field>& old_image) {
    has_key_ = true;
    key_type_ = key;
    for (const Field& part : key.children()) {
      if (const std::optional<uint32_t> column = FindField(projection_.columns, part.name)) key_.push_back(*column);
    }
    // An old row may hold the key alone.
    for (Field& field : old_image) field.type = field.type.Nullable();
  }

  Type ImageOf(const Type& row) const { return envelope_.sends_lists ? Type::Array(row) : row; }
  const Column& RowsOf(const Column& images) const { return envelope_.sends_lists ? images.child(0) : images; }
  std::pair<uint32_t, uint32_t> RangeOf(const Column& images, uint32_t event) const {
    if (envelope_.sends_lists) return {images.offsets()[event], images.offsets()[event + 1]};
    return {event, event + 1};
  }

  std::unique_ptr<Decoder> MakeJson(std::vector<Field> fields) const {
    return MakeDecoder(options_.json, format_, {.columns = std::move(fields)});
  }

  // The rows of other tables need not fit this one's columns, so they are left out before those are read.
  std::span<const Message> WithoutOtherTables(std::span<const Message> messages) {
    const Decoded names = names_decoder_->Decode(messages);
    const auto matches = [&](const std::optional<Pattern>& pattern, size_t column, size_t row) {
      return !pattern || pattern->Matches(names.changes.columns[column]->GetBytes(row));
    };
    kept_.assign(messages.begin(), messages.end());
    for (size_t i = 0; i < messages.size(); ++i) {
      const uint32_t row = names.Begin(i);
      if (row < names.ends[i] && !(matches(options_.databases, 0, row) && matches(options_.tables, 1, row)))
        kept_[i] = {};
    }
    return kept_;
  }

  ColumnPtr Unwrap(ChangeBatch& events) const {
    const std::vector<ColumnPtr> outer = std::exchange(events.columns, {});
    for (size_t i = 0; i < fields_.size(); ++i) {
      events.columns.push_back(fields_[i].name == "schema" ? outer[1] : outer[0]->SharedChild(i));
    }
    return outer[0];
  }

  static bool IsWrappedTombstone(const ColumnPtr& payloads, uint32_t event, Message message) {
    return payloads && payloads->IsNull(event) && message.find("\"payload\"") != std::string_view::npos;
  }

  Action ActionOf(uint32_t event) const {
    const std::string_view name = events_[kOperation]->GetBytes(event);
    for (const cdc::Operation& operation : envelope_.operations) {
      if (operation.name == name) return operation.action;
    }
    if (!name.empty())
      throw Error(Fault::kData, fmt::format("has the unknown {} '{}'", envelope_.operation, Sample(name)));
    const bool debezium = options_.dialect == CdcOptions::Dialect::kDebezium && !options_.avro;
    throw Error(Fault::kData, fmt::format("has no field '{}'", envelope_.operation),
                debezium
                    ? fmt::format("'{}schema-include' must be true if, and only if, events are wrapped in a payload",
                                  format_.prefix)
                    : "");
  }

  void AddChanges(uint32_t event) {
    const Action action = ActionOf(event);
    if (action == Action::kSkip) return;
    if (action == Action::kTruncate) return AddTruncate(event);
    const bool may_lack_old = has_key_ && events_[kOldImage]->IsNull(event);
    if (may_lack_old && action == Action::kDelete && key_.empty() && !envelope_.sends_differences) {
      changes_.push_back({RowKind::kDelete, event, kNoRow});
      return;
    }
    const bool reads_old =
        action == Action::kUpdate ? !may_lack_old : action == Action::kDelete && !envelope_.sends_differences;
    const bool reads_new = action != Action::kDelete || envelope_.sends_differences;
    if (reads_new && events_[kNewImage]->IsNull(event)) {
      throw Error(Fault::kData, fmt::format("has no row in '{}'", envelope_.new_image));
    }
    if (reads_old && events_[kOldImage]->IsNull(event)) {
      throw Error(Fault::kData, fmt::format("has no old row in '{}'", envelope_.old_image),
                  "make the database log whole rows: in PostgreSQL, ALTER TABLE ... REPLICA IDENTITY FULL. An update "
                  "needs none if the table has a PRIMARY KEY");
    }
    const auto first_old = static_cast<uint32_t>(RowsOf(*events_[kNewImage]).size());
    auto [old_row, old_end] = RangeOf(*events_[kOldImage], event);
    auto [new_row, new_end] = RangeOf(*events_[kNewImage], event);
    if (action == Action::kUpdate && reads_old && old_end - old_row != new_end - new_row) {
      throw Error(Fault::kData, "has different numbers of old and new rows");
    }
    for (; new_row < new_end; ++new_row, ++old_row) {
      if (reads_old && envelope_.sends_differences) {
        partial_images_.push_back({static_cast<uint32_t>(changes_.size()), old_row, new_row});
      }
      const bool update = action == Action::kUpdate;
      if (reads_old)
        changes_.push_back({update ? RowKind::kUpdateBefore : RowKind::kDelete, event, first_old + old_row});
      const RowKind kind = update                      ? RowKind::kUpdateAfter
                           : action == Action::kDelete ? RowKind::kDelete
                                                       : RowKind::kInsert;
      if (reads_new) changes_.push_back({kind, event, new_row});
    }
  }

  void AddTruncate(uint32_t event) {
    if (!has_key_) {
      throw Error(Fault::kData, "truncates a table whose rows are not kept",
                  "declare a PRIMARY KEY, and leave 'table.exec.source.cdc-events-duplicate' unset");
    }
    changes_.push_back({RowKind::kDelete, event, kNoRow, true});
  }

  // Returns whether a value has been made NULL under ignore-parse-errors.
  bool Convert(uint32_t event, size_t first_change, Message message) {
    values_->BeginEvent(message, schema_field_ ? events_[*schema_field_]->GetBytes(event) : "");
    for (const Change& change : std::span(changes_).subspan(first_change)) {
      const Column& images = *events_[IsRetraction(change.kind) ? kOldImage : kNewImage];
      for (auto& [index, column] : converted_) {
        if (change.row == kNoRow) {
          column.AppendNull();
        } else {
          values_->Append(index, images.child(index), event, column);
        }
      }
    }
    return values_->has_tolerated();
  }

  void SplitChangesOfKey(ChangeBatch& batch) const {
    for (size_t row = 0; row < batch.rows; ++row) {
      if (batch.kinds[row] != RowKind::kUpdateBefore) continue;
      const auto differs = [&](uint32_t index) {
        const Column& column = *batch.columns[index];
        return !column.IsNull(row) && !SameValue(column, row, column, row + 1);
      };
      if (std::ranges::none_of(key_, differs)) continue;
      batch.kinds[row] = RowKind::kDelete;
      batch.kinds[row + 1] = RowKind::kInsert;
    }
  }

  void Reject(const Error& error, uint32_t index, Message message, Decoded& result) const {
    if (options_.json.ignore_parse_errors) {
      ++result.tolerated;
      return;
    }
    const std::string text = fmt::format("the {} event {}: {}", format_.name, error.what(), Sample(message));
    result.rejected.push_back({index, Error(Fault::kData, text, error.details().hint)});
  }

  // A NULL in an old image does not say whether the field was NULL or has not changed. So the images are read again
  // as maps, whose keys do. The maps are numbered as the old rows are.
  ColumnPtr ReadChangedFields(std::span<const Message> messages, const Decoded& events) {
    std::vector<Message> with_events(messages.begin(), messages.end());
    for (size_t i = 0; i < messages.size(); ++i) {
      if (events.Begin(i) == events.ends[i]) with_events[i] = {};
    }
    const ColumnPtr images = changed_decoder_->Decode(with_events).changes.columns[0];
    return envelope_.sends_lists ? images->SharedChild(0) : images;
  }

  // Whether the change is a create or a delete as jobs write them.
  bool IsWritten(const Change& change) const {
    if (change.row == kNoRow || options_.wrapped_with_schema) return false;
    if (!events_[origin_fields_[0]]->IsNull(change.event)) return false;
    const Action action = ActionOf(change.event);
    return action == Action::kInsert || action == Action::kDelete;
  }

  // The kContentMark of each change.
  ColumnPtr ReadContents(std::span<const Message> messages, const Decoded& events, const Decoded& changes) {
    Column contents(Type::BigInt());
    if (std::ranges::none_of(changes_, [&](const Change& change) { return IsWritten(change); })) {
      contents.AppendNulls(changes_.size());
      return Share(std::move(contents));
    }
    if (!row_contents_) row_contents_.emplace(options_, format_, key_type_);
    row_contents_->Read(messages);
    const auto first_old = static_cast<uint32_t>(RowsOf(*events_[kNewImage]).size());
    for (uint32_t message = 0; message < messages.size(); ++message) {
      for (uint32_t i = changes.Begin(message); i < changes.ends[message]; ++i) {
        const Change& change = changes_[i];
        std::optional<uint64_t> content;
        if (IsWritten(change)) {
          const bool is_old = change.row >= first_old;
          const uint32_t first_row = is_old ? first_old + RangeOf(*events_[kOldImage], change.event).first
                                            : RangeOf(*events_[kNewImage], change.event).first;
          content = row_contents_->Of(message, change.event - events.Begin(message), is_old, change.row - first_row);
        }
        if (content) {
          contents.Append<int64_t>(static_cast<int64_t>(*content));
        } else {
          contents.AppendNull();
        }
      }
    }
    return Share(std::move(contents));
  }

  ChangeBatch GatherChanges(const ColumnPtr& changed_fields) {
    ChangeBatch batch{.rows = changes_.size()};
    std::vector<uint32_t> rows;
    std::vector<uint32_t> events;
    for (const Change& change : changes_) {
      batch.kinds.push_back(change.kind);
      rows.push_back(change.row);
      events.push_back(change.event);
    }
    for (size_t i = 0; i < projection_.columns.size(); ++i) {
      if (const auto converted = converted_.find(i); converted != converted_.end()) {
        batch.columns.push_back(Share(std::move(converted->second)));
        continue;
      }
      Column images(projection_.columns[i].type);
      for (const EventField side : {kNewImage, kOldImage}) {
        images.AppendRange(RowsOf(*events_[side]).child(i), 0, RowsOf(*events_[side]).size());
      }
      for (const PartialImage& image : partial_images_) {
        const bool changed = FindMapKey(*changed_fields, image.old_row, projection_.columns[i].name) != kNoRow;
        rows[image.change] = changed ? changes_[image.change].row : image.new_row;
      }
      batch.columns.push_back(Gather(images, rows));
    }
    for (const Field& key : projection_.metadata) batch.columns.push_back(GatherMetadata(key, events));
    return batch;
  }

  ColumnPtr GatherMetadata(const Field& key, RowList events) const {
    if (key.name == cdc::kPositionMark) {
      std::vector<ColumnPtr> origin;
      for (const uint32_t field : origin_fields_) origin.push_back(events_[field]);
      return Gather(*cdc::ReadPositions(options_.dialect, origin), events);
    }
    if (key.name == cdc::kContentMark) return contents_;
    if (!cdc::IsMark(key.name)) {
      const ColumnPtr& source = events_[*FindField(fields_, cdc::MetadataSource(options_.dialect, key).name)];
      return Gather(*cdc::ReadMetadata(options_.dialect, key, source), events);
    }
    Column marks(key.type);
    if (key.name == cdc::kTruncateMark) {
      for (const Change& change : changes_) marks.Append<uint8_t>(change.truncates);
    } else {
      marks.AppendNulls(changes_.size());
    }
    return Share(std::move(marks));
  }

  const CdcOptions options_;
  const cdc::Envelope& envelope_;
  const Format format_;
  const Projection projection_;
  std::vector<Field> fields_;
  bool has_key_ = false;
  Type key_type_;
  std::vector<uint32_t> key_;  // The key's columns that events hold. The others come from a message's key.
  std::vector<uint32_t> origin_fields_;
  std::optional<cdc::RowContents> row_contents_;
  std::optional<cdc::DebeziumValues> values_;
  std::optional<uint32_t> schema_field_;
  std::unique_ptr<Decoder> events_decoder_;
  std::unique_ptr<Decoder> names_decoder_;
  std::unique_ptr<Decoder> changed_decoder_;

  // Scratch space for the current batch.
  std::vector<Message> kept_;
  std::vector<ColumnPtr> events_;
  std::vector<Change> changes_;
  ColumnPtr contents_;
  std::vector<PartialImage> partial_images_;
  std::map<size_t, Column> converted_;  // For each column that `values_` reads, the value of each change.
};

}  // namespace

std::unique_ptr<Decoder> MakeDecoder(const CdcOptions& options, const Format& format, const Projection& projection) {
  return std::make_unique<CdcDecoder>(options, format, projection);
}

}  // namespace millrace::connectors
