#include <fmt/core.h>
#include <utf8proc.h>

#include <algorithm>

#include "client/output/printer.h"
#include "core/utf8.h"

namespace millrace {
namespace {

constexpr size_t kWidestColumn = 30;
constexpr std::string_view kNull = "<NULL>";
constexpr std::string_view kCutMark = "...";

struct Fitted {
  std::string_view text;
  size_t width = 0;
};

// As much of the text as fits in so many cells of a terminal.
Fitted Fit(std::string_view text, size_t cells) {
  size_t width = 0;
  for (size_t position = 0; position < text.size();) {
    const size_t before = position;
    const char32_t code_point = utf8::Decode(text, position);
    const size_t added = code_point < 0x80 ? 1 : utf8proc_charwidth(static_cast<int32_t>(code_point));
    if (width + added > cells) return {text.substr(0, before), width};
    width += added;
  }
  return {text, width};
}

size_t WidthOf(std::string_view text) { return Fit(text, SIZE_MAX).width; }

// The longest value of the type, with its sign.
size_t WidthOf(const Type& type) {
  switch (type.kind()) {
    case TypeKind::kBoolean:
    case TypeKind::kTinyInt:
    case TypeKind::kSmallInt:
      return 6;
    case TypeKind::kInt:
      return 11;
    case TypeKind::kBigInt:
      return 20;
    case TypeKind::kDecimal:
      return type.precision() + 2;
    case TypeKind::kDate:
      return 10;
    case TypeKind::kTime:
      return type.precision() == 0 ? 8 : 9 + type.precision();
    case TypeKind::kTimestamp:
    case TypeKind::kTimestampLtz:
      return type.precision() == 0 ? 19 : 20 + (type.precision() + 2) / 3 * 3;
    default:
      return kWidestColumn;
  }
}

std::string_view CellAt(const Column& texts, size_t row) { return texts.IsNull(row) ? kNull : texts.GetBytes(row); }

class TableauPrinter final : public Printer {
 public:
  explicit TableauPrinter(ResultHeader header) : header_(std::move(header)) {}

  void Print(const ChangeBatch& rows, Buffer& out) override {
    if (rows.rows == 0) return;
    const std::vector<ColumnPtr> texts = DisplayAll(rows, header_);
    if (printed_ == 0) {
      ChooseWidths(texts);
      PrintBorder(out);
      PrintLine("op", [&](size_t column) -> std::string_view { return header_.fields[column].name; }, out);
      PrintBorder(out);
    }
    for (size_t row = 0; row < rows.rows; ++row) {
      PrintLine(ShortName(rows.kind(row)), [&](size_t column) { return CellAt(*texts[column], row); }, out);
    }
    printed_ += rows.rows;
  }

  void Finish(Buffer& out) override {
    if (printed_ > 0) PrintBorder(out);
    out.Append(printed_ == 0 ? "Empty set\n" : fmt::format("{} {} in set\n", printed_, printed_ == 1 ? "row" : "rows"));
  }

 private:
  void ChooseWidths(const std::vector<ColumnPtr>& texts) {
    for (size_t column = 0; column < texts.size(); ++column) {
      size_t width = WidthOf(header_.fields[column].name);
      if (header_.kind == PlannedStatement::Kind::kQuery) {
        width = std::max({width, kNull.size(), WidthOf(header_.fields[column].type)});
      } else {
        for (size_t row = 0; row < texts[column]->size(); ++row)
          width = std::max(width, WidthOf(CellAt(*texts[column], row)));
      }
      widths_.push_back(width);
    }
  }

  void PrintBorder(Buffer& out) const {
    out.Append(header_.is_streaming ? "+----+" : "+");
    for (const size_t width : widths_) out.Append(std::string(width + 2, '-') + "+");
    out.Append('\n');
  }

  void PrintLine(std::string_view op, const std::function<std::string_view(size_t)>& cell_at, Buffer& out) const {
    out.Append(header_.is_streaming ? fmt::format("| {} |", op) : "|");
    for (size_t column = 0; column < widths_.size(); ++column) {
      const std::string_view text = cell_at(column);
      size_t room = widths_[column];
      const bool is_cut = Fit(text, room).text.size() < text.size();
      if (is_cut) room -= kCutMark.size();
      const Fitted shown = Fit(text, room);
      out.Append(fmt::format(" {:{}}{}{} |", "", room - shown.width, shown.text, is_cut ? kCutMark : ""));
    }
    out.Append('\n');
  }

  ResultHeader header_;
  std::vector<size_t> widths_;
  uint64_t printed_ = 0;
};

}  // namespace

std::unique_ptr<Printer> MakeTableauPrinter(const ResultHeader& header) {
  return std::make_unique<TableauPrinter>(header);
}

}  // namespace millrace
