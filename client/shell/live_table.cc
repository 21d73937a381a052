#include "client/shell/live_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <list>
#include <map>
#include <numeric>

#include "client/output/cells.h"
#include "client/shell/terminal.h"
#include "core/error.h"
#include "core/time/clock.h"

namespace millrace {
namespace {

constexpr size_t kMostRows = 100'000;
constexpr size_t kLongestValue = 200;
constexpr size_t kNarrowestColumn = 6;
constexpr size_t kLinesBesideRows = 6;  // Three borders, the names, the count and the cursor.
constexpr Millis kBetweenFrames = 100ms;

using Row = std::vector<std::string>;

// The rows that the changes so far leave. An update keeps its row's place.
class Rows {
 public:
  void Apply(RowKind kind, Row row) {
    if (kind != RowKind::kUpdateAfter) Settle();
    if (IsRetraction(kind)) {
      const auto found = places_.find(&row);
      if (found == places_.end()) return;
      vacated_ = found->second;
      places_.erase(found);
      if (kind == RowKind::kDelete) Settle();
      return;
    }
    const RowIterator place = vacated_ ? *std::exchange(vacated_, std::nullopt) : rows_.emplace(rows_.end());
    *place = std::move(row);
    places_.emplace(&*place, place);
    if (rows_.size() > kMostRows) DropOldest();
  }

  // A row that -U has taken back stays in view until the next change, which is usually its +U.
  void Settle() {
    if (vacated_) rows_.erase(*std::exchange(vacated_, std::nullopt));
  }

  const std::list<Row>& rows() const { return rows_; }
  bool has_dropped() const { return has_dropped_; }

 private:
  using RowIterator = std::list<Row>::iterator;
  struct ByValue {
    bool operator()(const Row* a, const Row* b) const { return *a < *b; }
  };

  void DropOldest() {
    auto entry = places_.lower_bound(&rows_.front());
    while (entry->second != rows_.begin()) ++entry;
    places_.erase(entry);
    rows_.pop_front();
    has_dropped_ = true;
  }

  std::list<Row> rows_;
  std::multimap<const Row*, RowIterator, ByValue> places_;
  std::optional<RowIterator> vacated_;
  bool has_dropped_ = false;
};

class LiveTablePrinter final : public Printer {
 public:
  explicit LiveTablePrinter(ResultHeader header) : header_(std::move(header)) {
    for (const Field& field : header_.fields) {
      names_.push_back(Sample(field.name, kLongestValue));
      widths_.push_back(WidthOf(names_.back()));
    }
  }

  void Print(const ChangeBatch& changes, Buffer& out) override {
    const std::vector<ColumnPtr> texts = DisplayAll(changes, header_);
    for (size_t i = 0; i < changes.rows; ++i) {
      Row row;
      for (const ColumnPtr& text : texts) {
        // Sample keeps control characters from the terminal.
        row.push_back(text->IsNull(i) ? std::string(kNullCell) : Sample(text->GetBytes(i), kLongestValue));
        size_t& width = widths_[row.size() - 1];
        width = std::max(width, std::min(WidthOf(row.back()), kWidestColumn));
      }
      rows_.Apply(changes.kind(i), std::move(row));
    }
    is_stale_ |= changes.rows > 0;
    if (!is_stale_ || SteadyTime::Now() < next_frame_) return;
    const TerminalSize size = MeasureTerminal();
    Draw(std::max(size.rows, kLinesBesideRows + 1) - kLinesBesideRows, size.columns - 1, "; Ctrl-C stops the query",
         out);
    is_stale_ = false;
    next_frame_ = SteadyTime::Now() + kBetweenFrames;
  }

  void Finish(Buffer& out) override {
    rows_.Settle();
    Draw(SIZE_MAX, SIZE_MAX, "", out);
  }

 private:
  std::vector<size_t> WidthsWithin(size_t cells) const {
    std::vector<size_t> widths = widths_;
    for (size_t total = std::accumulate(widths.begin(), widths.end(), 3 * widths.size() + 1); total > cells; --total) {
      const auto widest = std::ranges::max_element(widths);
      if (widest == widths.end() || *widest <= kNarrowestColumn) break;
      --*widest;
    }
    return widths;
  }

  // No line may wrap, or the cursor would not find the top again.
  void Draw(size_t most_rows, size_t cells, std::string_view advice, Buffer& out) {
    if (lines_ > 0) out.Append(fmt::format("\r\x1b[{}A", std::exchange(lines_, 0)));
    const auto line = [&](std::string_view text) {
      out.Append(Clipped(text, cells));
      out.Append("\x1b[K\n");
      ++lines_;
    };
    const std::vector<size_t> widths = WidthsWithin(cells);
    const auto line_of = [&](const Row& row) {
      std::string text = "|";
      for (size_t i = 0; i < row.size(); ++i) text += " " + FittedCell(row[i], widths[i]) + " |";
      line(text);
    };
    std::string border = "+";
    for (const size_t width : widths) border += std::string(width + 2, '-') + "+";
    const size_t count = rows_.rows().size();
    const size_t shown = std::min(count, most_rows);
    line(border);
    line_of(names_);
    line(border);
    std::for_each_n(rows_.rows().begin(), shown, line_of);
    line(border);
    line(fmt::format("{}{} {} in set{}{}", shown < count ? fmt::format("{} of ", shown) : "", count,
                     count == 1 ? "row" : "rows", rows_.has_dropped() ? "; older rows are not kept" : "", advice));
    out.Append("\x1b[J");
  }

  ResultHeader header_;
  Row names_;
  std::vector<size_t> widths_;  // Widths only grow, so that the table does not jitter.
  Rows rows_;
  size_t lines_ = 0;
  bool is_stale_ = false;
  SteadyTime next_frame_;
};

}  // namespace

std::unique_ptr<Printer> MakeLiveTablePrinter(const ResultHeader& header) {
  return std::make_unique<LiveTablePrinter>(header);
}

}  // namespace millrace
