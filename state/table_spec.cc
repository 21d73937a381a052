#include "state/table_spec.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "proto/checkpoint.pb.h"
#include "proto/convert.h"

namespace millrace {
namespace {

std::string DescribeColumn(const Field& column) { return column.name + " " + DescribeEncoding(column.type); }

// The planner tells equal names apart by primes, which say nothing about which is which.
std::string_view Stem(const Field& column) {
  return std::string_view(column.name).substr(0, column.name.find_last_not_of('\'') + 1);
}

const Field* FindAmbiguous(const TableSpec& stored, const TableSpec& wanted) {
  for (const Field& column : wanted.columns) {
    const auto before = std::ranges::count(stored.columns, Stem(column), Stem);
    const auto now = std::ranges::count(wanted.columns, Stem(column), Stem);
    if (before > 0 && before != now) return &column;
  }
  return nullptr;
}

std::string FindObstacle(const TableSpec& stored, const TableSpec& wanted, const TableChange& change) {
  if (stored.shape != wanted.shape) {
    return fmt::format("it was stored as ({}) and is needed as ({})", fmt::join(stored.shape, ", "),
                       fmt::join(wanted.shape, ", "));
  }
  if (const Field* column = FindAmbiguous(stored, wanted)) {
    return fmt::format("several columns are called {}, so it is ambiguous which is which", Stem(*column));
  }
  const bool is_same = change.added.empty() && change.dropped.empty() && std::ranges::is_sorted(change.map.sources);
  if (!is_same && !wanted.migration.rewrite) {
    const auto list = [](const TableSpec& spec) {
      std::vector<std::string> columns;
      std::ranges::transform(spec.columns, std::back_inserter(columns), DescribeColumn);
      return fmt::to_string(fmt::join(columns, ", "));
    };
    return fmt::format("this operator cannot change its columns, from ({}) to ({})", list(stored), list(wanted));
  }
  for (size_t i = 0; i < wanted.columns.size(); ++i) {
    const Field& column = wanted.columns[i];
    if (change.map.sources[i] != ColumnMap::kNew) continue;
    if (!wanted.migration.takes_new_columns) {
      return fmt::format("{} is new, and the input would retract values that it has never seen", column.name);
    }
    if (!column.type.nullable()) return fmt::format("{} is new and NOT NULL", column.name);
  }
  return {};
}

}  // namespace

void ColumnMap::Rearrange(ByteReader& in, absl::FunctionRef<void(ByteReader&, const Type&)> skip,
                          absl::FunctionRef<std::string_view(size_t)> fresh, std::string& out) const {
  std::vector<std::string_view> stored;
  for (const Type& type : stored_types) {
    const std::string_view before = in.rest();
    skip(in, type);
    stored.push_back(before.substr(0, before.size() - in.rest().size()));
  }
  for (size_t i = 0; i < sources.size(); ++i) out += sources[i] == kNew ? fresh(i) : stored[sources[i]];
}

std::string DescribeEncoding(const Type& type) {
  if (type.IsString()) return "STRING";
  if (type.IsBinary()) return "BYTES";
  if (!type.IsNested()) return type.Nullable().ToString();
  std::vector<std::string> children;
  for (const Field& child : type.children()) children.push_back(DescribeEncoding(child.type));
  return fmt::format("{}<{}>", type.layout() == Layout::kList ? "LIST" : "ROW", fmt::join(children, ", "));
}

std::string DescribeLayout(const TableSpec& spec) {
  std::string text = fmt::format("{}\n{}\n{}", spec.name, spec.ttl, fmt::join(spec.shape, "\n"));
  for (const Field& column : spec.columns) text += "\n" + DescribeColumn(column);
  return text;
}

pb::TableDescription ToProto(const TableSpec& spec) {
  pb::TableDescription description;
  description.set_name(spec.name);
  description.mutable_shape()->Assign(spec.shape.begin(), spec.shape.end());
  *description.mutable_columns() = ToProto(spec.columns);
  description.set_ttl_millis(spec.ttl);
  return description;
}

TableSpec FromProto(const pb::TableDescription& description) {
  return {.name = description.name(),
          .shape = {description.shape().begin(), description.shape().end()},
          .columns = FromProto(description.columns()),
          .ttl = description.ttl_millis()};
}

TableChange CompareTables(const TableSpec& stored, const TableSpec& wanted) {
  TableChange change{.map = {.stored_types = TypesOf(stored.columns)}};
  std::vector<std::string> unclaimed;
  std::ranges::transform(stored.columns, std::back_inserter(unclaimed), DescribeColumn);
  for (const Field& column : wanted.columns) {
    const auto found = std::ranges::find(unclaimed, DescribeColumn(column));
    const bool is_new = found == unclaimed.end();
    change.map.sources.push_back(is_new ? ColumnMap::kNew : found - unclaimed.begin());
    (is_new ? change.added : change.kept).push_back(column.name);
    if (!is_new) found->clear();
  }
  for (size_t i = 0; i < unclaimed.size(); ++i) {
    if (!unclaimed[i].empty()) change.dropped.push_back(stored.columns[i].name);
  }
  change.obstacle = FindObstacle(stored, wanted, change);
  return change;
}

}  // namespace millrace
