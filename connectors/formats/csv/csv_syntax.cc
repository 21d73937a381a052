#include "connectors/formats/csv/csv_syntax.h"

#include <fmt/format.h>

#include "core/error.h"
#include "core/text/number_text.h"

namespace millrace::connectors {
namespace {

constexpr size_t kNone = std::string_view::npos;

char Escaped(char letter) {
  const size_t place = std::string_view("0nrt").find(letter);
  return place == kNone ? letter : "\0\n\r\t"[place];
}

}  // namespace

CsvSyntax::CsvSyntax(const CsvOptions& options)
    : delimiter_(options.delimiter),
      quote_(options.quote),
      escape_(options.escape),
      allow_comments_(options.allow_comments),
      trim_spaces_(options.trim_spaces) {
  for (const char c : {'\n', '\r', delimiter_[0], escape_.value_or('\n')}) {
    stops_plain_field_[static_cast<uint8_t>(c)] = true;
  }
}

bool CsvSyntax::IsComment(std::string_view record) const {
  return allow_comments_ && record.substr(SkipSpaces(record, 0)).starts_with('#');
}

size_t CsvSyntax::FindRecordEnd(std::string_view text) const {
  // The search is bounded, since a file whose lines end in a bare CR has no LF at all.
  const std::string_view line = text.substr(0, text.substr(0, 4096).find('\n'));
  if (line.size() < text.size() && !escape_ && (!quote_ || line.find(*quote_) == kNone)) {
    return std::min(line.find('\r'), line.size());
  }
  const size_t end = Scan(text);
  return end < text.size() ? end : kNone;
}

size_t CsvSyntax::Scan(std::string_view text) const {
  if (IsComment(text)) return std::min(text.find_first_of("\r\n"), text.size());
  bool escaped = false;
  for (size_t at = 0;; at += delimiter_.size()) {
    if (trim_spaces_) at = SkipSpaces(text, at);
    if (at < text.size() && text[at] == quote_) at = FindClosingQuote(text, at + 1, escaped);
    if (at != kNone) at = FindPlainEnd(text, at, escaped);
    if (at >= text.size() || !AtDelimiter(text, at)) return at;
  }
}

const std::vector<std::string_view>& CsvSyntax::Split(std::string_view text) {
  fields_.clear();
  unescaped_.Clear();
  unescaped_.Reserve(text.size());  // Earlier fields point into the buffer, so it must not move.
  for (size_t at = 0;; at += delimiter_.size()) {
    if (trim_spaces_) at = SkipSpaces(text, at);
    const bool quoted = at < text.size() && text[at] == quote_;
    const size_t begin = at + quoted;
    bool escaped = false;
    const size_t end = quoted ? FindClosingQuote(text, begin, escaped) : FindPlainEnd(text, begin, escaped);
    at = quoted && end != kNone ? SkipSpaces(text, end + 1) : end;
    if (end == kNone || !AtFieldEnd(text, at)) {
      throw Error(Fault::kData,
                  fmt::format("CSV field {} {}: {}", fields_.size() + 1,
                              end == kNone ? "opens a quote that is never closed" : "goes on after its closing quote",
                              Sample(text)));
    }
    std::string_view field(text.data() + begin, end - begin);
    if (trim_spaces_ && !quoted) field = TrimBlanks(field);
    fields_.push_back(escaped ? Unescape(field, quoted) : field);
    if (at == text.size() || !AtDelimiter(text, at)) {
      rest_ = TrimBlanks(text.substr(at));
      return fields_;
    }
  }
}

size_t CsvSyntax::SkipSpaces(std::string_view text, size_t at) const {
  while (at < text.size() && (text[at] == ' ' || text[at] == '\t') && !AtDelimiter(text, at)) ++at;
  return at;
}

size_t CsvSyntax::FindPlainEnd(std::string_view text, size_t at, bool& escaped) const {
  for (; at < text.size(); ++at) {
    if (!stops_plain_field_[static_cast<uint8_t>(text[at])]) continue;
    if (AtFieldEnd(text, at)) return at;
    if (text[at] == escape_) {
      escaped = true;
      ++at;
    }
  }
  return text.size();
}

size_t CsvSyntax::FindClosingQuote(std::string_view text, size_t at, bool& escaped) const {
  const char marks[] = {*quote_, escape_.value_or(*quote_)};
  while (true) {
    at = escape_ ? text.find_first_of(marks, at, 2) : text.find(*quote_, at);
    if (at == kNone) return kNone;
    if (text[at] == quote_ && (at + 1 == text.size() || text[at + 1] != quote_)) return at;
    escaped = true;
    at += 2;
  }
}

std::string_view CsvSyntax::Unescape(std::string_view field, bool quoted) {
  const size_t begin = unescaped_.size();
  for (size_t at = 0; at < field.size(); ++at) {
    const bool pair = at + 1 < field.size() && (field[at] == escape_ || (quoted && field[at] == quote_));
    unescaped_.Append(pair ? Escaped(field[++at]) : field[at]);
  }
  return unescaped_.view().substr(begin);
}

}  // namespace millrace::connectors
