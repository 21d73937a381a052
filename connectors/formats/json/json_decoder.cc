#include <fmt/format.h>
#include <simdjson.h>

#include <cmath>

#include "connectors/formats/json/json.h"
#include "connectors/formats/json/json_text.h"
#include "connectors/formats/json/plain_reader.h"
#include "connectors/formats/map_keys.h"
#include "connectors/formats/row_builder.h"
#include "connectors/formats/scalar_text.h"
#include "core/text/number_text.h"

// simdjson picks the code that indexes a message by the processor that it runs on, but its On-Demand front end is
// compiled for the baseline instruction set. So the front end only walks the index here, and values are read from
// their tokens, which a DECIMAL or a lenient conversion needs anyway.
namespace millrace::connectors {
namespace {

namespace ondemand = simdjson::ondemand;
using json::ObjectShape;
using json::ReadNode;

constexpr int kMaxDepth = 500;
constexpr size_t kPadding = simdjson::SIMDJSON_PADDING + json::PlainReader::kPadding;

// The message is not JSON. It may still be something that Flink takes.
struct Malformed {
  const char* why;
};

[[noreturn, gnu::noinline]] void ThrowMalformed(simdjson::error_code code) {
  switch (code) {
    case simdjson::UTF8_ERROR:
      throw Malformed{"it is not UTF-8"};
    case simdjson::UNCLOSED_STRING:
      throw Malformed{"a string is not closed"};
    case simdjson::INCOMPLETE_ARRAY_OR_OBJECT:
      throw Malformed{"it ends too early"};
    default:
      throw Malformed{"a quote, comma, colon or bracket is missing or out of place"};
  }
}

template <typename T>
[[gnu::always_inline]] inline T Checked(simdjson::simdjson_result<T>&& result) {
  if (result.error() != simdjson::SUCCESS) [[unlikely]] {
    ThrowMalformed(result.error());
  }
  return std::move(result).value_unsafe();
}

// A scalar as it is written, or the first character of an object or array.
[[gnu::always_inline]] inline std::string_view TokenOf(ondemand::value& value) {
  std::string_view token = value.raw_json_token();
  while (!token.empty() && static_cast<unsigned char>(token.back()) <= ' ') token.remove_suffix(1);
  if (token.empty()) [[unlikely]] {
    ThrowMalformed(simdjson::INCOMPLETE_ARRAY_OR_OBJECT);
  }
  return token;
}

void CheckBareToken(std::string_view token) {
  if (!json::IsNumber(token) && token != "null" && token != "true" && token != "false") {
    throw Malformed{"a value is missing, or is a word without quotes"};
  }
}

void CheckDepth(int depth) {
  if (depth > kMaxDepth) throw Error(Fault::kData, fmt::format("JSON is nested more than {} levels deep", kMaxDepth));
}

// Flink drops the fraction of a number in an INT or BIGINT column.
template <typename T>
bool AppendTruncated(std::string_view token, Column& out) {
  const double value = std::trunc(ParseDouble(token).value_or(NAN));
  const double limit = -static_cast<double>(std::numeric_limits<T>::min());
  if (token.find_first_of(".eE") == std::string_view::npos || !(value >= -limit && value < limit)) return false;
  out.Append<T>(static_cast<T>(value));
  return true;
}

template <typename T>
[[gnu::always_inline]] inline bool AppendInteger(std::string_view token, Column& out) {
  const std::optional<T> value = ParseInteger<T>(token);
  if (value) out.Append<T>(*value);
  return value.has_value();
}

class JsonDecoder final : public Decoder {
 public:
  JsonDecoder(const JsonOptions& options, const Format& format, const Projection& projection)
      : options_(options),
        prefix_(format.prefix),
        root_(Type::Row(projection.columns), ""),
        builder_(projection, options.ignore_parse_errors),
        plain_reader_(root_, builder_) {}

