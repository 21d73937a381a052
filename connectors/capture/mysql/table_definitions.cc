#include "connectors/capture/mysql/table_definitions.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <fmt/format.h>

namespace millrace::connectors::capture::mysql {
namespace {

using Name = TableDefinitions::Name;
using Columns = TableDefinitions::Columns;

std::string Shown(const Name& table) { return fmt::format("{}.{}", Sample(table.first), Sample(table.second)); }

[[noreturn]] void RejectStatement(const Name& table, std::string_view what) {
  throw Error(Fault::kData, fmt::format("{} {}, and the binlog does not have the rows", Shown(table), what),
              "start the job afresh, so that it reads the table again");
}

// These begin the items of a table that are not columns. They are reserved, so a column of such a name is quoted.
bool AcceptOtherThanColumn(TokenWalk& in) {
  return in.AcceptAny(
      {"index", "key", "constraint", "primary", "unique", "foreign", "fulltext", "spatial", "check", "partition"});
}

Columns::iterator FindColumn(Columns& columns, std::string_view name) {
  return std::ranges::find_if(columns, [&](const auto& column) { return absl::EqualsIgnoreCase(column.name(), name); });
}

// gh-ost and pt-online-schema-change alter a copy of a table, which then takes the table's name.
std::array<std::string, 2> NamesOfCopies(const std::string& table) {
  return {"_" + table + "_gho", "_" + table + "_new"};
}

// One ALTER TABLE. The columns that it drops or changes are named as they were before it, and those after which it puts
// one as they are after it.
class Alteration {
 public:
  explicit Alteration(Columns columns) : old_(columns), new_(columns.begin(), columns.end()) {}

  void Take(TokenWalk in) {
    if (in.Accept({"rename", "column"})) {
      const size_t place = PlaceOf(in.Next().text);
      in.Accept("to");
      if (place < new_.size() && new_[place]) new_[place]->set_name(in.Next().text);
      return;
    }
    const std::string verb = Lowercase(in.Next().text);
    if (!in.Accept("column") && AcceptOtherThanColumn(in)) return;
    if (verb == "add") {
      for (TokenWalk item : in.Accept("(") ? in.Items() : std::vector{in}) {
        if (!AcceptOtherThanColumn(item)) Put(old_.size(), item);
      }
    } else if (verb == "drop") {
      if (const size_t place = PlaceOf(in.Next().text); place < new_.size()) new_[place].reset();
    } else if (verb == "change" || verb == "modify") {
      const size_t place = PlaceOf(verb == "change" ? in.Next().text : in.Peek().text);
      Put(place, in);
    }
  }

  Columns Finish() {
    Columns columns;
    for (const std::optional<ColumnDefinition>& column : new_) {
      if (column) columns.push_back(*column);
    }
    for (const auto& [column, is_first, after] : placed_) {
      // A job that starts in the past knows the table as it is today.
      if (const auto known = FindColumn(columns, column.name()); known != columns.end()) columns.erase(known);
      const auto before = FindColumn(columns, after);
      columns.insert(is_first ? columns.begin() : before == columns.end() ? before : before + 1, column);
    }
    return columns;
  }

 private:
  struct Placed {
    ColumnDefinition column;
    bool is_first = false;
    std::string after;
  };

  size_t PlaceOf(std::string_view name) { return FindColumn(old_, name) - old_.begin(); }

  void Put(size_t place, TokenWalk in) {
    std::string name = in.Next().text;
    const std::vector<StatementToken> words = in.OutsideBrackets();
    Placed placed{DefineColumn(std::move(name), in)};
    if (place < old_.size() && placed.column.charset().empty()) placed.column.set_charset(old_[place].charset());
    if (words.size() > 2 && words[words.size() - 2].Is("after")) placed.after = words.back().text;
    placed.is_first = placed.after.empty() && !words.empty() && words.back().Is("first");
    if (place < new_.size()) new_[place].reset();
    if (place < new_.size() && !placed.is_first && placed.after.empty()) {
      new_[place] = std::move(placed.column);
    } else {
      placed_.push_back(std::move(placed));
    }
  }

