#include "connectors/formats/cdc/envelope.h"

#include <array>

#include "connectors/formats/cdc/event_marks.h"
#include "connectors/formats/map_keys.h"
#include "core/ids.h"
#include "core/text/number_text.h"
#include "core/time/datetime.h"

namespace millrace::connectors::cdc {
namespace {

using Dialect = CdcOptions::Dialect;
using enum Action;

constexpr Operation kDebezium[] = {{"c", kInsert}, {"r", kSnapshot}, {"u", kUpdate}, {"d", kDelete}, {"t", kTruncate}};
constexpr Operation kOgg[] = {{"I", kInsert}, {"U", kUpdate}, {"D", kDelete}, {"T", kTruncate}};
constexpr Operation kCanal[] = {{"INSERT", kInsert}, {"UPDATE", kUpdate}, {"DELETE", kDelete},
                                {"CREATE", kSkip},   {"ALTER", kSkip},    {"CINDEX", kSkip},
                                {"DINDEX", kSkip},   {"QUERY", kSkip},    {"TRUNCATE", kTruncate}};
constexpr Operation kMaxwell[] = {{"insert", kInsert},        {"update", kUpdate},
                                  {"delete", kDelete},        {"bootstrap-insert", kSnapshot},
                                  {"bootstrap-start", kSkip}, {"bootstrap-complete", kSkip}};

// In the order of Dialect.
constexpr Envelope kEnvelopes[] = {
    {"before", "after", "op", kDebezium},
    {"before", "after", "op_type", kOgg},
    {"old", "data", "type", kCanal, true, true},
    {"old", "data", "type", kMaxwell, true, false},
};

ColumnPtr ReadSourceProperty(const Field& key, const Column& source) {
  const std::string name = key.name == "source.timestamp"  ? "ts_ms"
                           : key.name == "source.database" ? "db"
                                                           : key.name.substr(key.name.find('.') + 1);
  std::vector<uint32_t> entries;
  for (size_t event = 0; event < source.size(); ++event) entries.push_back(FindMapKey(source, event, name));
  const ColumnPtr texts = Gather(source.child(1), entries);
  if (!key.type.IsTimestamp()) return texts;
  Column times(key.type);
  for (size_t event = 0; event < texts->size(); ++event) {
    const std::optional<int64_t> millis = ParseInteger<int64_t>(texts->GetBytes(event));
    if (millis) {
      AppendTimestamp(Timestamp::FromMillis(*millis), times);
    } else {
      times.AppendNull();
    }
  }
  return Share(std::move(times));
}

// Two numbers, and then the names that tell one table from another.
constexpr std::string_view kPositionFields[] = {"ts_ms", "lsn", "name", "db", "schema", "table"};
constexpr size_t kPositionNumbers = 2;

// Empty if the event lacks it.
std::string_view PositionText(const Column& source, size_t event, size_t field) {
  if (source.type().kind() == TypeKind::kRow) return source.child(field).GetBytes(event);
  const uint32_t entry = FindMapKey(source, event, kPositionFields[field]);
  return entry == kNoRow ? std::string_view() : source.child(1).GetBytes(entry);
}

int64_t PositionNumber(const Column& source, size_t event, size_t field) {
  if (source.type().kind() == TypeKind::kRow && source.type().child(field).IsInteger()) {
    return source.child(field).IsNull(event) ? 0 : source.child(field).Get<int64_t>(event);
  }
  return ParseInteger<int64_t>(PositionText(source, event, field)).value_or(0);
}

uint64_t HashNames(std::span<const std::string_view> names, Buffer& scratch) {
  scratch.Clear();
  for (const std::string_view name : names) {
    if (!name.empty()) scratch.AppendSized(name);
  }
  return scratch.size() == 0 ? 0 : HashBytes(scratch.view());
}

LogPosition DebeziumPosition(const Column& source, size_t event, Buffer& scratch) {
  std::array<std::string_view, std::size(kPositionFields) - kPositionNumbers> names;
  for (size_t i = 0; i < names.size(); ++i) names[i] = PositionText(source, event, kPositionNumbers + i);
  return {HashNames(names, scratch), PositionNumber(source, event, 0), PositionNumber(source, event, 1)};
}

LogPosition CanalPosition(std::span<const ColumnPtr> origin, size_t event, Buffer& scratch) {
  const Column& millis = *origin[2];
  return {.table = HashNames(std::array{origin[0]->GetBytes(event), origin[1]->GetBytes(event)}, scratch),
          .millis = millis.IsNull(event) ? 0 : millis.Get<int64_t>(event)};
}

LogPosition OggPosition(std::span<const ColumnPtr> origin, size_t event, Buffer& scratch) {
  LogPosition position{.table = HashNames(std::array{origin[0]->GetBytes(event)}, scratch),
                       .sequence = ParseInteger<int64_t>(origin[2]->GetBytes(event)).value_or(0)};
  const Column& time = *origin[1];
  if (time.IsNull(event)) return position;
  if (time.type().IsTimestamp()) {
    position.millis = Timestamp::FromMicros(time.Get<int64_t>(event)).ToMillis();
  } else if (const std::optional<Timestamp> parsed = ParseTimestamp(time.GetBytes(event))) {
    position.millis = parsed->ToMillis();
  }
  return position;
}

}  // namespace

const Envelope& Envelope::Of(Dialect dialect) { return kEnvelopes[static_cast<size_t>(dialect)]; }

std::vector<Field> Envelope::EventFields(const std::vector<Field>& columns) const {
  const Type image = sends_lists ? Type::Array(Type::Row(columns)) : Type::Row(columns);
  std::vector<Field> fields{{std::string(new_image), image}, {std::string(operation), Type::String()}};
  if (!sends_differences) fields.insert(fields.begin(), {std::string(old_image), image});
  return fields;
}

Field MetadataSource(Dialect dialect, const Field& key) {
  const bool ingestion = key.name == "ingestion-timestamp";
  if (key.name.starts_with("source.")) return {"source", Type::Map(Type::String(), Type::String())};
  if (key.type.IsTimestamp()) {
    if (dialect == Dialect::kOgg) return {ingestion ? "current_ts" : "op_ts", Type::Timestamp(6)};
    return {dialect == Dialect::kDebezium ? "ts_ms" : ingestion ? "ts" : "es", Type::BigInt()};
  }
  if (key.name == "sql-type") return {"sqlType", key.type};
  if (key.name == "pk-names") return {"pkNames", key.type};
  if (key.name == "primary-keys") return {"primary_keys", key.type};
  if (key.name == "primary-key-columns") return {"primary_key_columns", key.type};
  return key;
}

ColumnPtr ReadMetadata(Dialect dialect, const Field& key, const ColumnPtr& source) {
  if (key.name.starts_with("source.") && key.name != "source.properties") return ReadSourceProperty(key, *source);
  if (!key.type.IsTimestamp()) return source;
  Column times(key.type);
  for (size_t event = 0; event < source->size(); ++event) {
    const int64_t count = source->Get<int64_t>(event);
    AppendTimestamp(dialect == Dialect::kOgg       ? Timestamp::FromMicros(count)
                    : dialect == Dialect::kMaxwell ? Timestamp{.seconds = count}
                                                   : Timestamp::FromMillis(count),
                    times);
  }
  times.AddNullsOf(*source);
  return Share(std::move(times));
}

std::vector<Field> OriginFields(Dialect dialect, bool is_avro) {
  const Field table{"table", Type::String()};
  if (dialect == Dialect::kMaxwell) return {table};
  if (dialect == Dialect::kCanal) return {table, {"database", Type::String()}, {"es", Type::BigInt()}};
  if (dialect == Dialect::kOgg) return {table, {"op_ts", Type::String()}, {"pos", Type::String()}};
  std::vector<Field> fields;
  for (const std::string_view name : kPositionFields) {
    const bool is_number = is_avro && fields.size() < kPositionNumbers;
    fields.push_back({std::string(name), is_number ? Type::BigInt() : Type::String()});
  }
  return {{"source", Type::Row(std::move(fields))}};
}

ColumnPtr ReadPositions(Dialect dialect, std::span<const ColumnPtr> origin) {
  Column positions(Type::Bytes());
  Buffer scratch;
  for (size_t event = 0; event < origin[0]->size(); ++event) {
    if (dialect == Dialect::kDebezium) {
      positions.mutable_data().AppendFixed(DebeziumPosition(*origin[0], event, scratch));
    } else if (dialect == Dialect::kCanal) {
      positions.mutable_data().AppendFixed(CanalPosition(origin, event, scratch));
    } else {
      positions.mutable_data().AppendFixed(OggPosition(origin, event, scratch));
    }
    positions.FinishBytes();
  }
  return Share(std::move(positions));
}

}  // namespace millrace::connectors::cdc
