#include "connectors/capture/mysql/table_map.h"

#include <absl/strings/match.h>

namespace millrace::connectors::capture::mysql {
namespace {

bool HasBit(std::string_view bits, size_t index) { return (bits[index / 8] >> (index % 8) & 1) != 0; }

// What MySQL 8 appends to a table map. Only with binlog_row_metadata = FULL does it have names.
struct OptionalMetadata {
  explicit OptionalMetadata(WireReader in) {
    enum Kind : uint8_t { kDefaultCharset = 2, kColumnCharsets = 3, kColumnNames = 4 };
    while (!in.AtEnd()) {
      const uint8_t kind = in.Byte();
      WireReader value(in.Take(in.Packed()));
      if (kind == kDefaultCharset) usual_collation = value.Packed();
      while (kind >= kDefaultCharset && kind <= kColumnNames && !value.AtEnd()) {
        if (kind == kColumnNames) {
          names.push_back(value.Take(value.Packed()));
        } else {
          const uint64_t place = kind == kDefaultCharset ? value.Packed() : collations.size();
          collations[place] = value.Packed();
        }
      }
    }
  }

  std::optional<uint32_t> usual_collation;
  std::map<uint64_t, uint32_t> collations;  // By the place among the columns that have one.
  std::vector<std::string_view> names;
};

TableDefinitions::Columns::const_iterator FindNamed(const TableDefinitions::Columns& columns, std::string_view name) {
  return std::ranges::find_if(columns, [&](const auto& column) { return absl::EqualsIgnoreCase(column.name(), name); });
}

}  // namespace

std::function<void(std::string_view, Column&)> ReaderOf(const Field& column, jdbc::mysql::StoredType stored,
                                                        const TimeZone& zone) {
  return [name = column.name, stored, zone](std::string_view text, Column& out) {
    jdbc::mysql::AppendValue(text, stored, name, zone, out);
  };
}

TableMap::TableMap(WireReader in, const TableDefinitions::Name& table, const TableDefinitions& definitions,
                   const Selection& selection)
    : version_{table.first, table.second, selection.Find(table.first, table.second)} {
  const std::string_view types = in.Take(in.Packed());
  WireReader metadata(in.Take(in.Packed()));
  for (const uint8_t type : types) columns_.emplace_back(type, metadata);
  in.Take((width() + 7) / 8);
  const OptionalMetadata optional(in);

  const TableDefinitions::Columns* known = definitions.Find(table);
  TableDefinitions::Columns defined = known != nullptr ? *known : TableDefinitions::Columns();
  if (known != nullptr && !optional.names.empty()) {
    defined.clear();
    for (const std::string_view name : optional.names) {
      const auto found = FindNamed(*known, name);
      defined.push_back(found != known->end() ? *found : ColumnDefinition());
    }
  }
  if (defined.size() != width()) {
    throw Error(Fault::kData,
                fmt::format("the binlog's rows of {}.{} have {} columns, and the job knows of {}", Sample(table.first),
                            Sample(table.second), width(), defined.size()),
                "the table has changed where the job could not see it; start the job afresh, with 'scan.startup.mode' "
                "= 'initial'");
  }

  is_read_.resize(width());
  for (const std::string& name : selection.CellNames(version_.planned)) {
    const auto found = FindNamed(defined, name);
    const bool is_there = found != defined.end();
    if (!is_there && column_of_cell_.size() < selection.columns.size()) RejectMissingColumn(version_, name);
    column_of_cell_.push_back(is_there ? static_cast<int>(found - defined.begin()) : -1);
    if (is_there) is_read_[column_of_cell_.back()] = true;
  }
  for (size_t i = 0, with_charset = 0; i < width(); ++i) {
    const auto own = optional.collations.find(with_charset);
    if (is_read_[i])
      columns_[i].Define(defined[i], own != optional.collations.end() ? own->second : optional.usual_collation);
    with_charset += columns_[i].HasCharset();
  }
  for (size_t i = 0; i < selection.columns.size(); ++i) {
    const Field& field = selection.columns[i];
    const jdbc::mysql::StoredType stored = columns_[column_of_cell_[i]].stored();
    if (!Fits(field.type, stored.storage, Role::kSource)) {
      throw Error(
          Fault::kData,
          fmt::format("column {} of {}.{} now has a type that cannot be read as {}", QuoteIdentifier(field.name),
                      Sample(table.first), Sample(table.second), field.type.Nullable().ToString()),
          "declare it with its new type, and start the job afresh");
    }
    version_.readers.push_back(ReaderOf(field, stored, selection.zone));
  }
  values_.resize(width());
}

Cells TableMap::ReadRow(WireReader& in, std::string_view present, bool is_old) {
  size_t count = 0;
  for (size_t i = 0; i < width(); ++i) count += HasBit(present, i);
  if (count == 0) RejectMessage("a row has no columns");
  const std::string_view nulls = in.Take((count + 7) / 8);
  size_t text_bytes = 0;
  for (size_t i = 0, place = 0; i < width(); ++i) {
    if (!HasBit(present, i)) {
      values_[i] = {};
    } else if (HasBit(nulls, place++)) {
      values_[i] = {Cell::Kind::kNull};
    } else {
      const std::string_view bytes = columns_[i].Take(in);
      values_[i] = {Cell::Kind::kValue, is_read_[i] ? columns_[i].TextOf(bytes) : ""};
      text_bytes += values_[i].text.size();
    }
  }
  // The new row's texts will take the place of the old row's in the columns.
  if (is_old) {
    old_texts_.Resize(text_bytes);
    for (char* to = old_texts_.data(); Cell& value : values_) {
      const char* begin = std::exchange(to, CopyBytes(value.text, to));
      value.text = {begin, value.text.size()};
    }
  }
  std::vector<Cell>& cells = is_old ? old_cells_ : new_cells_;
  cells.clear();
  for (const int column : column_of_cell_) cells.push_back(column < 0 ? Cell() : values_[column]);
  return cells;
}

}  // namespace millrace::connectors::capture::mysql
