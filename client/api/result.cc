#include <fmt/format.h>

#include <deque>
#include <iostream>

#include "client/api/connection.h"
#include "client/output/printer.h"
#include "functions/casts/caster.h"
#include "functions/typing.h"
#include "functions/user/arrow_bridge.h"

namespace millrace::inline v1 {
namespace detail {

// The rows of one batch, and the forms in which they have been asked for.
class Page {
 public:
  Page(ChangeBatch rows, ResultHeader header) : rows_(std::move(rows)), header_(std::move(header)) {}

  const ChangeBatch& rows() const { return rows_; }

  size_t Find(std::string_view name) const {
    std::vector<std::string> names;
    for (const Field& field : header_.fields) {
      if (field.name == name) return names.size();
      names.push_back(field.name);
    }
    throw TableException(
        Describe({Fault::kQuery, fmt::format("the result has no column '{}'", name), SuggestName(name, names)}));
  }

  const ColumnPtr& At(size_t column) const {
    if (column < rows_.columns.size()) return rows_.columns[column];
    throw TableException(fmt::format("the result has no column {}: they count from 0", column));
  }

  const ArrowArray& View(size_t column, ArrowType (*describe)()) {
    for (const Converted& known : views_) {
      if (known.column == column && known.describe == describe) return known.array;
    }
    const Type type = functions::ImportType(describe());
    const bool whole = column == Row::kByName || column == Row::kByPosition;
    const ColumnPtr values = whole ? ConvertRows(type, column == Row::kByName) : Convert(column, type);
    Converted& added = views_.emplace_back();
    added.column = column;
    added.describe = describe;
    functions::ExportColumn(values, added.array);
    return added.array;
  }

  std::string_view Text(size_t column, size_t row) {
    if (texts_.empty()) texts_ = DisplayAll(rows_, header_);
    return texts_[column]->IsNull(row) ? "NULL" : texts_[column]->GetBytes(row);
  }

 private:
  struct Converted {
    size_t column = 0;
    ArrowType (*describe)() = nullptr;
    functions::OwnedArray array;
  };

  ColumnPtr Convert(size_t column, const Type& type) const {
    const ColumnPtr& values = At(column);
    const Field& field = header_.fields[column];
    if (!IsAssignable(field.type, type)) {
      throw TableException(fmt::format("the column '{}' is {}, and the C++ type stands for {}", field.name,
                                       field.type.Nullable().ToString(), type.Nullable().ToString()));
    }
    return functions::CastColumn(values, field.type, type, TimeZone::Named(header_.time_zone)).values;
  }

  ColumnPtr ConvertRows(const Type& type, bool by_name) const {
    if (!by_name && type.children().size() != header_.fields.size()) {
      throw TableException(fmt::format("the result has {} columns, and the C++ type has {}", header_.fields.size(),
                                       type.children().size()));
    }
    std::vector<ColumnPtr> fields;
    for (const Field& field : type.children())
      fields.push_back(Convert(by_name ? Find(field.name) : fields.size(), field.type));
    return Share(Column(type, fields, rows_.rows));
  }

  ChangeBatch rows_;
  ResultHeader header_;
  std::deque<Converted> views_;
  std::vector<ColumnPtr> texts_;
};

}  // namespace detail

static_assert(static_cast<int>(ChangeKind::kUpdateBefore) == static_cast<int>(RowKind::kUpdateBefore) &&
              static_cast<int>(ChangeKind::kUpdateAfter) == static_cast<int>(RowKind::kUpdateAfter));

std::string_view ToString(ChangeKind kind) { return ShortName(static_cast<RowKind>(kind)); }

ChangeKind Row::kind() const { return static_cast<ChangeKind>(page_->rows().kind(index_)); }
size_t Row::size() const { return page_->rows().columns.size(); }
bool Row::IsNull(size_t column) const { return page_->At(column)->IsNull(index_); }
size_t Row::Find(std::string_view name) const { return page_->Find(name); }

detail::Cell Row::CellOf(size_t column, detail::ArrowType (*type)()) const {
  return {page_->View(column, type), static_cast<int64_t>(index_)};
}

std::string Row::ToString() const {
  std::string text = fmt::format("{}[", v1::ToString(kind()));
  for (size_t column = 0; column < size(); ++column)
    text.append(column == 0 ? "" : ", ").append(page_->Text(column, index_));
  return text + "]";
}

std::vector<std::string> TableResult::ColumnNames() const {
  std::vector<std::string> names;
  for (const Field& field : statement_->header().fields) names.push_back(field.name);
  return names;
}

bool TableResult::Updates() const { return statement_->header().updates; }

void TableResult::Print() const { Print(std::cout); }

void TableResult::Print(std::ostream& out) const {
  const std::unique_ptr<Printer> printer = MakePrinter(OutputFormat::kTable, statement_->header());
  for (bool ended = false; !ended;) {
    Buffer text;
    const ChangeBatch rows = statement_->NextRows();
    ended = rows.rows == 0;
    if (ended) {
      printer->Finish(text);
    } else {
      printer->Print(rows, text);
    }
    if (!(out << text.view() << std::flush)) throw TableException("cannot print the result: the stream has failed");
  }
}

std::vector<Row> TableResult::NextRows() const {
  const auto page = std::make_shared<detail::Page>(statement_->NextRows(), statement_->header());
  std::vector<Row> rows;
  rows.reserve(page->rows().rows);
  for (size_t row = 0; row < page->rows().rows; ++row) rows.push_back({page, row});
  return rows;
}

JobHandle TableResult::Job() const {
  const ResultHeader& header = statement_->header();
  if (header.job_id.empty()) throw TableException("the statement has started no job");
  return {statement_->connection(), header.job_id, header.is_bounded};
}

void TableResult::Await() const {
  if (statement_->header().kind == PlannedStatement::Kind::kInsert) return void(Job().Await());
  while (statement_->NextRows().rows > 0) continue;
}

}  // namespace millrace::inline v1