  Decoded Decode(std::span<const Message> messages) override {
    return builder_.Build(messages, [this](Message message) { ReadMessage(message); });
  }

 private:
  void ReadMessage(Message message) {
    const size_t rows = builder_.rows();
    try {
      ReadDocument(message);
    } catch (const Malformed& malformed) {
      builder_.Truncate(rows);
      if (!ReadRepaired(message)) throw NotJson(message, malformed.why);
    }
  }

  bool ReadRepaired(Message message) try {
    if (!json::Repair(message, repaired_)) return false;
    ReadDocument(repaired_.view());
    return true;
  } catch (const Malformed&) {
    return false;
  }

  Error NotJson(Message message, std::string_view why) const {
    const std::string_view text = TrimBlanks(message);
    const bool only_opens = text.ends_with('{') || text.ends_with('[');
    return Error(Fault::kData, fmt::format("the record is not valid JSON, as {}: {}", why, Sample(message)),
                 only_opens ? "each object must stand whole on one line, as `jq -c` writes it"
                            : fmt::format("set '{}ignore-parse-errors' = 'true' to skip such records", prefix_));
  }

  void ReadDocument(std::string_view text) {
    text = TrimBlanks(text);
    if (text.empty()) return;
    if (text.front() != '{' && text.front() != '[') throw Malformed{"it does not begin with { or ["};
    padded_.Clear();
    padded_.Reserve(text.size() + kPadding);
    padded_.Append(text);
    padded_.data()[text.size()] = '\0';  // What the walk finds if it runs past the end.
    if (options_.tries_plain_reader && !options_.fail_on_missing_field) {
      if (plain_reader_.TryRead(padded_.view())) return;
      builder_.Truncate(builder_.rows());
    }
    ReadIndexed();
  }

  [[gnu::noinline]] void ReadIndexed() {
    has_escapes_ = padded_.view().find('\\') != std::string_view::npos;

    ondemand::document document = Checked(parser_.iterate(padded_.data(), padded_.size(), padded_.capacity()));
    if (padded_.view().front() == '{') {
      ReadRow(Checked(document.get_object()));
    } else {
      for (auto element : Checked(document.get_array())) {
        ondemand::value value = Checked(std::move(element));
        if (TokenOf(value).front() != '{') throw Malformed{"an element of its array is not an object"};
        ReadRow(Checked(value.get_object()));
      }
    }
    if (document.current_location().error() == simdjson::SUCCESS) throw Malformed{"more follows the first value"};
  }

  void ReadRow(ondemand::object object) {
    ReadFields(object, root_, nullptr, builder_.rows());
    builder_.FinishRow();
  }

  // Reads into the fields of `parent`, or without one into the builder's columns, where NULLs may be left out.
  void ReadFields(ondemand::object& object, ReadNode& node, Column* parent, size_t row) {
    const auto column = [&](size_t i) -> Column& {
      return parent != nullptr ? parent->mutable_child(i) : builder_.lagging_column(i);
    };
    uint32_t place = ObjectShape::kStart;
    for (auto entry : object) {
      ondemand::field field = Checked(std::move(entry));
      if (!node.shape.Predict(field.key().raw(), place)) node.shape.Find(NameOf(field), place);
      const int32_t index = node.shape.FieldAt(place);
      if (index == ObjectShape::kUnwanted) {
        Skip(field.value(), 0);
        continue;
      }
      Column& out = column(index);
      if (out.size() > row) out.Truncate(row);  // Of two equal keys, the last wins.
      const std::string_view token = TokenOf(field.value());
      if (token == "null" && !options_.fail_on_missing_field) continue;
      if (out.size() < row) out.AppendNulls(row - out.size());
      ReadValue(field.value(), token, node.children[index], out);
    }
    if (parent == nullptr && !options_.fail_on_missing_field) return;
    for (size_t i = 0; i < node.children.size(); ++i) {
      if (column(i).size() > row) continue;
      if (options_.fail_on_missing_field) ThrowMissing(node.children[i]);
      column(i).AppendNull();
    }
  }

