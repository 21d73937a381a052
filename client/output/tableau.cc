#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "client/output/cells.h"
#include "client/output/printer.h"
#include "core/error.h"

namespace millrace {
namespace {

// The longest value of the type, with its sign.
size_t WidthOfType(const Type& type) {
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

std::string_view CellAt(const Column& texts, size_t row) { return texts.IsNull(row) ? kNullCell : texts.GetBytes(row); }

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
      size_t width = WidthOf(Shown(header_.fields[column].name));
      if (header_.kind == PlannedStatement::Kind::kQuery) {
        width = std::max({width, kNullCell.size(), WidthOfType(header_.fields[column].type)});
      } else {
        for (size_t row = 0; row < texts[column]->size(); ++row)
          width = std::max(width, WidthOf(Shown(CellAt(*texts[column], row))));
      }
      widths_.push_back(width);
    }
  }

  // A terminal would obey the control characters in a value.
  std::string Shown(std::string_view text) const { return is_terminal_ ? Sample(text, SIZE_MAX) : std::string(text); }

  void PrintBorder(Buffer& out) const {
    out.Append(header_.is_streaming ? "+----+" : "+");
    for (const size_t width : widths_) out.Append(std::string(width + 2, '-') + "+");
    out.Append('\n');
  }

  void PrintLine(std::string_view op, const std::function<std::string_view(size_t)>& cell_at, Buffer& out) const {
    out.Append(header_.is_streaming ? fmt::format("| {} |", op) : "|");
    for (size_t column = 0; column < widths_.size(); ++column) {
      out.Append(fmt::format(" {} |", FittedCell(Shown(cell_at(column)), widths_[column])));
    }
    out.Append('\n');
  }

  ResultHeader header_;
  const bool is_terminal_ = isatty(STDOUT_FILENO) != 0;
  std::vector<size_t> widths_;
  uint64_t printed_ = 0;
};

}  // namespace

std::unique_ptr<Printer> MakeTableauPrinter(const ResultHeader& header) {
  return std::make_unique<TableauPrinter>(header);
}

}  // namespace millrace
