#include <algorithm>

#include "connectors/formats/csv/csv.h"
#include "core/text/utf8.h"
#include "functions/casts/to_text.h"

namespace millrace::connectors {
namespace {

using Numbers = functions::TextStyle::Numbers;

// Writes the bytes that Flink writes, and so follows the habits of Jackson, Flink's CSV library.
class CsvEncoder final : public Encoder {
 public:
  CsvEncoder(const CsvOptions& options, const Format& format)
      : options_(options),
        types_(TypesOf(format.columns)),
        style_{.numbers = options.scientific_decimals ? Numbers::kShortDecimals : Numbers::kPlain},
        null_text_(options.null_literal.value_or("")) {
    size_t at = 0;
    const char32_t delimiter = utf8::Decode(options.delimiter, at);
    highest_unsafe_ = std::max<char32_t>({delimiter, static_cast<char32_t>(options.quote.value_or('\n')), '\n'});
  }

  void Encode(const ChangeBatch& batch, EncodedMessages& out) override {
    for (size_t row = 0; row < batch.rows; ++row) {
      for (size_t i = 0; i < types_.size(); ++i) {
        if (i > 0) out.bytes().Append(options_.delimiter);
        WriteField(*batch.columns[i], row, types_[i], out.bytes());
      }
      out.Finish();
    }
  }

 private:
  void WriteField(const Column& column, size_t row, const Type& type, Buffer& out) {
    if (column.IsNull(row)) return out.Append(null_text_);
    if (type.IsString()) return WriteString(column.GetBytes(row), out);
    const bool bare = type.IsNumeric() || type.IsInterval() || type.kind() == TypeKind::kBoolean;
    if (bare) return functions::AppendScalarText(column, row, type, style_, out);
    text_.Clear();
    if (type.kind() == TypeKind::kRow) {
      for (size_t i = 0; i < column.child_count(); ++i) AddElement(column.child(i), row, type.child(i), i == 0);
    } else if (type.kind() == TypeKind::kArray) {
      const uint32_t first = column.offsets()[row];
      for (uint32_t i = first; i < column.offsets()[row + 1]; ++i) {
        AddElement(column.child(0), i, type.child(0), i == first);
      }
    } else {
      functions::AppendScalarText(column, row, type, style_, text_);
    }
    WriteString(text_.view(), out);
  }

  void AddElement(const Column& column, size_t row, const Type& type, bool first) {
    if (!first) text_.Append(options_.element_delimiter);
    if (column.IsNull(row)) {
      text_.Append(null_text_);
    } else {
      functions::AppendScalarText(column, row, type, style_, text_);
    }
  }

  void WriteString(std::string_view text, Buffer& out) const {
    if (!options_.quote || !NeedsQuotes(text)) return out.Append(text);
    out.Append(*options_.quote);
    const char marks[] = {*options_.quote, options_.escape.value_or(*options_.quote)};
    for (size_t mark; (mark = std::min(text.find(marks[0]), text.find(marks[1]))) != std::string_view::npos;) {
      out.Append(text.substr(0, mark + 1));
      out.Append(text[mark]);
      text.remove_prefix(mark + 1);
    }
    out.Append(text);
    out.Append(*options_.quote);
  }

  // Jackson quotes a long string unseen, and a short one with any character that sorts up to the delimiter.
  bool NeedsQuotes(std::string_view text) const {
    constexpr size_t kMostUnitsChecked = 24;
    size_t utf16_units = 0;
    for (size_t at = 0; at < text.size();) {
      const auto byte = static_cast<unsigned char>(text[at]);
      const char32_t c = byte < 0x80 ? (++at, byte) : utf8::Decode(text, at);
      utf16_units += c > 0xFFFF ? 2 : 1;
      if (utf16_units > kMostUnitsChecked || c <= highest_unsafe_) return true;
      if (c == static_cast<char32_t>(options_.escape.value_or('\\')) || c == '\r') return true;
    }
    return options_.allow_comments && text.starts_with('#');
  }

  const CsvOptions options_;
  const std::vector<Type> types_;
  const functions::TextStyle style_;
  const std::string null_text_;
  char32_t highest_unsafe_;
  Buffer text_;
};

}  // namespace

std::unique_ptr<Encoder> MakeEncoder(const CsvOptions& options, const Format& format) {
  return std::make_unique<CsvEncoder>(options, format);
}

}  // namespace millrace::connectors
