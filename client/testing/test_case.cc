#include "client/testing/test_case.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "client/commands/process.h"
#include "client/testing/row_file.h"
#include "client/testing/test_tables.h"
#include "connectors/support/reader_support.h"
#include "functions/display.h"
#include "savepoints/tables/table_rows.h"

namespace millrace {
namespace {

constexpr std::string_view kExpectedSuffix = ".expected";
constexpr size_t kMostRowsListed = 20;

// The files of a case, each of which some table must claim.
class CaseFiles {
 public:
  explicit CaseFiles(const std::string& folder) : folder_(folder) {
    const std::optional<FileInfo> found = LocalFileSystem().Stat(LocalPath(folder));
    if (!found || !found->is_directory) throw Error(Fault::kEnvironment, fmt::format("{} is no folder", folder));
    for (const FileInfo& file : LocalFileSystem().List(LocalPath(folder))) {
      const std::string name(FileName(file.path));
      const size_t dot = std::min(name.rfind('.'), name.size());
      const std::string kind = absl::AsciiStrToLower(name.substr(dot));
      if (name.starts_with('.') || (kind != ".csv" && kind != ".jsonl" && kind != ".json")) continue;
      if (!paths_.emplace(name.substr(0, dot), fmt::format("{}/{}", folder, name)).second) {
        throw Error(Fault::kQuery, fmt::format("{} has two files for {}", folder, name.substr(0, dot)));
      }
    }
  }

  // A file has the table's own name, with or without those of its database and catalog.
  std::optional<std::string> Claim(const std::string& table, std::string_view suffix) {
    for (std::string_view name = table;; name.remove_prefix(name.find('.') + 1)) {
      if (const auto found = paths_.find(fmt::format("{}{}", name, suffix)); found != paths_.end())
        return *claimed_.insert(found->second).first;
      if (name.find('.') == std::string_view::npos) return std::nullopt;
    }
  }

  void RequireAllClaimed() const {
    for (const auto& [name, path] : paths_) {
      if (claimed_.contains(path)) continue;
      throw Error(Fault::kQuery, fmt::format("{} is for no table that the script {}", path,
                                             name.ends_with(kExpectedSuffix) ? "writes" : "reads"));
    }
  }

  const std::string& folder() const { return folder_; }

 private:
  std::string folder_;
  std::map<std::string, std::string> paths_;  // By their names without the extension.
  std::set<std::string> claimed_;
};

// A table that has no file holds what earlier jobs of the script have written to it.
ChangeBatch RowsOfTable(const TableScan& scan, const std::vector<Field>& wanted, CaseFiles& files,
                        const std::map<std::string, TestTables::Written>& written) {
  if (const std::optional<std::string> path = files.Claim(scan.table.name, "")) {
    return RowFile(*path, savepoints::Joined(scan.table.columns, DescribeSource(scan.table).metadata)).Read(wanted);
  }
  const auto earlier = written.find(scan.table.name);
  if (earlier == written.end()) {
    const std::string name = scan.table.name.substr(scan.table.name.rfind('.') + 1);
    throw Error(Fault::kQuery, fmt::format("{} has no rows for table {}", files.folder(), name),
                fmt::format("add {0}.csv or {0}.jsonl, which may be empty", name));
  }
  const auto& [columns, rows] = earlier->second;
  ChangeBatch selected{.rows = rows.rows};
  for (const Field& field : wanted) {
    const bool is_written = std::ranges::count(columns, field.name, &Field::name) > 0;
    selected.columns.push_back(is_written ? connectors::SelectColumn(rows.columns, columns, field)
                                          : savepoints::NullColumn(field.type, rows.rows));
  }
  return selected;
}

void RunToEnd(const pb::JobGraph& graph, JobManager& manager) {
  const std::string id = manager.Submit(graph, {}, {}).job_id;
  JobInfo job;
  for (; !HasEnded(job.status); job = manager.FindJob(id, 100ms).value()) {
    if (StopSignal() != 0) manager.Cancel(id);
  }
  if (job.status == JobStatus::kFailed) throw Error(job.failures.back().error);
  if (job.status == JobStatus::kCanceled) throw Error(Fault::kEnvironment, "the test has been interrupted");
}

// Lists the rows of `rows` that `others` lacks.
void ListSurplus(const ChangeBatch& rows, const ChangeBatch& others, std::string_view what,
                 std::vector<std::string>& lines) {
  const std::vector<uint32_t> all = savepoints::ColumnRange(rows.columns.size());
  const EncodedRows keys = savepoints::KeysAt(rows, all);
  const EncodedRows other_keys = savepoints::KeysAt(others, all);
  std::map<std::string_view, int64_t> unmatched;
  for (size_t row = 0; row < others.rows; ++row) ++unmatched[other_keys[row]];
  size_t surplus = 0;
  for (size_t row = 0; row < rows.rows; ++row) {
    if (--unmatched[keys[row]] < 0 && ++surplus <= kMostRowsListed)
      lines.push_back(fmt::format("  {:<10} {}", what, DisplayRow(rows, row)));
  }
  if (surplus > kMostRowsListed)
    lines.push_back(fmt::format("  and {} more that are {}", surplus - kMostRowsListed, what));
}

void Compare(const TestTables::Written& written, const std::string& path, std::vector<std::string>& report) {
  const RowFile file(path, written.columns);
  const std::vector<Field>& columns = file.columns().empty() ? written.columns : file.columns();
  const ChangeBatch expected = file.Read(columns);
  if (!expected.kinds.empty()) {
    throw Error(Fault::kQuery, fmt::format("{} has the column op", path),
                "list the rows that the table holds in the end");
  }
  ChangeBatch actual{.rows = written.rows.rows};
  std::vector<std::string_view> names;
  for (const Field& column : columns) {
    actual.columns.push_back(connectors::SelectColumn(written.rows.columns, written.columns, column));
    names.push_back(column.name);
  }
  std::vector<std::string> lines;
  ListSurplus(expected, actual, "missing", lines);
  ListSurplus(actual, expected, "unexpected", lines);
  if (lines.empty()) return;
  report.push_back(fmt::format("{} ({})", path, fmt::join(names, ", ")));
  report.insert(report.end(), lines.begin(), lines.end());
}

}  // namespace

std::vector<std::string> RunTestCase(const PlannedScript& script, const std::string& folder, LocalCluster& cluster) {
  CaseFiles files(folder);
  TestTables tables;
  for (const PlannedStatement& insert : script.inserts()) {
    const std::map<std::string, TestTables::Written> written = tables.Results();
    const auto supply = [&](const TableScan& scan, const std::vector<Field>& wanted) {
      return RowsOfTable(scan, wanted, files, written);
    };
    RunToEnd(tables.Isolate(*insert.job, supply), cluster.manager());
  }

  std::vector<std::string> report;
  bool has_compared = false;
  for (const auto& [table, written] : tables.Results()) {
    const std::optional<std::string> path = files.Claim(table, kExpectedSuffix);
    if (path) Compare(written, *path, report);
    has_compared |= path.has_value();
  }
  files.RequireAllClaimed();
  if (!has_compared)
    throw Error(Fault::kQuery, fmt::format("{} expects nothing", folder),
                "add TABLE.expected.csv for a table that the script writes");
  return report;
}

}  // namespace millrace
