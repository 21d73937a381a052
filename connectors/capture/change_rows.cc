#include "connectors/capture/change_rows.h"

#include <fmt/format.h>

#include "connectors/formats/cdc/event_marks.h"
#include "connectors/support/fields.h"
#include "core/data/batch_size.h"
#include "core/ids.h"
#include "core/time/datetime.h"

namespace millrace::connectors::capture {
namespace {

void AppendPlaceholder(Column& column) {
  if (column.layout() == Layout::kBytes) return column.AppendBytes(cdc::kPlaceholder);
  Column& items = column.mutable_child(0);
  if (items.layout() == Layout::kBytes) {
    items.AppendBytes(cdc::kPlaceholder);
  } else {
    VisitFixedWidth(items.layout(), [&]<typename T>(T) {
      for (const char character : cdc::kPlaceholder) items.Append<T>(static_cast<T>(character));
    });
  }
  column.FinishList();
}

}  // namespace

std::vector<Field> OfferedMetadata(bool has_schemas, bool has_marks) {
  const Type text = Type::String().NotNull();
  std::vector<Field> offered{
      {"database_name", text}, {"table_name", text}, {"op_ts", Type::TimestampLtz(3).NotNull()}, {"row_kind", text}};
  if (has_schemas) offered.insert(offered.begin() + 1, {"schema_name", text});
  if (!has_marks) return offered;
  offered.push_back({std::string(cdc::kKeyMark), Type::Row({})});
  offered.push_back({std::string(cdc::kTruncateMark), Type::Boolean()});
  offered.push_back({std::string(cdc::kPositionMark), Type::Bytes()});
  if (has_schemas) offered.push_back({std::string(cdc::kPlaceholdersMark), Type::Boolean()});
  return offered;
}

bool AppliesByKey(const TableScan& scan) { return FindField(scan.metadata, cdc::kKeyMark).has_value(); }

ChangeRows::ChangeRows(const TableScan& scan, const CaptureTable& options)
    : width_(scan.columns.size()),
      database_(options.url.database),
      is_append_only_(options.is_append_only || !options.FollowsLog()),
      columns_(MakeColumns(TypesOf(scan.columns))) {
  const std::map<std::string_view, Metadata> named{
      {"database_name", Metadata::kDatabase},   {"schema_name", Metadata::kSchema},
      {"table_name", Metadata::kTable},         {"op_ts", Metadata::kTime},
      {"row_kind", Metadata::kRowKind},         {cdc::kTruncateMark, Metadata::kTruncates},
      {cdc::kPositionMark, Metadata::kPosition}};
  for (const Field& key : scan.metadata) {
    metadata_.push_back(named.contains(key.name) ? named.at(key.name) : Metadata::kNull);
    columns_.emplace_back(key.type);
  }
}

bool ChangeRows::IsFull() const { return rows() >= kBatchRows || bytes_ >= kBatchBytes; }

void ChangeRows::Add(RowKind kind, const TableVersion& table, Cells cells, int64_t millis) try {
  for (size_t i = 0; i < width_; ++i) {
    const Cell& cell = cells[i];
    bytes_ += cell.text.size();
    if (cell.kind == Cell::Kind::kValue) {
      table.readers[i](cell.text, columns_[i]);
    } else if (cell.kind == Cell::Kind::kNull || IsRetraction(kind)) {
      columns_[i].AppendNull();
    } else {
      AppendPlaceholder(columns_[i]);
    }
  }
  kinds_.push_back(kind);
  AddMetadata(table, millis, false);
} catch (const Error& error) {
  throw error.Within(fmt::format("a row of {}.{}", Sample(table.schema), Sample(table.name)));
}

void ChangeRows::AddTruncate(const TableVersion& table, int64_t millis) {
  if (std::ranges::count(metadata_, Metadata::kTruncates) == 0) {
    throw Error(Fault::kData,
                fmt::format("{}.{} has been truncated, and the job does not know which rows it had",
                            Sample(table.schema), Sample(table.name)),
                is_append_only_
                    ? "a table that is read as append-only takes no TRUNCATE; use DELETE, and start the job afresh"
                    : "declare the table's PRIMARY KEY, and leave 'table.exec.source.cdc-events-duplicate' unset");
  }
  for (size_t i = 0; i < width_; ++i) columns_[i].AppendNull();
  kinds_.push_back(RowKind::kDelete);
  AddMetadata(table, millis, true);
}

void ChangeRows::AddMetadata(const TableVersion& table, int64_t millis, bool truncates) {
  for (size_t i = 0; i < metadata_.size(); ++i) {
    Column& column = columns_[width_ + i];
    switch (metadata_[i]) {
      case Metadata::kDatabase:
        column.AppendBytes(database_.empty() ? table.schema : database_);
        break;
      case Metadata::kSchema:
        column.AppendBytes(table.schema);
        break;
      case Metadata::kTable:
        column.AppendBytes(table.name);
        break;
      case Metadata::kTime:
        AppendTimestamp(Timestamp::FromMillis(millis), column);
        break;
      case Metadata::kRowKind:
        column.AppendBytes(ShortName(kinds_.back()));
        break;
      case Metadata::kTruncates:
        column.Append<uint8_t>(truncates);
        break;
      case Metadata::kPosition:
        // Changes come in the log's order, so a truncate needs to know only which rows are its table's.
        column.mutable_data().AppendFixed(
            cdc::LogPosition{.table = HashBytes(table.schema) * 31 + HashBytes(table.name)});
        column.FinishBytes();
        break;
      case Metadata::kNull:
        column.AppendNull();
    }
  }
}

ChangeBatch ChangeRows::Take() {
  const size_t count = rows();
  std::vector<RowKind> kinds = std::exchange(kinds_, {});
  if (is_append_only_) kinds.clear();
  bytes_ = 0;
  return TakeBatch(columns_, count, std::move(kinds));
}

}  // namespace millrace::connectors::capture
