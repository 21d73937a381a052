#include "connectors/capture/mysql/table_definitions.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <fmt/format.h>
#include <re2/re2.h>

#include "core/text/number_text.h"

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

// `arguments` are the numbers between the brackets after the type.
void DefineFamily(const std::string& type, const std::vector<uint32_t>& arguments, ColumnDefinition& column) {
  static const RE2 kExact("(tiny|small|medium|big)?int(eger|[1-8])?|bool(ean)?|serial|dec(imal)?|numeric|fixed");
  static const RE2 kText("n?(var)?char(acter)?|national|(tiny|medium|long)?text|enum");
  const bool is_exact = RE2::FullMatch(type, kExact);
  column.set_family(is_exact                                        ? "exact"
                    : RE2::FullMatch(type, kText)                   ? "text"
                    : type == "varbinary" || type.ends_with("blob") ? "bytes"
                    : type == "real"                                ? "double"
                                                                    : type);
  if (is_exact && arguments.size() == 2) column.set_scale(arguments[1]);
  if (type.find("time") != std::string::npos && arguments.size() == 1) column.set_scale(arguments[0]);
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
      if (place < new_.size()) lost_.push_back(old_[place]);
      changes_meaning_ = true;
      return;
    }
    const std::string verb = Lowercase(in.Next().text);
    if (!in.Accept("column") && AcceptOtherThanColumn(in)) return;
    if (verb == "add") {
      for (TokenWalk item : in.Accept("(") ? in.Items() : std::vector{in}) {
        if (!AcceptOtherThanColumn(item)) Put(old_.size(), item);
      }
    } else if (verb == "drop") {
      if (const size_t place = PlaceOf(in.Next().text); place < new_.size()) {
        new_[place].reset();
        lost_.push_back(old_[place]);
      }
    } else if (verb == "change" || verb == "modify") {
      const size_t place = PlaceOf(verb == "change" ? in.Next().text : in.Peek().text);
      Put(place, in);
    }
  }

  bool KeepsValuesOf(std::string_view column) { return FindColumn(lost_, column) == lost_.end(); }
  // Whether a row from before it would be read otherwise by the definition after it, though it has as many columns.
  bool changes_meaning() const { return changes_meaning_; }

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
    if (place < old_.size()) {
      const ColumnDefinition& now = placed.column;
      const bool keeps_name = absl::EqualsIgnoreCase(now.name(), old_[place].name());
      if (!keeps_name || now.family() != old_[place].family() || now.scale() < old_[place].scale())
        lost_.push_back(old_[place]);
      changes_meaning_ |=
          !keeps_name || placed.is_first || !placed.after.empty() || !now.labels().empty() || now.is_unsigned();
      new_[place].reset();
    }
    if (place < new_.size() && !placed.is_first && placed.after.empty()) {
      new_[place] = std::move(placed.column);
    } else {
      placed_.push_back(std::move(placed));
    }
  }

  Columns old_;
  std::vector<std::optional<ColumnDefinition>> new_;  // For each of the old.
  std::vector<Placed> placed_;
  Columns lost_;
  bool changes_meaning_ = false;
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
  std::vector<uint32_t> arguments;
  for (TokenWalk item : definition.Accept("(") ? definition.Items() : std::vector<TokenWalk>()) {
    if (type != "enum" && type != "set") {
      arguments.push_back(ParseInteger<int32_t>(item.Next().text).value_or(0));
      continue;
    }
    if (item.Peek().kind == StatementToken::Kind::kWord) item.Next();  // Such as _utf8mb4.
    column.add_labels(absl::StripTrailingAsciiWhitespace(item.Next().text));
  }
  DefineFamily(type, arguments, column);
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

TableDefinitions::TableDefinitions(const Selection& selection, const pb::LogPlace& place)
    : selection_(selection), options_(selection.options), folds_names_(place.folds_names()) {
  for (const pb::LogPlace::Table& table : place.tables()) {
    tables_[{table.schema(), table.name()}].assign(table.columns().begin(), table.columns().end());
    if (table.described_millis() != 0) described_millis_[{table.schema(), table.name()}] = table.described_millis();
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
    if (described_millis_.contains(name)) table.set_described_millis(described_millis_.at(name));
    table.mutable_columns()->Add(columns.begin(), columns.end());
  }
}

Name TableDefinitions::TakeName(TokenWalk& in) const {
  const std::string first = Folded(in.Next().text);
  return in.Accept(".") ? Name(first, Folded(in.Next().text)) : Name(database_, first);
}

std::vector<Name> TableDefinitions::Apply(const Statement& statement) {
  constexpr size_t kMostTokens = 1 << 18;
  database_ = Folded(statement.database);
  const std::vector<StatementToken> tokens = TokenizeStatement(statement.sql, kMostTokens, statement.has_escapes);
  TokenWalk in(tokens);
  if (in.Accept({"create", "table"})) {
    Create(in);
  } else if (in.Accept({"alter", "table"}) || in.Accept({"alter", "ignore", "table"})) {
    Alter(in, statement.millis);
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
  described_millis_.erase(table);
  Columns& columns = tables_[table] = {};
  for (TokenWalk item : in.Items()) {
    if (AcceptOtherThanColumn(item)) continue;
    std::string name = item.Next().text;
    columns.push_back(DefineColumn(std::move(name), item));
  }
}

void TableDefinitions::Alter(TokenWalk in, int64_t millis) {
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
  if (!alteration) return;
  for (const Field& column : selection_.columns) {
    if (alteration->KeepsValuesOf(column.name)) continue;
    RejectStatement(table,
                    fmt::format("has had its column {} dropped, renamed or converted", QuoteIdentifier(column.name)));
  }
  if (alteration->changes_meaning() && described_millis_.contains(table) && millis <= described_millis_.at(table)) {
    throw Error(Fault::kData,
                fmt::format("{} has been altered since the job's start, so its earlier rows may have been misread",
                            Shown(table)),
                "start the job afresh, with 'scan.startup.mode' = 'initial', or at a later place");
  }
  tables_[table] = alteration->Finish();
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