  [[noreturn]] void ThrowMissing(const ReadNode& node) const {
    throw Error(Fault::kData,
                fmt::format("column {} is missing from {}", QuoteIdentifier(node.path), Sample(padded_.view())),
                fmt::format("without '{}fail-on-missing-field', it would be NULL", prefix_));
  }

  [[gnu::always_inline]] void ReadValue(ondemand::value& value, std::string_view token, ReadNode& node, Column& out) {
    const TypeKind kind = node.type.kind();
    if (token.front() == '"') {
      const std::string_view text = Unescaped(token.substr(1, token.size() - 2), token.back());
      return kind == TypeKind::kVarchar ? out.AppendBytes(text) : ReadScalar(text, node, out);
    }
    if (kind == TypeKind::kBigInt && AppendInteger<int64_t>(token, out)) return;
    if (kind == TypeKind::kInt && AppendInteger<int32_t>(token, out)) return;
    if (token.front() == '{' || token.front() == '[') {
      ReadNested(value, token, node, out);
    } else {
      ReadBare(token, node, out);
    }
  }

  void ReadBare(std::string_view token, const ReadNode& node, Column& out) {
    if (token == "null") return out.AppendNull();
    CheckBareToken(token);
    if (node.type.kind() == TypeKind::kBigInt && AppendTruncated<int64_t>(token, out)) return;
    if (node.type.kind() == TypeKind::kInt && AppendTruncated<int32_t>(token, out)) return;
    ReadScalar(token, node, out);
  }

  void ReadScalar(std::string_view text, const ReadNode& node, Column& out) {
    if (node.type.kind() == TypeKind::kBoolean) {
      // As in Flink, anything but "true" is false.
      text = TrimBlanks(text);
      return out.Append<uint8_t>(text.size() == 4 && Lowercase(text) == "true");
    }
    if (AppendParsed(text, out)) return;
    if (options_.zero_timestamp_is_null && node.type.IsTimestamp() && text.starts_with("0000-00-00")) {
      return out.AppendNull();
    }
    BadValue(text, node, out);
  }

  void BadValue(std::string_view text, const ReadNode& node, Column& out) {
    if (!options_.ignore_parse_errors) throw NotAValue(text, node.type, node.path);
    builder_.Tolerate();
    out.AppendNull();
  }

  void ReadNested(ondemand::value& value, std::string_view token, ReadNode& node, Column& out) {
    const TypeKind kind = node.type.kind();
    const bool is_object = token.front() == '{';
    if (is_object && kind == TypeKind::kRow) {
      ondemand::object object = Checked(value.get_object());
      ReadFields(object, node, &out, out.size());
      out.FinishRow();
    } else if (is_object && (kind == TypeKind::kMap || kind == TypeKind::kMultiset)) {
      ReadMap(value, node, out);
    } else if (!is_object && kind == TypeKind::kArray) {
      for (auto element : Checked(value.get_array())) {
        ondemand::value item = Checked(std::move(element));
        ReadElement(item, node.children[0], out.mutable_child(0));
      }
      out.FinishList();
    } else if (node.type.IsString()) {
      AppendCompact(value, 0, out.mutable_data());
      out.FinishBytes();
    } else {
      Buffer text;
      AppendCompact(value, 0, text);
      BadValue(text.view(), node, out);
    }
  }

  [[gnu::noinline]] void ReadElement(ondemand::value& value, ReadNode& node, Column& out) {
    builder_.CountItem();
    ReadValue(value, TokenOf(value), node, out);
  }

  void ReadMap(ondemand::value& value, ReadNode& node, Column& out) {
    for (auto entry : Checked(value.get_object())) {
      ondemand::field field = Checked(std::move(entry));
      out.mutable_child(0).AppendBytes(NameOf(field));
      ReadElement(field.value(), node.children[1], out.mutable_child(1));
    }
    FinishMap(out);
  }