  Columns old_;
  std::vector<std::optional<ColumnDefinition>> new_;  // For each of the old.
  std::vector<Placed> placed_;
};

}  // namespace

bool HasCascade(const TokenWalk& statement) {
  return std::ranges::any_of(std::array{"delete", "update"}, [&](std::string_view event) {
    return statement.Has({"on", event, "cascade"}) || statement.Has({"on", event, "set", "null"});
  });
}

Error CascadeError(std::string_view table) {
  return {Fault::kEnvironment,
          fmt::format("{} has a foreign key that changes its rows when their parent changes, which MySQL does not log",
                      table),
          "make the key RESTRICT, or set 'scan.ignore-cascades' = 'true' if parents are never deleted or given another "
          "key"};
}

ColumnDefinition DefineColumn(std::string name, TokenWalk definition) {
  ColumnDefinition column;
  column.set_name(std::move(name));
  const std::vector<StatementToken> words = definition.OutsideBrackets();
  const std::string type = Lowercase(definition.Next().text);
  if ((type == "enum" || type == "set") && definition.Accept("(")) {
    for (TokenWalk item : definition.Items()) {
      if (item.Peek().kind == StatementToken::Kind::kWord) item.Next();  // Such as _utf8mb4.
      column.add_labels(absl::StripTrailingAsciiWhitespace(item.Next().text));
    }
  }
  if (type.ends_with("binary") || type.ends_with("blob")) column.set_charset("binary");
  for (TokenWalk in(words); !in.AtEnd();) {
    if (in.Accept({"character", "set"}) || in.Accept("charset")) {
      column.set_charset(Lowercase(in.Next().text));
    } else if (in.AcceptAny({"unsigned", "zerofill", "serial"})) {
      column.set_is_unsigned(true);
    } else {
      in.Next();
    }
  }
  return column;
}

TableDefinitions::TableDefinitions(const CaptureTable& options, const pb::LogPlace& place)
    : options_(options), folds_names_(place.folds_names()) {
  for (const pb::LogPlace::Table& table : place.tables()) {
    tables_[{table.schema(), table.name()}].assign(table.columns().begin(), table.columns().end());
  }
}

const Columns* TableDefinitions::Find(const Name& table) const {
  const auto found = tables_.find(table);
  return found != tables_.end() ? &found->second : nullptr;
}

void TableDefinitions::Store(pb::LogPlace& place) const {
  place.set_folds_names(folds_names_);
  for (const auto& [name, columns] : tables_) {
    pb::LogPlace::Table& table = *place.add_tables();
    table.set_schema(name.first);
    table.set_name(name.second);
    table.mutable_columns()->Add(columns.begin(), columns.end());
  }
}

Name TableDefinitions::TakeName(TokenWalk& in) const {
  const std::string first = Folded(in.Next().text);
  return in.Accept(".") ? Name(first, Folded(in.Next().text)) : Name(database_, first);
}

std::vector<Name> TableDefinitions::Apply(std::string_view database, std::string_view sql) {
  constexpr size_t kMostTokens = 1 << 18;
  database_ = Folded(database);
  const std::vector<StatementToken> tokens = TokenizeStatement(sql, kMostTokens);
  TokenWalk in(tokens);
  if (in.Accept({"create", "table"})) {
    Create(in);
  } else if (in.Accept({"alter", "table"}) || in.Accept({"alter", "ignore", "table"})) {
    Alter(in);
  } else if (in.Accept("rename") && in.AcceptAny({"table", "tables"})) {
    Rename(in);
  } else if (in.Accept("drop")) {
    return Drop(in);
  } else if (in.Accept("truncate")) {
    in.Accept("table");
    if (const Name table = TakeName(in); IsSelected(table)) return {table};
  } else if (in.AcceptAny({"insert", "update", "delete", "replace", "load", "with"})) {
    CheckChangeOfRows(in);
  }
  return {};
}

// A copy that is to take a table's name is followed too.
void TableDefinitions::Create(TokenWalk in) {
  const bool may_exist = in.Accept({"if", "not", "exists"});
  const Name table = TakeName(in);
  const auto is_copy_of = [&](const auto& known) {
    return known.first.first == table.first && std::ranges::count(NamesOfCopies(known.first.second), table.second) > 0;
  };
  if ((!IsSelected(table) && std::ranges::none_of(tables_, is_copy_of)) || (may_exist && tables_.contains(table)))
    return;
  CheckCascades(table, in);
  in.Accept("(");
  if (in.Accept("like")) {
    const Columns* model = Find(TakeName(in));
    if (model != nullptr) tables_[table] = *model;
    return;
  }
  Columns& columns = tables_[table] = {};
  for (TokenWalk item : in.Items()) {
    if (AcceptOtherThanColumn(item)) continue;
    std::string name = item.Next().text;
    columns.push_back(DefineColumn(std::move(name), item));
  }
}

void TableDefinitions::Alter(TokenWalk in) {
  const Name table = TakeName(in);
  std::optional<Alteration> alteration;
  if (tables_.contains(table)) alteration.emplace(tables_.at(table));
  CheckCascades(table, in);
  for (TokenWalk item : in.Items()) {
    if (TokenWalk rest = item; rest.Accept("rename") && !rest.AcceptAny({"column", "index", "key"})) {
      rest.AcceptAny({"to", "as"});
      const Name target = TakeName(rest);
      if (target != table && IsSelected(table)) RejectStatement(table, "has been renamed");
      if (target != table && IsSelected(target)) RejectStatement(target, "has been replaced by another table");
    } else if (rest = item; rest.AcceptAny({"drop", "truncate", "exchange", "import", "discard"}) &&
                            rest.AcceptAny({"partition", "tablespace"})) {
      if (IsSelected(table)) RejectStatement(table, "has lost or gained a partition or a tablespace");
      while (!rest.AtEnd() && !rest.Accept({"with", "table"})) rest.Next();
      if (const Name other = TakeName(rest); !other.second.empty() && IsSelected(other))
        RejectStatement(other, "has been exchanged with a partition");
    } else if (alteration) {
      alteration->Take(item);
    }
  }
  if (alteration) tables_[table] = alteration->Finish();
}

void TableDefinitions::Rename(TokenWalk in) {
  std::map<Name, Name> origins;  // Of the tables that have these names at the end.
  std::vector<Name> touched;
  for (TokenWalk item : in.Items()) {
    const Name from = TakeName(item);
    item.Accept("to");
    const Name to = TakeName(item);
    const auto moved = origins.extract(from);
    origins[to] = moved.empty() ? from : moved.mapped();
    touched.insert(touched.end(), {from, to});
    if (auto columns = tables_.extract(from)) tables_[to] = std::move(columns.mapped());
  }
  for (const Name& table : touched) {
    const auto origin = origins.find(table);
    if (!IsSelected(table)) {
      tables_.erase(table);
    } else if (origin == origins.end()) {
      RejectStatement(table, "has been renamed");
    } else if (origin->second != table && std::ranges::count(NamesOfCopies(table.second), origin->second.second) == 0) {
      RejectStatement(table, "has been replaced by another table");
    }
  }
}

std::vector<Name> TableDefinitions::Drop(TokenWalk in) {
  const bool is_database = in.AcceptAny({"database", "schema"});
  if (!is_database && !in.AcceptAny({"table", "tables"})) return {};
  in.Accept({"if", "exists"});
  std::vector<Name> dropped;
  if (is_database) {
    for (const auto& [table, columns] : tables_) {
      if (table.first == Folded(in.Peek().text)) dropped.push_back(table);
    }
  } else {
    for (TokenWalk item : in.Items()) dropped.push_back(TakeName(item));
  }
  std::erase_if(dropped, [&](const Name& table) { return tables_.erase(table) == 0 || !IsSelected(table); });
  return dropped;
}

// A session may choose to log its statements, and not their rows.
void TableDefinitions::CheckChangeOfRows(TokenWalk in) const {
  while (!in.AtEnd() && !in.AcceptAny({"set", "values", "value", "select", "where"})) {
    const Name table = TakeName(in);
    if (!tables_.contains(table) || !IsSelected(table)) continue;
    throw Error(Fault::kData, fmt::format("a change of {} was logged as a statement", Shown(table)),
                "let every session use binlog_format = ROW, and start the job afresh");
  }
}

void TableDefinitions::CheckCascades(const Name& table, const TokenWalk& in) const {
  if (IsSelected(table) && !options_.ignores_cascades && HasCascade(in)) throw CascadeError(Shown(table));
}

}  // namespace millrace::connectors::capture::mysql
