#include "connectors/formats/cdc/debezium_values.h"

#include <fmt/format.h>

#include <algorithm>

#include "connectors/formats/json/json_tree.h"
#include "connectors/formats/scalar_text.h"
#include "core/text/number_text.h"
#include "core/time/datetime.h"
#include "functions/base64.h"

namespace millrace::connectors::cdc {
namespace {

using json::Tree;
using Form = ConnectType::Form;

// The years 0 to 9999. A number outside them has been taken for the wrong unit.
constexpr int64_t kFirstDay = -719'528;
constexpr int64_t kLastDay = 2'932'896;

bool NeedsText(const Type& type) { return type.IsTemporal() || type.kind() == TypeKind::kDecimal; }

const Tree* FindFieldSchema(const Tree& struct_schema, std::string_view name) {
  const Tree* fields = struct_schema.Find("fields");
  if (fields == nullptr) return nullptr;
  const auto found = std::ranges::find(fields->items, name, [](const Tree& field) { return field.TextOf("field"); });
  return found != fields->items.end() ? &*found : nullptr;
}

bool HasString(const Tree& tree, std::string_view own_name, std::string_view name, std::string_view text) {
  if (tree.kind == Tree::Kind::kString) return own_name == name && tree.text == text;
  return std::ranges::any_of(tree.items, [&](const Tree& item) {
    return HasString(item, own_name == name || tree.kind == Tree::Kind::kArray ? own_name : item.key, name, text);
  });
}

// The converter's decimal.format=NUMERIC writes numbers under the same schema, and 1234 is base64 too.
bool IsBareNumber(std::string_view text, std::string_view name, Message message) {
  if (!ParseDouble(text)) return false;
  if (text.size() % 4 != 0 || text.find_first_of(".-") != std::string_view::npos) return true;
  const std::optional<Tree> event = Tree::Parse(message);
  return event && !HasString(*event, "", name, text);
}

bool AppendBase64Decimal(std::string_view text, std::optional<int32_t> scale, Column& out) {
  Buffer bytes;
  if (!scale || !functions::DecodeBase64(text, bytes) || bytes.size() == 0) return false;
  AppendUnscaled(bytes.view(), *scale, out);
  return true;
}

}  // namespace

const Tree* FindRowSchema(const Tree& event_schema) { return FindFieldSchema(event_schema, "after"); }

Type DebeziumValues::AsText(const Type& type) {
  if (NeedsText(type)) return Type::String();
  if (!type.IsNested()) return type;
  std::vector<Field> children;
  for (const Field& child : type.children()) children.push_back({child.name, AsText(child.type)});
  return std::ranges::equal(children, type.children()) ? type : type.WithChildren(std::move(children));
}

DebeziumValues::DebeziumValues(const CdcOptions& options, std::string prefix, std::vector<Field> columns)
    : options_(options),
      prefix_(std::move(prefix)),
      row_type_(Type::Row(std::move(columns))),
      row_(EncodingOf("", row_type_, nullptr)) {}

DebeziumValues::Encoding DebeziumValues::EncodingOf(const std::string& name, const Type& type, const Tree* schema) {
  Encoding encoding{.name = name};
  if (schema != nullptr) {
    encoding.type = ConnectType::Named(schema->TextOf("name"));
    const Tree* parameters = schema->Find("parameters");
    if (parameters != nullptr) encoding.scale = ParseInteger<int16_t>(parameters->TextOf("scale"));
  }
  const bool is_row = type.kind() == TypeKind::kRow;
  for (const Field& child : type.children()) {
    const Tree* part = nullptr;
    if (schema != nullptr && is_row) part = FindFieldSchema(*schema, child.name);
    if (schema != nullptr && !is_row) part = schema->Find(type.kind() == TypeKind::kArray ? "items" : "values");
    encoding.children.push_back(EncodingOf(is_row ? child.name : name, child.type, part));
  }
  return encoding;
}

void DebeziumValues::BeginEvent(Message message, std::string_view schema) {
  message_ = message;
  has_tolerated_ = false;
  if (schema == schema_) return;
  schema_ = schema;
  const std::optional<Tree> tree = Tree::Parse(schema);
  row_ = EncodingOf("", row_type_, tree ? FindRowSchema(*tree) : nullptr);
}

void DebeziumValues::Append(size_t column, const Column& texts, size_t row, Column& out) {
  AppendValue(row_.children[column], texts, row, out);
}

void DebeziumValues::AppendValue(const Encoding& encoding, const Column& texts, size_t row, Column& out) {
  const Type& type = out.type();
  if (texts.IsNull(row)) {
    out.AppendNull();
  } else if (NeedsText(type)) {
    if (AppendSimple(encoding, texts.GetBytes(row), out)) return;
    if (!options_.json.ignore_parse_errors) throw BadValue(encoding, texts.GetBytes(row), type);
    has_tolerated_ = true;
    out.AppendNull();
  } else if (!type.IsNested()) {
    out.AppendFrom(texts, row);
  } else if (type.kind() == TypeKind::kRow) {
    for (size_t i = 0; i < out.child_count(); ++i) {
      AppendValue(encoding.children[i], texts.child(i), row, out.mutable_child(i));
    }
    out.FinishRow();
  } else {
    for (size_t i = 0; i < out.child_count(); ++i) {
      for (uint32_t item = texts.offsets()[row]; item < texts.offsets()[row + 1]; ++item) {
        AppendValue(encoding.children[i], texts.child(i), item, out.mutable_child(i));
      }
    }
    out.FinishList();
  }
}

bool DebeziumValues::AppendSimple(const Encoding& encoding, std::string_view text, Column& out) const {
  if (out.type().kind() == TypeKind::kDecimal) return AppendDecimal(encoding, text, out);
  if (const std::optional<int64_t> count = ParseInteger<int64_t>(text)) return AppendCount(encoding, *count, out);
  if (options_.json.zero_timestamp_is_null && out.type().IsTimestamp() && text.starts_with("0000-00-00")) {
    out.AppendNull();
    return true;
  }
  return AppendZoned(text, out);
}

bool DebeziumValues::AppendCount(const Encoding& encoding, int64_t count, Column& out) const {
  const Type& type = out.type();
  Form form = type.IsTimestamp() ? Form::kEpochTime : Form::kTimeOfDay;
  if (type.kind() == TypeKind::kDate) form = Form::kDays;
  if (encoding.type != nullptr && encoding.type->form != form) return false;
  if (form == Form::kDays) {
    if (count < kFirstDay || count > kLastDay) return false;
    out.Append<int32_t>(static_cast<int32_t>(count));
    return true;
  }
  const int64_t rate = TicksPerSecond(encoding, type);
  if (rate == 0) return false;
  const Timestamp time =
      Timestamp{FloorDiv(count, rate), static_cast<int32_t>(FloorMod(count, rate) * (kNanosPerSecond / rate))}
          .Truncated(type.precision());
  const int64_t day = FloorDiv(time.seconds, kSecondsPerDay);
  if (form == Form::kTimeOfDay) {
    if (day != 0) return false;
    out.Append<int32_t>(time.milli_of_day());
  } else {
    if (day < kFirstDay || day > kLastDay) return false;
    AppendTimestamp(time, out);
  }
  return true;
}

// 0 if nothing says.
int64_t DebeziumValues::TicksPerSecond(const Encoding& encoding, const Type& type) const {
  if (encoding.type != nullptr) return encoding.type->ticks_per_second;
  switch (type.IsTimestamp() ? options_.timestamp_unit : options_.time_unit) {
    case CdcOptions::Unit::kMillis:
      return 1000;
    case CdcOptions::Unit::kMicros:
      return 1'000'000;
    case CdcOptions::Unit::kNanos:
      return kNanosPerSecond;
    case CdcOptions::Unit::kByPrecision:
      if (type.precision() <= 3) return 1000;
      return type.precision() <= 6 ? 1'000'000 : kNanosPerSecond;
    case CdcOptions::Unit::kUnknown:
      break;
  }
  return 0;
}

bool DebeziumValues::AppendDecimal(const Encoding& encoding, std::string_view text, Column& out) const {
  if (text.starts_with('{')) {
    const std::optional<Tree> parts = Tree::Parse(text);
    return parts && AppendBase64Decimal(parts->TextOf("value"), ParseInteger<int16_t>(parts->TextOf("scale")), out);
  }
  const bool has_schema = encoding.type != nullptr && encoding.type->form == Form::kDecimal;
  const bool is_base64 = (has_schema || options_.base64_decimals) && !IsBareNumber(text, encoding.name, message_);
  if (!is_base64) return AppendParsed(text, out);
  return AppendBase64Decimal(text, has_schema ? encoding.scale : out.type().scale(), out);
}

Error DebeziumValues::BadValue(const Encoding& encoding, std::string_view text, const Type& type) const {
  const Error error = NotAValue(text, type, encoding.name);
  std::string hint = error.details().hint;
  const bool is_count = ParseInteger<int64_t>(text).has_value();
  if (encoding.type != nullptr) {
    hint = fmt::format("the event's schema says that it is a {}", encoding.type->name);
  } else if (type.kind() == TypeKind::kDecimal) {
    hint = fmt::format(
        "if it is in base64, and the column has the database's scale, set '{}decimal-encoding' = 'base64'", prefix_);
  } else if (is_count && type.kind() != TypeKind::kDate) {
    hint = fmt::format("no schema says what it counts: set '{}{}-unit' to 'millis', 'micros' or 'nanos'", prefix_,
                       type.IsTimestamp() ? "timestamp" : "time");
  }
  return Error(Fault::kData, fmt::format("cannot be read, as {}", error.what()), hint);
}

}  // namespace millrace::connectors::cdc
