#include "connectors/filesystem/partition_filter.h"

#include <fmt/format.h>

#include <algorithm>

#include "connectors/filesystem/paths.h"
#include "connectors/formats/scalar_text.h"
#include "connectors/support/fields.h"

namespace millrace::connectors {
namespace {

// Hive and Spark give this name to the partition of NULL.
constexpr std::string_view kHiveDefaultPartition = "__HIVE_DEFAULT_PARTITION__";

void AddColumnsRead(const Expr& expr, std::vector<uint32_t>& columns) {
  if (expr.kind == Expr::Kind::kColumn && std::ranges::count(columns, expr.index) == 0) columns.push_back(expr.index);
  for (const ExprPtr& arg : expr.args) AddColumnsRead(*arg, columns);
}

// Pruning goes by the upper folder of dt=2/dt=1/ without having seen the lower, so the two must agree.
void RequireOneValue(const FileTable& table, const Field& column, std::string_view path, const std::string& text) {
  if (!path.starts_with(table.path)) return;
  path.remove_prefix(table.path.size());
  for (size_t end = path.find('/', 1); end != std::string_view::npos; end = path.find('/', end + 1)) {
    const std::optional<std::string> upper = FindPartitionText(path.substr(0, end + 1), column.name);
    if (!upper || *upper == text) continue;
    throw Error(Fault::kData,
                fmt::format("its folders give column {} both '{}' and '{}'", QuoteIdentifier(column.name),
                            Sample(*upper), Sample(text)),
                "move the file into the folder of one partition");
  }
}

}  // namespace

Column PartitionValue(const FileTable& table, const Field& column, std::string_view path) {
  const std::string text = FindPartitionText(path, column.name).value_or(table.default_partition);
  RequireOneValue(table, column, path, text);
  Column value(column.type);
  if (text == table.default_partition) {
    value.AppendNull();
  } else if (!AppendParsed(text, value)) {
    ErrorDetails details = NotAValue(text, column.type, column.name).details();
    if (text == kHiveDefaultPartition) details.hint = fmt::format("set 'partition.default-name' = '{}'", text);
    throw Error(std::move(details));
  }
  return value;
}

PartitionFilter::PartitionFilter(const FileTable& table, const TableScan& scan, const TimeZone& zone)
    : table_(table), columns_(scan.columns), context_{.zone = zone} {
  for (const ExprPtr& filter : scan.filters) {
    std::vector<uint32_t> read;
    AddColumnsRead(*filter, read);
    const auto is_in_path = [&](uint32_t column) {
      return FindField(table.partition_fields, columns_[column].name).has_value();
    };
    if (std::ranges::all_of(read, is_in_path))
      conditions_.push_back({std::move(read), Evaluator({&filter, 1}, context_)});
  }
}

bool PartitionFilter::KeepsFile(std::string_view path) {
  return std::ranges::all_of(conditions_, [&](Condition& condition) { return MayHold(condition, path); });
}

// The table's own path is left out, since a folder further down overrides a value that it gives.
bool PartitionFilter::KeepsFolder(std::string_view path) {
  return KeepsFile(std::string(path.substr(std::min(path.size(), table_.path.size()))) + "/");
}

bool PartitionFilter::MayHold(Condition& condition, std::string_view path) const try {
  ChangeBatch row{.rows = 1};
  for (uint32_t position = 0; position < columns_.size(); ++position) {
    const Field& column = columns_[position];
    if (std::ranges::count(condition.columns, position) == 0) {
      Column unread(column.type);
      unread.AppendNull();
      row.columns.push_back(Share(std::move(unread)));
    } else if (FindPartitionText(path, column.name)) {
      row.columns.push_back(Share(PartitionValue(table_, column, path)));
    } else {
      return true;
    }
  }
  return !TrueRows(*condition.evaluator.Evaluate(row)[0]).empty();
} catch (const Error&) {
  return true;
}

}  // namespace millrace::connectors
