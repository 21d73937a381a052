#include <fmt/format.h>

#include <algorithm>

#include "connectors/formats/csv/csv.h"
#include "connectors/formats/csv/csv_syntax.h"
#include "connectors/formats/row_builder.h"
#include "connectors/formats/scalar_text.h"
#include "connectors/support/fields.h"
#include "core/text/number_text.h"
#include "core/text/utf8.h"

namespace millrace::connectors {
namespace {

// A CSV date may lack the zero before its month or its day: 2026-3-2 is 2026-03-02.
std::string WithLeadingZeros(std::string_view date) {
  std::string padded;
  for (size_t i = 0; i < date.size(); ++i) {
    const bool is_alone = i > 0 && date[i - 1] == '-' && (i + 1 == date.size() || date[i + 1] == '-');
    if (is_alone) padded += '0';
    padded += date[i];
  }
  return padded;
}

bool LooksLikeNull(std::string_view text) {
  constexpr std::string_view kSpellings[] = {"null", "\\n", "n/a", "#n/a", "na", "nan", "none", "-"};
  return std::find(std::begin(kSpellings), std::end(kSpellings), Lowercase(text)) != std::end(kSpellings);
}

class CsvDecoder final : public Decoder {
 public:
  CsvDecoder(const CsvOptions& options, const Format& format, const Projection& projection)
      : options_(options),
        prefix_(format.prefix),
        declared_(format.columns),
        syntax_(options),
        builder_(projection, options.ignore_parse_errors) {
    for (const Field& column : projection.columns) positions_.push_back(*FindField(declared_, column.name));
  }

  Decoded Decode(std::span<const Message> messages) override {
    return builder_.Build(messages, [this](Message message) {
      if (message.empty() || syntax_.IsComment(message)) return;
      if (IsBlank(message) && !BlankLinesAreValues()) return;
      try {
        ReadRecord(message);
      } catch (const Error& error) {
        throw Error(error.fault(), error.what(), Diagnose(message, error.details().hint));
      }
    });
  }

 private:
  bool IsBlank(std::string_view record) const {
    return TrimBlanks(record).empty() && record.find(options_.delimiter) == std::string_view::npos;
  }

  // A table of one column writes the empty string, or NULL, as a blank line.
  bool BlankLinesAreValues() const {
    return declared_.size() == 1 && (declared_[0].type.IsString() || options_.null_literal == "");
  }

  void ReadRecord(std::string_view record) {
    const std::vector<std::string_view>& fields = syntax_.Split(record);
    if (fields.size() != declared_.size()) CheckFieldCount(fields, record);
    if (!syntax_.rest().empty()) {
      throw Error(Fault::kData, fmt::format("a message holds more than one CSV record: {}", Sample(record)));
    }
    is_utf8_ = utf8::IsValid(record);
    for (size_t i = 0; i < positions_.size(); ++i) {
      if (positions_[i] >= fields.size()) continue;
      const Field& column = declared_[positions_[i]];
      const std::string_view text = fields[positions_[i]];
      if (column.type.IsNested()) {
        ReadNested(text, column, builder_.column(i));
      } else {
        ReadScalar(text, column.name, builder_.column(i));
      }
    }
    builder_.FinishRow();
  }

  void CheckFieldCount(const std::vector<std::string_view>& fields, std::string_view record) {
    if (fields.size() < declared_.size()) {
      if (options_.ignore_parse_errors && !options_.fail_on_missing_columns) return builder_.Tolerate();
    } else if (options_.ignore_extra_fields ||
               (options_.allow_trailing_delimiter && fields.size() == declared_.size() + 1 && fields.back().empty())) {
      return;
    }
    throw Error(Fault::kData, fmt::format("the CSV record has {} field{} where the table has {}: {}", fields.size(),
                                          fields.size() == 1 ? "" : "s", declared_.size(), Sample(record)));
  }

  void ReadScalar(std::string_view text, std::string_view name, Column& out) {
    if (text == options_.null_literal) return out.AppendNull();
    if (out.type().IsString()) {
      if (text.empty() && options_.empty_string_is_null) return out.AppendNull();
      if (is_utf8_ || utf8::IsValid(text)) return out.AppendBytes(text);
      if (Tolerate(out)) return;
      throw Error(Fault::kData, fmt::format("column {}: '{}' is not UTF-8", QuoteIdentifier(name), Sample(text)),
                  "save the text as UTF-8, for example with `iconv -f WINDOWS-1252 -t UTF-8`");
    }
    if (AppendParsed(text, out)) return;
    if (out.type().kind() == TypeKind::kDate && AppendParsed(WithLeadingZeros(TrimBlanks(text)), out)) return;
    if (TrimBlanks(text).empty()) return out.AppendNull();
    if (Tolerate(out)) return;
    const Error error = NotAValue(text, out.type(), name);
    if (!LooksLikeNull(text)) throw Error(error);
    throw Error(Fault::kData, error.what(),
                fmt::format("if it stands for NULL, set '{}null-literal' = '{}'", prefix_, text));
  }

