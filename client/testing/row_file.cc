#include "client/testing/row_file.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>

#include "client/commands/process.h"
#include "connectors/formats/codec.h"
#include "connectors/formats/csv/csv_syntax.h"
#include "jobmanager/rest/json.h"
#include "savepoints/tables/table_rows.h"

namespace millrace {
namespace {

const Field kOpField{"op", Type::String()};

bool IsCsvFile(std::string_view path) { return absl::EndsWithIgnoreCase(path, ".csv"); }

}  // namespace

RowFile::RowFile(std::string path, const std::vector<Field>& table_columns)
    : path_(std::move(path)), text_(ReadScript(path_)) {
  IsCsvFile(path_) ? SplitCsv() : SplitJsonLines();
  for (const std::string& name : names_) {
    const auto column = std::ranges::find(table_columns, name, &Field::name);
    if (std::ranges::count(names_, name) > 1)
      throw Error(Fault::kData, fmt::format("{}: two columns are named '{}'", path_, Sample(name)));
    if (column != table_columns.end()) {
      columns_and_op_.push_back(columns_.emplace_back(name, column->type.Nullable()));
    } else if (name == kOpField.name) {
      columns_and_op_.push_back(kOpField);
    } else {
      std::vector<std::string> known;
      for (const Field& each : table_columns) known.push_back(each.name);
      const std::string nearest = SuggestName(name, known);
      throw Error(Fault::kData, fmt::format("{}: the table has no column '{}'", path_, Sample(name)),
                  !nearest.empty()   ? nearest
                  : IsCsvFile(path_) ? "the first line names the columns, with commas between"
                                     : "");
    }
  }
}

void RowFile::SplitCsv() {
  connectors::CsvSyntax syntax({});
  for (std::string_view rest = text_; !rest.empty();) {
    const size_t end = std::min(syntax.FindRecordEnd(rest), rest.size());
    AddRecord(rest.substr(0, end));
    rest.remove_prefix(std::min(end + 1, rest.size()));
  }
  if (records_.empty()) return;
  try {
    for (const std::string_view name : syntax.Split(records_[0])) names_.emplace_back(absl::StripAsciiWhitespace(name));
  } catch (const Error& error) {
    Reject(0, error);
  }
  records_.erase(records_.begin());
}

void RowFile::SplitJsonLines() {
  for (const std::string_view line : absl::StrSplit(text_, '\n')) AddRecord(line);
  for (size_t record = 0; record < records_.size(); ++record) {
    const Json row = Json::parse(records_[record], nullptr, /*allow_exceptions=*/false);
    if (!row.is_object()) Reject(record, {Fault::kData, "it is no JSON object", "write each row on a line of its own"});
    for (const auto& member : row.items()) {
      if (std::ranges::count(names_, member.key()) == 0) names_.push_back(member.key());
    }
  }
}

void RowFile::AddRecord(std::string_view record) {
  if (record.ends_with('\r')) record.remove_suffix(1);
  if (!absl::StripAsciiWhitespace(record).empty()) records_.push_back(record);
}

void RowFile::Reject(size_t record, const Error& error) const {
  throw error.Within(fmt::format("{}, line {}", path_, std::count(text_.data(), records_[record].data(), '\n') + 1));
}

std::vector<RowKind> RowFile::KindsOf(const Column& ops) const {
  constexpr RowKind kKinds[] = {RowKind::kInsert, RowKind::kUpdateBefore, RowKind::kUpdateAfter, RowKind::kDelete};
  std::vector<RowKind> kinds;
  for (size_t row = 0; row < ops.size(); ++row) {
    const auto* kind = ops.IsNull(row) ? kKinds : std::ranges::find(kKinds, ops.GetBytes(row), ShortName);
    if (kind == std::end(kKinds))
      Reject(row, {Fault::kData, fmt::format("op is '{}'", Sample(ops.GetBytes(row))), "it is +I, -U, +U or -D"});
    kinds.push_back(*kind);
  }
  return kinds;
}

ChangeBatch RowFile::Read(const std::vector<Field>& wanted) const {
  const bool has_op = columns_and_op_.size() > columns_.size();
  connectors::Projection projection;
  for (const Field& column : columns_and_op_) {
    const auto found = std::ranges::find(wanted, column.name, &Field::name);
    if (found != wanted.end()) projection.columns.push_back({column.name, found->type.Nullable()});
    if (has_op && column.name == kOpField.name) projection.columns.push_back(column);
  }
  connectors::Format format{.name = IsCsvFile(path_) ? "csv" : "json", .columns = columns_and_op_};
  if (IsCsvFile(path_)) format.options = connectors::CsvOptions{.null_literal = "", .fail_on_missing_columns = true};
  const connectors::Decoded decoded = connectors::MakeDecoder(format, projection)->Decode(records_);
  if (!decoded.rejected.empty()) {
    // Its hint is about options that a test does not have.
    Reject(decoded.rejected[0].message, {Fault::kData, decoded.rejected[0].error.what()});
  }

  const auto find = [&](const std::string& name) -> ColumnPtr {
    const auto found = std::ranges::find(projection.columns, name, &Field::name);
    return found != projection.columns.end() ? decoded.changes.columns[found - projection.columns.begin()] : nullptr;
  };
  ChangeBatch rows{.rows = decoded.changes.rows};
  for (const Field& field : wanted) {
    const ColumnPtr column = find(field.name);
    rows.columns.push_back(column ? column : savepoints::NullColumn(field.type, rows.rows));
  }
  if (has_op) rows.kinds = KindsOf(*find(kOpField.name));
  return rows;
}

}  // namespace millrace
