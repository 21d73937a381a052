#include "connectors/jdbc/postgres/values.h"

#include <absl/strings/escaping.h>
#include <fmt/format.h>

#include "connectors/formats/scalar_text.h"
#include "core/datetime.h"

namespace millrace::connectors::jdbc::postgres {
namespace {

// Whether the text of a value can hold a character that means something in an array or to COPY.
bool MayNeedEscapes(const Type& type) { return type.layout() >= Layout::kBytes; }

void AppendArray(const Column& column, size_t begin, size_t end, const Field& field, Buffer& out);

// The text of a value that is not NULL. It lies in the column, or in `scratch`.
std::string_view TextOf(const Column& column, size_t row, const Field& field, Buffer& scratch) {
  if (field.type.IsString()) {
    if (column.GetBytes(row).find('\0') == std::string_view::npos) return column.GetBytes(row);
    throw Error(Fault::kData, fmt::format("column {}: PostgreSQL cannot hold the character U+0000: {}",
                                          QuoteIdentifier(field.name), Sample(column.GetBytes(row))));
  }
  scratch.Clear();
  if (field.type.IsBinary()) {
    scratch.Append("\\x");
    for (const char byte : column.GetBytes(row)) {
      for (const int shift : {4, 0}) scratch.Append("0123456789abcdef"[byte >> shift & 0xF]);
    }
  } else {
    AppendArray(column.child(0), column.offsets()[row], column.offsets()[row + 1], {field.name, field.type.child(0)},
                scratch);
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

void AppendArray(const Column& column, size_t begin, size_t end, const Field& field, Buffer& out) {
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
      AppendEscaped(TextOf(column, row, field, scratch), [](char c) { return c == '"' || c == '\\' ? c : '\0'; }, out);
    } else {
      AppendText(column, row, field.type, {.plain_decimals = true}, out);
    }
    out.Append('"');
  }
  out.Append('}');
}

char EscapeForCopy(char c) { return c == '\\' ? c : c == '\t' ? 't' : c == '\n' ? 'n' : c == '\r' ? 'r' : '\0'; }

bool ParseArray(std::string_view text, std::string_view name, Column& out) {
  if (!text.starts_with('{') || !text.ends_with('}') || text.starts_with("{{")) return false;
  std::string element;
  for (size_t at = 1; at + 1 < text.size(); ++at) {
    const bool quoted = text[at] == '"';
    element.clear();
    for (at += quoted; at + 1 < text.size() && text[at] != (quoted ? '"' : ','); ++at) {
      element += text[text[at] == '\\' ? ++at : at];
    }
    at += quoted;
    !quoted&& element == "NULL" ? out.mutable_child(0).AppendNull() : AppendValue(element, name, out.mutable_child(0));
  }
  out.FinishList();
  return true;
}

bool Parse(std::string_view text, std::string_view name, Column& out) {
  const Type& type = out.type();
  if (type.kind() == TypeKind::kArray) return ParseArray(text, name, out);
  if (type.IsBinary()) {
    std::string bytes;
    if (!text.starts_with("\\x") || !absl::HexStringToBytes(text.substr(2), &bytes)) return false;
    out.AppendBytes(bytes);
    return true;
  }
  if (!type.IsTimestamp()) return AppendParsed(text, out);
  if (text.ends_with("+00")) text.remove_suffix(3);
  const std::optional<Timestamp> time = ParseTimestamp(text);
  if (time) AppendTimestamp(time->Truncated(type.precision()), out);
  return time.has_value();
}

}  // namespace

void AppendCopyRows(const ChangeBatch& batch, std::span<const Field> fields, Buffer& out) {
  Buffer scratch;
  for (size_t row = 0; row < batch.rows; ++row) {
    for (size_t i = 0; i < fields.size(); ++i) {
      const Column& column = *batch.columns[i];
      if (column.IsNull(row)) {
        out.Append("\\N");
      } else if (column.layout() >= Layout::kBytes) {
        AppendEscaped(TextOf(column, row, fields[i], scratch), [](char c) { return EscapeForCopy(c); }, out);
      } else {
        AppendText(column, row, fields[i].type, {.plain_decimals = true}, out);
      }
      out.Append(i + 1 < fields.size() ? '\t' : '\n');
    }
  }
}

std::vector<std::string> AsArrays(const ChangeBatch& batch, std::span<const Field> fields) {
  std::vector<std::string> arrays;
  for (size_t i = 0; i < fields.size(); ++i) {
    Buffer text;
    AppendArray(*batch.columns[i], 0, batch.rows, fields[i], text);
    arrays.emplace_back(text.view());
  }
  return arrays;
}

void AppendValue(std::string_view text, std::string_view name, Column& out) {
  if (!Parse(text, name, out)) throw Error(Fault::kData, NotAValue(text, out.type(), name).what());
}

}  // namespace millrace::connectors::jdbc::postgres