  // On-Demand would pass over a value by itself, but without checking it. Whether a record is malformed must not
  // depend on the columns that a query reads.
  [[gnu::always_inline]] void Skip(ondemand::value& value, int depth) {
    const std::string_view token = TokenOf(value);
    if (token.front() == '"') {
      Unescaped(token.substr(1, token.size() - 2), token.back());
    } else if (token.front() == '{' || token.front() == '[') {
      SkipNested(value, token.front() == '{', depth + 1);
    } else if (token != "null") {
      CheckBareToken(token);
    }
  }

  void SkipNested(ondemand::value& value, bool is_object, int depth) {
    CheckDepth(depth);
    if (is_object) {
      for (auto entry : Checked(value.get_object())) {
        ondemand::field field = Checked(std::move(entry));
        Skip(field.value(), depth);
      }
      return;
    }
    for (auto element : Checked(value.get_array())) {
      ondemand::value item = Checked(std::move(element));
      Skip(item, depth);
    }
  }

  // As Jackson prints a tree: without spaces, and with fractions as doubles.
  void AppendCompact(ondemand::value& value, int depth, Buffer& out) {
    CheckDepth(depth);
    const std::string_view token = TokenOf(value);
    if (token.front() != '{' && token.front() != '[') return AppendCompactScalar(token, out);
    out.Append(token.front());
    const size_t empty = out.size();
    if (token.front() == '{') {
      for (auto entry : Checked(value.get_object())) {
        ondemand::field field = Checked(std::move(entry));
        if (out.size() > empty) out.Append(',');
        json::AppendQuoted(NameOf(field), out, false);
        out.Append(':');
        AppendCompact(field.value(), depth + 1, out);
      }
      return out.Append('}');
    }
    for (auto element : Checked(value.get_array())) {
      ondemand::value item = Checked(std::move(element));
      if (out.size() > empty) out.Append(',');
      AppendCompact(item, depth + 1, out);
    }
    out.Append(']');
  }

  void AppendCompactScalar(std::string_view token, Buffer& out) {
    if (token.front() == '"') {
      return json::AppendQuoted(Unescaped(token.substr(1, token.size() - 2), token.back()), out, false);
    }
    CheckBareToken(token);
    const double fraction =
        token.find_first_of(".eE") == std::string_view::npos ? NAN : ParseDouble(token).value_or(NAN);
    if (std::isfinite(fraction)) {
      AppendDouble(fraction, out);
    } else {
      out.Append(token);
    }
  }

  // Both results last until the next call of either.
  std::string_view NameOf(ondemand::field& field) {
    const char* begin = field.key().raw();
    const char* end = begin;
    while (*end != '"') end += *end == '\\' ? 2 : 1;
    return Unescaped({begin, end}, *end);
  }

  [[gnu::always_inline]] std::string_view Unescaped(std::string_view body, char closing) {
    if (closing != '"') [[unlikely]] {
      ThrowMalformed(simdjson::TAPE_ERROR);
    }
    if (!has_escapes_ || body.find('\\') == std::string_view::npos) return body;
    unescaped_.Clear();
    if (!json::AppendUnescaped(body, unescaped_)) throw Malformed{"a string holds an unknown escape"};
    return unescaped_.view();
  }

  const JsonOptions options_;
  const std::string prefix_;
  ReadNode root_;
  RowBuilder builder_;
  json::PlainReader plain_reader_;
  ondemand::parser parser_;
  Buffer padded_;
  bool has_escapes_ = false;
  Buffer unescaped_;
  Buffer repaired_;
};

}  // namespace

std::unique_ptr<Decoder> MakeDecoder(const JsonOptions& options, const Format& format, const Projection& projection) {
  return std::make_unique<JsonDecoder>(options, format, projection);
}

}  // namespace millrace::connectors