  bool Tolerate(Column& out) {
    if (!options_.ignore_parse_errors) return false;
    builder_.Tolerate();
    out.AppendNull();
    return true;
  }

  void ReadNested(std::string_view text, const Field& column, Column& out) {
    const bool is_row = column.type.kind() == TypeKind::kRow;
    if (text == options_.null_literal || (is_row && text.empty())) return out.AppendNull();
    SplitElements(text);
    if (!is_row) {
      for (const std::string_view element : elements_) ReadScalar(element, column.name, out.mutable_child(0));
      return out.FinishList();
    }
    if (elements_.size() != column.type.children().size()) {
      if (!options_.ignore_parse_errors) throw NotAValue(text, column.type, column.name);
      builder_.Tolerate();
    }
    for (size_t i = 0; i < out.child_count(); ++i) {
      const uint32_t place = *FindField(column.type.children(), out.type().children()[i].name);
      Column& child = out.mutable_child(i);
      if (place < elements_.size()) {
        ReadScalar(elements_[place], column.name, child);
      } else {
        child.AppendNull();
      }
    }
    out.FinishRow();
  }

  void SplitElements(std::string_view text) {
    elements_.clear();
    for (size_t begin = 0; !text.empty() && begin <= text.size();) {
      const size_t end = std::min(text.find(options_.element_delimiter, begin), text.size());
      elements_.push_back(text.substr(begin, end - begin));
      begin = end + options_.element_delimiter.size();
    }
  }

  // The likeliest reason why a record failed, in the form of a hint.
  std::string Diagnose(std::string_view record, const std::string& hint) const {
    if (options_.ignore_parse_errors) return hint;
    const auto count = [&](char c) { return static_cast<size_t>(std::count(record.begin(), record.end(), c)); };
    const bool has_too_few = count(options_.delimiter[0]) + 1 < declared_.size();
    for (const char other : {';', '\t', '|', ','}) {
      if (other == options_.delimiter[0] || count(other) == 0) continue;
      if (count(other) + 1 == declared_.size() || (has_too_few && count(other) > count(options_.delimiter[0]))) {
        return fmt::format("it seems to have another delimiter: set '{}field-delimiter' = '{}'", prefix_,
                           other == '\t' ? "\\t" : std::string(1, other));
      }
    }
    if (NamesMostColumns(record)) {
      if (options_.ignore_first_line) return "this looks like a header row, and only a file's first line is skipped";
      return fmt::format("this looks like a header row: set '{}ignore-first-line' = 'true'", prefix_);
    }
    if (!hint.empty()) return hint;
    if (options_.ignore_first_line) {
      return fmt::format("fields are matched by position; '{}ignore-parse-errors' reads past bad records", prefix_);
    }
    return fmt::format("'{0}ignore-first-line' skips a header, and '{0}ignore-parse-errors' reads past bad records",
                       prefix_);
  }

  bool NamesMostColumns(std::string_view record) const {
    const std::vector<std::string> cells = SplitList(Lowercase(record), options_.delimiter[0]);
    const auto is_named = [&](const Field& column) {
      const std::string name = Lowercase(column.name);
      return std::count(cells.begin(), cells.end(), name) + std::count(cells.begin(), cells.end(), '"' + name + '"') >
             0;
    };
    return 2 * static_cast<size_t>(std::count_if(declared_.begin(), declared_.end(), is_named)) >= declared_.size();
  }

  const CsvOptions options_;
  const std::string prefix_;
  const std::vector<Field> declared_;
  std::vector<uint32_t> positions_;  // The position of each wanted column among the declared ones.
  CsvSyntax syntax_;
  RowBuilder builder_;
  std::vector<std::string_view> elements_;
  bool is_utf8_ = true;
};

}  // namespace

std::unique_ptr<Decoder> MakeDecoder(const CsvOptions& options, const Format& format, const Projection& projection) {
  return std::make_unique<CsvDecoder>(options, format, projection);
}

}  // namespace millrace::connectors
