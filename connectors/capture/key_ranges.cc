#include "connectors/capture/key_ranges.h"

#include <absl/strings/match.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "connectors/jdbc/database.h"
#include "core/text/number_text.h"

namespace millrace::connectors::capture {
namespace {

// Each is a column of the answer.
constexpr size_t kComparisonsPerQuery = 500;

std::vector<std::string> LiteralsOf(const TableAccess& table, const Key& key) {
  std::vector<std::string> literals;
  for (size_t i = 0; i < key.size(); ++i) literals.push_back(table.literals.at(i)(key[i]));
  return literals;
}

std::string FromWhere(const TableAccess& table, const Key& lower, const Key& upper) {
  std::string sql = fmt::format("FROM {} WHERE 1 = 1", table.quoted);
  if (!lower.empty()) sql += " AND " + jdbc::KeyComparison(table.key, ">", LiteralsOf(table, lower));
  if (!upper.empty()) sql += " AND " + jdbc::KeyComparison(table.key, "<=", LiteralsOf(table, upper));
  return sql;
}

}  // namespace

Key KeyOf(Cells cells) {
  Key key;
  for (const Cell& cell : cells) key.emplace_back(cell.text);
  return key;
}

Key EndOfRows(jdbc::Session& session, const TableAccess& table, const Key& lower, const Key& upper, int64_t rows) {
  const auto selected = std::span(table.cells).subspan(table.version.readers.size(), table.key.size());
  const jdbc::TextRows last =
      session.Query(fmt::format("SELECT {} {} ORDER BY {} LIMIT 1 OFFSET {}", fmt::join(selected, ", "),
                                FromWhere(table, lower, upper), fmt::join(table.key, ", "), rows - 1));
  if (last.rows() == 0) return upper;
  Key key;
  for (size_t i = 0; i < last.columns(); ++i) key.emplace_back(last.Text(0, i));
  return key;
}

jdbc::TextRows RowsBetween(jdbc::Session& session, const TableAccess& table, const Key& lower, const Key& upper) {
  return session.Query(fmt::format("SELECT {} {}", fmt::join(table.cells, ", "), FromWhere(table, lower, upper)));
}

uint64_t BytesBetween(jdbc::Session& session, const TableAccess& table, const Key& lower, const Key& upper) {
  if (table.lengths.empty()) return 0;
  const std::string sql =
      fmt::format("SELECT SUM({}) {}", fmt::join(table.lengths, " + "), FromWhere(table, lower, upper));
  return ParseInteger<int64_t>(session.Query(sql).Text(0, 0)).value_or(0);
}

// A binary search, in which one query takes a step for many keys.
std::vector<size_t> CountBoundsBelow(jdbc::Session& session, const TableAccess& table, std::span<const Key> keys,
                                     std::span<const Key> bounds) {
  std::vector<size_t> least(keys.size(), 0);
  std::vector<size_t> most(keys.size(), bounds.size());
  for (size_t first = 0; first < keys.size();) {
    const size_t end = std::min(first + kComparisonsPerQuery, keys.size());
    std::vector<size_t> open;
    std::vector<std::string> tests;
    for (size_t i = first; i < end; ++i) {
      if (least[i] == most[i]) continue;
      open.push_back(i);
      const Key& middle = bounds[(least[i] + most[i]) / 2];
      tests.push_back(fmt::format("CASE WHEN {} THEN 1 ELSE 0 END",
                                  jdbc::KeyComparison(LiteralsOf(table, keys[i]), ">", LiteralsOf(table, middle))));
    }
    if (open.empty()) {
      first = end;
      continue;
    }
    const jdbc::TextRows are_above = session.Query(fmt::format("SELECT {}", fmt::join(tests, ", ")));
    for (size_t column = 0; const size_t i : open) {
      const size_t middle = (least[i] + most[i]) / 2;
      if (are_above.Text(0, column++) == "1") {
        least[i] = middle + 1;
      } else {
        most[i] = middle;
      }
    }
  }
  return least;
}

std::vector<std::string> ChooseChunkKey(const CaptureTable& options, std::vector<std::string> primary_key,
                                        const std::function<bool(const std::string&)>& is_usable,
                                        std::string_view description) {
  const auto is_declared = [&](const std::string& column) {
    return std::ranges::any_of(options.primary_key,
                               [&](const auto& name) { return absl::EqualsIgnoreCase(name, column); });
  };
  // A row that the job knows by one key must stay in one chunk for as long as it keeps that key.
  std::vector<std::string> key = std::move(primary_key);
  if (!options.primary_key.empty() && (key.empty() || !is_declared(key[0]))) key = options.primary_key;
  if (options.chunk_column && (key.empty() || is_declared(*options.chunk_column))) key = {*options.chunk_column};
  const auto can_cut = [&](const std::string& column) {
    return is_usable(column) && (options.primary_key.empty() || is_declared(column));
  };
  key.erase(std::ranges::find_if_not(key, can_cut), key.end());
  if (!key.empty()) return key;
  throw Error(
      Fault::kEnvironment, fmt::format("{} has no key by which it can be read in chunks", description),
      "name a column that is NOT NULL and has an index in 'scan.incremental.snapshot.chunk.key-column'; it must be a "
      "number, a time or a text, and part of the PRIMARY KEY if the table declares one");
}

}  // namespace millrace::connectors::capture
