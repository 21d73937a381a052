#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "connectors/formats/format.h"
#include "core/data/buffer.h"

namespace millrace::connectors {

// Where records and fields end. A quote has a meaning only at the start of a field.
class CsvSyntax {
 public:
  explicit CsvSyntax(const CsvOptions& options);

  // The position of the line break that ends the record at the front of the text, or npos if none does.
  size_t FindRecordEnd(std::string_view text) const;
  // Whether the record at the front of the text opens a quote that the text does not close.
  bool EndsInsideQuotes(std::string_view text) const { return Scan(text) == std::string_view::npos; }

  bool IsComment(std::string_view record) const;

  // The fields of the record at the front of the text, which last until the next call. Throws kData.
  const std::vector<std::string_view>& Split(std::string_view text);
  // What Split left after the record's line break.
  std::string_view rest() const { return rest_; }

 private:
  bool AtDelimiter(std::string_view text, size_t at) const {
    return text[at] == delimiter_[0] && (delimiter_.size() == 1 || text.substr(at).starts_with(delimiter_));
  }
  bool AtFieldEnd(std::string_view text, size_t at) const {
    return at == text.size() || text[at] == '\n' || text[at] == '\r' || AtDelimiter(text, at);
  }
  // Where the record at the front ends: at a line break, at the end of the text, or npos if inside quotes.
  size_t Scan(std::string_view text) const;
  size_t SkipSpaces(std::string_view text, size_t at) const;
  // Each takes the position of a field's first character, or of the one after its opening quote. They return the
  // position that ends the field, and that of the closing quote or npos.
  size_t FindPlainEnd(std::string_view text, size_t at, bool& escaped) const;
  size_t FindClosingQuote(std::string_view text, size_t at, bool& escaped) const;
  std::string_view Unescape(std::string_view field, bool quoted);

  std::string delimiter_;
  std::optional<char> quote_;
  std::optional<char> escape_;
  bool allow_comments_;
  bool trim_spaces_;
  std::array<bool, 256> stops_plain_field_{};
  std::vector<std::string_view> fields_;
  Buffer unescaped_;
  std::string_view rest_;
};

}  // namespace millrace::connectors
