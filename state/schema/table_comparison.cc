#include "state/schema/table_comparison.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace millrace {
namespace {

using Columns = Repeated<pb::StateColumn>;

bool HaveSameEncoding(const Type& left, const Type& right) {
  if (left.HasLength()) return right.HasLength() && left.IsString() == right.IsString();
  if (!left.IsNested()) return left.Nullable() == right.Nullable();
  return left.layout() == right.layout() &&
         std::ranges::equal(left.children(), right.children(), [](const Field& one, const Field& other) {
           return HaveSameEncoding(one.type, other.type);
         });
}

bool IsSameColumn(const pb::StateColumn& stored, const pb::StateColumn& wanted) {
  return stored.lineage() == wanted.lineage() && millrace::HaveSameEncoding(stored, wanted);
}

ColumnMap MapColumns(const Columns& stored, const Columns& wanted) {
  ColumnMap map;
  for (const pb::StateColumn& column : stored) map.stored_types.push_back(FromProto(column.type()));
  std::vector<bool> is_taken(stored.size());
  for (const pb::StateColumn& column : wanted) {
    int source = 0;
    while (source < stored.size() && (is_taken[source] || !IsSameColumn(stored[source], column))) ++source;
    if (source == stored.size()) {
      map.sources.push_back(ColumnMap::kNew);
    } else {
      map.sources.push_back(source);
      is_taken[source] = true;
    }
  }
  return map;
}

// The planner tells equal names apart by primes, which say nothing about which is which.
std::string_view Stem(const pb::StateColumn& column) {
  return std::string_view(column.name()).substr(0, column.name().find_last_not_of('\'') + 1);
}

void MatchColumnsByName(Columns& stored, const Columns& wanted, std::vector<std::string>& changed) {
  std::vector<size_t> sources = MapColumns(stored, wanted).sources;
  for (int target = 0; target < wanted.size(); ++target) {
    const pb::StateColumn& column = wanted[target];
    const bool is_ambiguous =
        std::ranges::count(stored, Stem(column), Stem) != std::ranges::count(wanted, Stem(column), Stem);
    if (sources[target] != ColumnMap::kNew || is_ambiguous) continue;
    for (int source = 0; source < stored.size(); ++source) {
      if (stored[source].name() != column.name() || std::ranges::count(sources, source) > 0) continue;
      if (stored[source].lineage() != column.lineage()) changed.push_back(column.name());
      stored[source].set_lineage(column.lineage());
      sources[target] = source;
      break;
    }
  }
}

// Version 1 has no subjects. The job manager compares its words instead.
bool IsNamesake(const pb::TableDescription& stored, const pb::TableDescription& wanted) {
  if (stored.name() != wanted.name()) return false;
  return stored.role() == pb::TABLE_OF_VERSION_1 ||
         std::ranges::equal(stored.subject(), wanted.subject(), [](const auto& left, const auto& right) {
           return millrace::HaveSameEncoding(left, right);
         });
}

std::string FindObstacle(const pb::TableDescription& wanted, const TableChange& change) {
  if (change.map.IsIdentity()) return {};
  const auto describe_addition = [&](const std::string& name) {
    const bool was_stored = std::ranges::count(change.dropped, name) > 0;
    return fmt::format("{} {}", name, was_stored ? "has another expression or type" : "is new");
  };
  if (wanted.column_changes() == pb::TableDescription::NONE) {
    std::string cause = "their order differs";
    if (!change.dropped.empty()) cause = change.dropped[0] + " is gone";
    if (!change.added.empty()) cause = describe_addition(change.added[0]);
    return "this operator cannot change its columns, and " + cause;
  }
  if (!change.added.empty() && wanted.column_changes() == pb::TableDescription::REMOVALS) {
    return describe_addition(change.added[0]) + ", and the input would retract values that it has never seen";
  }
  for (int i = 0; i < wanted.columns_size(); ++i) {
    const pb::StateColumn& column = wanted.columns(i);
    if (change.map.sources[i] == ColumnMap::kNew && !FromProto(column.type()).nullable()) {
      return describe_addition(column.name()) + ", and is NOT NULL";
    }
  }
  return {};
}

}  // namespace

bool HaveSameEncoding(const pb::StateColumn& left, const pb::StateColumn& right) {
  return HaveSameEncoding(FromProto(left.type()), FromProto(right.type()));
}

bool IsSameTable(const pb::TableDescription& stored, const pb::TableDescription& wanted) {
  return stored.role() == wanted.role() && std::ranges::equal(stored.subject(), wanted.subject(), IsSameColumn);
}

std::vector<int> PairTables(const TableDescriptions& stored, const TableDescriptions& wanted) {
  std::vector<int> partners;
  for (const pb::TableDescription& table : wanted) {
    int partner = 0;
    while (partner < stored.size() &&
           (std::ranges::count(partners, partner) > 0 || !IsSameTable(stored[partner], table))) {
      ++partner;
    }
    partners.push_back(partner < stored.size() ? partner : kNoTable);
  }
  return partners;
}

std::vector<std::string> MatchByName(TableDescriptions& stored, const TableDescriptions& wanted) {
  std::vector<std::string> changed;
  std::vector<int> partners = PairTables(stored, wanted);
  for (int target = 0; target < wanted.size(); ++target) {
    const pb::TableDescription& table = wanted[target];
    for (int source = 0; source < stored.size() && partners[target] == kNoTable; ++source) {
      if (std::ranges::count(partners, source) > 0 || !IsNamesake(stored[source], table)) continue;
      stored[source].set_role(table.role());
      *stored[source].mutable_subject() = table.subject();
      partners[target] = source;
    }
    if (partners[target] == kNoTable) continue;
    MatchColumnsByName(*stored[partners[target]].mutable_columns(), table.columns(), changed);
  }
  return changed;
}

TableChange CompareTables(const pb::TableDescription& stored, const pb::TableDescription& wanted) {
  TableChange change{.map = MapColumns(stored.columns(), wanted.columns())};
  for (int i = 0; i < wanted.columns_size(); ++i) {
    const pb::StateColumn& column = wanted.columns(i);
    if (column.is_optional()) continue;
    std::vector<std::string>& names = change.map.sources[i] == ColumnMap::kNew ? change.added : change.kept;
    names.push_back(column.name());
  }
  for (int i = 0; i < stored.columns_size(); ++i) {
    const pb::StateColumn& column = stored.columns(i);
    if (std::ranges::count(change.map.sources, i) == 0 && !column.is_optional())
      change.dropped.push_back(column.name());
  }
  change.obstacle = FindObstacle(wanted, change);
  return change;
}

}  // namespace millrace
