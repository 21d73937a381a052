#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "client/infer/formats.h"
#include "connectors/formats/csv/csv_syntax.h"
#include "core/error.h"
#include "core/text/number_text.h"

namespace millrace::infer {
namespace {

using Row = std::vector<std::string>;

constexpr std::string_view kNullWords[] = {"\\N", "NULL", "null", "NA", "N/A", "n/a", "None", "-"};

// The text as one delimiter cuts it.
struct Reading {
  std::string delimiter;
  std::vector<Row> rows;
  std::vector<size_t> lines;  // On which each row begins.
  size_t width = 0;           // The number of fields that most rows have.
  size_t agreeing = 0;
  bool has_comments = false;
  std::optional<Error> error;
};

Reading Read(std::string_view text, bool is_cut, std::string delimiter, bool allows_comments) {
  connectors::CsvSyntax syntax({.delimiter = delimiter, .allow_comments = allows_comments});
  Reading reading{std::move(delimiter)};
  std::map<size_t, size_t> widths;
  for (size_t line = 1; !text.empty() && !reading.error;) {
    const size_t end = syntax.FindRecordEnd(text);
    if (end == std::string_view::npos && is_cut) break;
    const std::string_view record = text.substr(0, end);
    reading.has_comments |= syntax.IsComment(record);
    try {
      if (!TrimBlanks(record).empty() && !syntax.IsComment(record)) {
        const std::vector<std::string_view>& fields = syntax.Split(record);
        reading.rows.emplace_back(fields.begin(), fields.end());
        reading.lines.push_back(line);
        ++widths[fields.size()];
      }
    } catch (const Error& error) {
      reading.error = error.Within(fmt::format("line {}", line));
    }
    const size_t taken =
        std::min(text.size(), record.size() + (text.substr(record.size()).starts_with("\r\n") ? 2 : 1));
    line += std::max<size_t>(1, std::ranges::count(text.substr(0, taken), '\n'));
    text.remove_prefix(taken);
  }
  for (const auto& [width, count] : widths) {
    if (count >= reading.agreeing) std::tie(reading.width, reading.agreeing) = std::pair(width, count);
  }
  return reading;
}

// A comma comes last among equals, since one within a number or a sentence is common, and the others are not.
Reading BestReading(std::string_view text, bool is_cut) {
  const auto merit = [](const Reading& reading) {
    return std::tuple(reading.width > 1, !reading.error, reading.agreeing == reading.rows.size(), reading.agreeing);
  };
  std::optional<Reading> best;
  for (const bool allows_comments : {false, true}) {
    for (const char* delimiter : {"\t", ";", "|", ","}) {
      Reading reading = Read(text, is_cut, delimiter, allows_comments);
      if (reading.width <= 1 && reading.delimiter != ",") continue;
      if (!best || merit(reading) > merit(*best)) best = std::move(reading);
    }
  }
  if (best->error) throw Error(*best->error);
  if (best->rows.empty()) throw Error(Fault::kData, "the sample holds no whole record");
  for (size_t i = 0; i < best->rows.size(); ++i) {
    if (best->rows[i].size() == best->width) continue;
    throw Error(
        Fault::kData,
        fmt::format("line {} has {} fields between '{}', where most have {}", best->lines[i], best->rows[i].size(),
                    Sample(best->delimiter), best->width),
        "a table has only a header and rows: remove any title or total, and quote values that hold the delimiter");
  }
  return *std::move(best);
}

std::vector<Shape::Member> ShapesOf(std::span<const Row> rows, size_t width, std::string_view null_word) {
  std::vector<Shape::Member> shapes(width);
  for (const Row& row : rows) {
    for (size_t i = 0; i < width; ++i) {
      if (row[i] != null_word) shapes[i].shape.AddText(row[i]);
    }
  }
  return shapes;
}

ptrdiff_t CountTyped(const std::vector<Shape::Member>& shapes) {
  return std::ranges::count_if(shapes, [](const Shape::Member& each) { return !each.shape.type().IsString(); });
}

// The one that lets the most columns have a type, if any does.
std::string_view NullWordOf(std::span<const Row> rows, size_t width) {
  std::string_view best;
  ptrdiff_t most = CountTyped(ShapesOf(rows, width, best));
  for (const std::string_view word : kNullWords) {
    const auto has_word = [&](const Row& row) { return std::ranges::count(row, word) > 0; };
    if (std::ranges::none_of(rows, has_word)) continue;
    if (const ptrdiff_t typed = CountTyped(ShapesOf(rows, width, word)); typed > most)
      std::tie(best, most) = std::pair(word, typed);
  }
  return best;
}

bool GuessHeader(const Reading& reading, Draft& draft) {
  const std::span<const Row> body = std::span(reading.rows).subspan(1);
  const std::string_view null_word = NullWordOf(reading.rows, reading.width);
  if (CountTyped(ShapesOf(body, reading.width, null_word)) >
      CountTyped(ShapesOf(reading.rows, reading.width, null_word)))
    return true;
  if (CountTyped(ShapesOf({reading.rows.data(), 1}, reading.width, null_word)) > 0) return false;
  for (const Row& row : body) {
    if (!std::ranges::equal(row, reading.rows[0], std::not_equal_to()))
      return false;  // A name does not recur as a value.
  }
  draft.notes.emplace_back(
      "Every value is text, so the first line is only guessed to be a header. --no-header says that it is not.");
  return true;
}

// A title, a second header or a row of units would make every column below it a STRING.
void RefuseLinesAboveData(const Reading& reading, size_t first, std::string_view null_word) {
  constexpr size_t kMostLines = 5;
  const std::span<const Row> rows = std::span(reading.rows).subspan(first);
  const auto typed = [&](std::span<const Row> part) { return CountTyped(ShapesOf(part, reading.width, null_word)); };
  size_t data = 0;
  while (data < std::min(kMostLines, rows.size()) && typed(rows.subspan(data, 1)) == 0) ++data;
  if (data == 0 || rows.size() < data + 2 || typed(rows.subspan(data)) <= typed(rows)) return;
  throw Error(Fault::kData,
              fmt::format("the rows seem to begin on line {}, and line {} is neither one of them nor the header",
                          reading.lines[first + data], reading.lines[first]),
              "remove titles and units, or give --header or --no-header to take the lines as they are");
}

// As some exports write it: with a space behind each delimiter.
bool IsPadded(const Reading& reading) {
  return reading.width > 1 && std::ranges::all_of(reading.rows, [](const Row& row) {
           return std::all_of(row.begin() + 1, row.end(),
                              [](const std::string& field) { return field.starts_with(' '); });
         });
}

void Name(std::vector<Shape::Member>& shapes, const Row* header) {
  std::set<std::string> taken;
  for (size_t i = 0; i < shapes.size(); ++i) {
    std::string& name = shapes[i].name;
    if (header != nullptr) name = TrimBlanks((*header)[i]);
    if (name.empty()) name = fmt::format("column_{}", i + 1);
    while (!taken.insert(name).second) name += fmt::format("_{}", i + 1);
  }
}

}  // namespace

void InferCsv(std::string_view text, bool is_cut, std::optional<bool> has_header, Draft& draft) {
  const Reading reading = BestReading(text, is_cut);
  const bool is_guess = !has_header;
  if (is_guess) has_header = GuessHeader(reading, draft);
  if (*has_header && reading.lines[0] > 1 && reading.has_comments) {
    throw Error(Fault::kData,
                fmt::format("the header is on line {}, but only a first line can be skipped", reading.lines[0]),
                "remove the comments above it");
  }
  const std::span<const Row> body = std::span(reading.rows).subspan(*has_header ? 1 : 0);
  const std::string_view null_word = NullWordOf(body, reading.width);
  std::vector<Shape::Member> shapes = ShapesOf(body, reading.width, null_word);
  if (is_guess) RefuseLinesAboveData(reading, *has_header ? 1 : 0, null_word);
  const auto ends_with_delimiter = [](const Row& row) { return row.size() > 1 && row.back().empty(); };
  if (*has_header && std::ranges::all_of(reading.rows, ends_with_delimiter)) shapes.pop_back();
  Name(shapes, *has_header ? reading.rows.data() : nullptr);
  draft.AddColumns(shapes, body.size());
  draft.SetOption("format", "csv");
  if (reading.delimiter != ",")
    draft.SetOption("csv.field-delimiter", reading.delimiter == "\t" ? "\\t" : reading.delimiter);
  if (*has_header) draft.SetOption("csv.ignore-first-line", "true");
  if (IsPadded(reading)) draft.SetOption("csv.trim-spaces", "true");
  if (reading.has_comments) draft.SetOption("csv.allow-comments", "true");
  if (!null_word.empty()) draft.SetOption("csv.null-literal", std::string(null_word));
}

}  // namespace millrace::infer
