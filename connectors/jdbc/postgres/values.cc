#include "connectors/jdbc/postgres/values.h"

#include <absl/strings/escaping.h>
#include <fmt/format.h>

#include "connectors/formats/scalar_text.h"
#include "core/text/number_text.h"
#include "core/time/datetime.h"
#include "functions/casts/to_text.h"

namespace millrace::connectors::jdbc::postgres {
namespace {

using functions::AppendScalarText;
using functions::TextStyle;

// Whether the text of a value can hold a character that means something in an array or to COPY.
bool MayNeedEscapes(const Type& type) { return type.layout() >= Layout::kBytes; }

// An instant is written as the local time and its offset, of which a column without a zone takes only the time.
TextStyle StyleFor(const TimeZone& zone) {
  return {.binaries = TextStyle::Binaries::kBytea,
          .instants = zone.IsUtc() ? TextStyle::Instants::kUtc : TextStyle::Instants::kLocalWithOffset,
          .zone = &zone};
}

void AppendArray(const Column& column, size_t begin, size_t end, const Field& field, const TextStyle& style,
                 Buffer& out);

// The text of a value that is not NULL. It lies in the column, or in `scratch`.
std::string_view TextOf(const Column& column, size_t row, const Field& field, const TextStyle& style, Buffer& scratch) {
  if (field.type.IsString()) {
    if (column.GetBytes(row).find('\0') == std::string_view::npos) return column.GetBytes(row);
    throw Error(Fault::kData, fmt::format("column {}: PostgreSQL cannot hold the character U+0000: {}",
                                          QuoteIdentifier(field.name), Sample(column.GetBytes(row))));
  }
  scratch.Clear();
  if (field.type.IsBinary()) {
    AppendScalarText(column, row, field.type, style, scratch);
  } else {
    AppendArray(column.child(0), column.offsets()[row], column.offsets()[row + 1], {field.name, field.type.child(0)},
                style, scratch);
  }
  return scratch.view();
}

// `escape_of` gives the character to write after a backslash, or 0.
template <typename EscapeOf>
void AppendEscaped(std::string_view text, EscapeOf escape_of, Buffer& out) {
  const size_t size = out.size();
  char* const begin = out.Extend(2 * text.size());
  char* to = begin;
  for (const char c : text) {
    const char escape = escape_of(c);
    if (escape != 0) *to++ = '\\';
    *to++ = escape != 0 ? escape : c;
  }
  out.Resize(size + (to - begin));
}

void AppendArray(const Column& column, size_t begin, size_t end, const Field& field, const TextStyle& style,
                 Buffer& out) {
  Buffer scratch;
  out.Append('{');
  for (size_t row = begin; row < end; ++row) {
    if (row > begin) out.Append(',');
    if (column.IsNull(row)) {
      out.Append("NULL");
      continue;
    }
    out.Append('"');
    if (MayNeedEscapes(field.type)) {
      AppendEscaped(
          TextOf(column, row, field, style, scratch), [](char c) { return c == '"' || c == '\\' ? c : '\0'; }, out);
    } else {
      AppendScalarText(column, row, field.type, style, out);
    }
    out.Append('"');
  }
  out.Append('}');
}

char EscapeForCopy(char c) { return c == '\\' ? c : c == '\t' ? 't' : c == '\n' ? 'n' : c == '\r' ? 'r' : '\0'; }

bool ParseArray(std::string_view text, std::string_view name, const TimeZone& zone, Column& out) {
  if (!text.starts_with('{') || !text.ends_with('}') || text.starts_with("{{")) return false;
  std::string element;
  for (size_t at = 1; at + 1 < text.size(); ++at) {
    const bool quoted = text[at] == '"';
    element.clear();
    for (at += quoted; at + 1 < text.size() && text[at] != (quoted ? '"' : ','); ++at) {
      element += text[text[at] == '\\' ? ++at : at];
    }
    at += quoted;
    if (!quoted && element == "NULL") {
      out.mutable_child(0).AppendNull();
    } else {
      AppendValue(element, name, zone, out.mutable_child(0));
    }
  }
  out.FinishList();
  return true;
}

// A timestamptz comes as the local time and its offset, such as +01, +05:30 or +00:53:28.
bool ParseTime(std::string_view text, const TimeZone& zone, Column& out) {
  std::optional<Timestamp> time = ConsumeTimestamp(text);
  if (!time) return false;
  const bool has_offset = text.starts_with('+') || text.starts_with('-');
  int64_t offset = 0;
  if (has_offset) {
    int64_t unit = text.front() == '-' ? -3600 : 3600;
    for (; text.size() >= 3 && (text.front() == ':' || std::abs(unit) == 3600); text.remove_prefix(3), unit /= 60) {
      offset += unit * ParseInteger<int64_t>(text.substr(1, 2)).value_or(0);
    }
  }
  if (!text.empty()) return false;
  if (out.type().kind() == TypeKind::kTimestampLtz) {
    time->seconds = has_offset ? time->seconds - offset : zone.ToUtc(time->seconds);
  }
  AppendTimestamp(time->Truncated(out.type().precision()), out);
  return true;
}

bool Parse(std::string_view text, std::string_view name, const TimeZone& zone, Column& out) {
  const Type& type = out.type();
  if (type.kind() == TypeKind::kArray) return ParseArray(text, name, zone, out);
  if (type.IsBinary()) {
    std::string bytes;
    if (!text.starts_with("\\x") || !absl::HexStringToBytes(text.substr(2), &bytes)) return false;
    out.AppendBytes(bytes);
    return true;
  }
  return type.IsTimestamp() ? ParseTime(text, zone, out) : AppendParsed(text, out);
}

}  // namespace

void AppendCopyRows(const ChangeBatch& batch, std::span<const Field> fields, const TimeZone& zone, Buffer& out) {
  const TextStyle style = StyleFor(zone);
  Buffer scratch;
  for (size_t row = 0; row < batch.rows; ++row) {
    for (size_t i = 0; i < fields.size(); ++i) {
      const Column& column = *batch.columns[i];
      if (column.IsNull(row)) {
        out.Append("\\N");
      } else if (column.layout() >= Layout::kBytes) {
        AppendEscaped(TextOf(column, row, fields[i], style, scratch), [](char c) { return EscapeForCopy(c); }, out);
      } else {
        AppendScalarText(column, row, fields[i].type, style, out);
      }
      out.Append(i + 1 < fields.size() ? '\t' : '\n');
    }
  }
}

std::vector<std::string> AsArrays(const ChangeBatch& batch, std::span<const Field> fields, const TimeZone& zone) {
  std::vector<std::string> arrays;
  for (size_t i = 0; i < fields.size(); ++i) {
    Buffer text;
    AppendArray(*batch.columns[i], 0, batch.rows, fields[i], StyleFor(zone), text);
    arrays.emplace_back(text.view());
  }
  return arrays;
}

void AppendValue(std::string_view text, std::string_view name, const TimeZone& zone, Column& out) {
  if (!Parse(text, name, zone, out)) throw Error(Fault::kData, NotAValue(text, out.type(), name).what());
}

}  // namespace millrace::connectors::jdbc::postgres
