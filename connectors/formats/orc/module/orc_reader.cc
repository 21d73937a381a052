#include <list>
#include <orc/OrcFile.hh>

#include "connectors/formats/orc/module/orc.h"
#include "core/data/batch_size.h"

namespace millrace::connectors::columnar {
namespace {

constexpr std::string_view kNotOrc = "the file is damaged, or is not ORC";

class RangeStream final : public orc::InputStream {
 public:
  explicit RangeStream(const FileToRead& file) : file_(file) {}

  uint64_t getLength() const override { return file_.size; }
  uint64_t getNaturalReadSize() const override { return file_.BytesPerRead(streams); }
  void read(void* into, uint64_t bytes, uint64_t offset) override {
    file_.Read(offset, bytes).copy(static_cast<char*>(into), bytes);
  }
  const std::string& getName() const override { return file_.path; }

  size_t streams = 1;

 private:
  const FileToRead& file_;
};

std::optional<Type> SimpleTypeOf(const orc::Type& type) {
  switch (type.getKind()) {
    case orc::BOOLEAN:
      return Type::Boolean();
    case orc::BYTE:
      return Type::TinyInt();
    case orc::SHORT:
      return Type::SmallInt();
    case orc::INT:
      return Type::Int();
    case orc::LONG:
      return Type::BigInt();
    case orc::FLOAT:
      return Type::Float();
    case orc::DOUBLE:
      return Type::Double();
    case orc::STRING:
    case orc::VARCHAR:
    case orc::CHAR:
      return Type::String();
    case orc::BINARY:
      return Type::Bytes();
    case orc::DATE:
      return Type::Date();
    case orc::TIMESTAMP:
      return Type::Timestamp(9);
    case orc::TIMESTAMP_INSTANT:
      return Type::TimestampLtz(9);
    case orc::DECIMAL:
      // Hive 0.11 gave its decimals no precision, and a scale for each value.
      if (type.getPrecision() == 0 || type.getPrecision() > Type::kMaxDecimalPrecision) return std::nullopt;
      if (type.getScale() > type.getPrecision()) return std::nullopt;
      return Type::Decimal(static_cast<int32_t>(type.getPrecision()), static_cast<int32_t>(type.getScale()));
    default:
      return std::nullopt;
  }
}

StoredColumn ColumnOf(std::string name, const orc::Type& type, size_t depth) {
  CheckNesting(depth);
  const auto id = static_cast<uint32_t>(type.getColumnId());
  const bool is_row = type.getKind() == orc::STRUCT;
  if (!is_row && type.getKind() != orc::LIST && type.getKind() != orc::MAP) {
    return {.name = std::move(name), .id = id, .type = SimpleTypeOf(type)};
  }
  std::vector<StoredColumn> children;
  for (size_t i = 0; i < type.getSubtypeCount(); ++i) {
    children.push_back(ColumnOf(is_row ? type.getFieldName(i) : "", *type.getSubtype(i), depth + 1));
  }
  const TypeKind kind = is_row ? TypeKind::kRow : type.getKind() == orc::LIST ? TypeKind::kArray : TypeKind::kMap;
  return StoredColumn::Nested(std::move(name), id, kind, std::move(children));
}

// A ROW none of whose fields are read is selected whole.
void SelectLeaves(std::span<const ColumnMatch> columns, std::list<uint64_t>& ids) {
  for (const ColumnMatch& column : columns) {
    if (column.stored == nullptr) continue;
    const size_t before = ids.size();
    SelectLeaves(column.children, ids);
    if (ids.size() == before) ids.push_back(column.stored->id);
  }
}

Int128 FromOrc(const orc::Int128& value) { return Int128{value.getHighBits()} << 64 | value.getLowBits(); }

// A column of the table with the library's vector for it.
class Vector {
 public:
  // Takes the selected type and the vector of the ROW that holds the column.
  static Vector OfField(const ColumnMatch& column, const orc::Type& row, const orc::ColumnVectorBatch& batch) {
    for (size_t i = 0; column.stored != nullptr && i < row.getSubtypeCount(); ++i) {
      if (row.getSubtype(i)->getColumnId() != column.stored->id) continue;
      return {column, *row.getSubtype(i), *static_cast<const orc::StructVectorBatch&>(batch).fields[i]};
    }
    return Vector(column);
  }

  size_t BytesOf(size_t begin, size_t end) const {
    size_t bytes = (end - begin) * sizeof(int64_t);
    if (batch_ == nullptr) return bytes;
    if (offsets_ != nullptr) {
      CheckOffsets(begin, end);
      begin = (*offsets_)[begin];
      end = (*offsets_)[end];
    }
    for (const Vector& child : children_) bytes += child.BytesOf(begin, end);
    if (!column_.type.HasLength()) return bytes;
    for (size_t row = begin; row < end; ++row) {
      if (!IsNull(row)) bytes += As<orc::StringVectorBatch>().length[row];
    }
    return bytes;
  }

  // Requires BytesOf for these rows, which checks their offsets.
  void Append(size_t begin, size_t end, Column& out) const {
    for (size_t row = begin; row < end; ++row) {
      if (IsNull(row)) {
        out.AppendNull();
      } else {
        AppendValue(row, out);
      }
    }
  }

 private:
  explicit Vector(const ColumnMatch& column) : column_(column) {}
  Vector(const ColumnMatch& column, const orc::Type& type, const orc::ColumnVectorBatch& batch)
      : column_(column), batch_(&batch), kind_(type.getKind()) {
    if (kind_ == orc::STRUCT) {
      for (const ColumnMatch& field : column.children) children_.push_back(OfField(field, type, batch));
    } else if (kind_ == orc::LIST) {
      offsets_ = &As<orc::ListVectorBatch>().offsets;
      children_.push_back({column.children[0], *type.getSubtype(0), *As<orc::ListVectorBatch>().elements});
    } else if (kind_ == orc::MAP) {
      offsets_ = &As<orc::MapVectorBatch>().offsets;
      children_.push_back({column.children[0], *type.getSubtype(0), *As<orc::MapVectorBatch>().keys});
      children_.push_back({column.children[1], *type.getSubtype(1), *As<orc::MapVectorBatch>().elements});
    }
  }

  template <typename Batch>
  const Batch& As() const {
    return static_cast<const Batch&>(*batch_);
  }

  bool IsNull(size_t row) const { return batch_ == nullptr || (batch_->hasNulls && batch_->notNull[row] == 0); }

  void CheckOffsets(size_t begin, size_t end) const {
    const std::span<const int64_t> offsets(offsets_->data() + begin, end - begin + 1);
    const bool are_inside =
        offsets.front() >= 0 && static_cast<uint64_t>(offsets.back()) <= children_[0].batch_->numElements;
    if (!are_inside || !std::ranges::is_sorted(offsets)) throw orc::ParseError("a list has an impossible length");
  }

  void AppendValue(size_t row, Column& out) const {
    switch (kind_) {
      case orc::STRUCT:
        for (size_t i = 0; i < children_.size(); ++i) children_[i].Append(row, row + 1, out.mutable_child(i));
        return out.FinishRow();
      case orc::LIST:
      case orc::MAP:
        for (size_t i = 0; i < children_.size(); ++i) {
          children_[i].Append((*offsets_)[row], (*offsets_)[row + 1], out.mutable_child(i));
        }
        return out.FinishList();
      case orc::STRING:
      case orc::VARCHAR:
      case orc::CHAR:
      case orc::BINARY:
        return column_.AppendBytes(
            {As<orc::StringVectorBatch>().data[row], static_cast<size_t>(As<orc::StringVectorBatch>().length[row])},
            out);
      case orc::FLOAT:
      case orc::DOUBLE:
        return column_.AppendFloating(As<orc::DoubleVectorBatch>().data[row], out);
      case orc::TIMESTAMP:
      case orc::TIMESTAMP_INSTANT: {
        const auto& times = As<orc::TimestampVectorBatch>();
        // Arrow gives a time before 1970 negative nanoseconds.
        const Int128 nanos = Int128{times.data[row]} * kNanosPerSecond + times.nanoseconds[row];
        return column_.AppendTime(Timestamp::FromNanos(nanos), out);
      }
      case orc::DECIMAL:
        return column_.AppendNumber(column_.stored->type->precision() <= kLongestSmallDecimal
                                        ? As<orc::Decimal64VectorBatch>().values[row]
                                        : FromOrc(As<orc::Decimal128VectorBatch>().values[row]),
                                    out);
      default:
        return column_.AppendNumber(As<orc::LongVectorBatch>().data[row], out);
    }
  }

  const ColumnMatch& column_;
  const orc::ColumnVectorBatch* batch_ = nullptr;  // Null for a field that the file lacks.
  orc::TypeKind kind_ = orc::STRUCT;
  const orc::DataBuffer<int64_t>* offsets_ = nullptr;
  std::vector<Vector> children_;
};

class StripeReader final : public GroupReader {
 public:
  StripeReader(const FileToRead& file, const orc::Reader& library, const orc::RowReaderOptions& options,
               std::span<const ColumnMatch> columns)
      : file_(file),
        library_(library),
        options_(options),
        reader_(library.createRowReader(options)),
        columns_(columns) {}

  size_t Read(size_t max_rows, std::span<Column> out) override {
    return Blaming(Fault::kData, kNotOrc, [&] {
      if (batch_ == nullptr || next_ == batch_->numElements) ReadBatch();
      // The rows of a dictionary can be far larger than the library's batch of them.
      size_t rows = std::min<size_t>(max_rows, batch_->numElements - next_);
      while (rows > 1 && BytesOf(next_, next_ + rows) > kLargestBatchBytes) rows /= 2;
      if (rows == 1) file_.CheckRowBytes(BytesOf(next_, next_ + 1));
      for (size_t i = 0; i < vectors_.size(); ++i) vectors_[i].Append(next_, next_ + rows, out[i]);
      next_ += rows;
      return rows;
    });
  }

 private:
  // Rows may be far larger than those before them, and the library can only start again once it has run out of room.
  // It then reads the earlier rows again, because its seek fails in a stream that it has not begun to read.
  void ReadBatch() {
    for (const uint64_t wanted = rows_read_; rows_read_ <= wanted;) {
      const size_t rows = std::min({sizer_.rows(), most_rows_, rows_read_ < wanted ? wanted - rows_read_ : SIZE_MAX});
      try {
        ReadBatchOf(rows);
      } catch (const PoolIsFull&) {
        if (rows == 1) throw;
        most_rows_ = std::max<size_t>(rows / 8, 1);
        batch_.reset();
        reader_.reset();
        reader_ = library_.createRowReader(options_);
        rows_read_ = 0;
      }
    }
  }

  void ReadBatchOf(size_t rows) {
    if (batch_ == nullptr || batch_->capacity != rows) {
      vectors_.clear();
      batch_.reset();
      batch_ = reader_->createRowBatch(rows);
      for (const ColumnMatch& column : columns_) {
        vectors_.push_back(Vector::OfField(column, reader_->getSelectedType(), *batch_));
      }
    }
    if (!reader_->next(*batch_)) throw orc::ParseError("a stripe has fewer rows than it says");
    rows_read_ += batch_->numElements;
    next_ = 0;
    sizer_.Observe(batch_->numElements, BytesOf(0, batch_->numElements));
  }

  size_t BytesOf(size_t begin, size_t end) const {
    size_t bytes = 0;
    for (const Vector& vector : vectors_) bytes += vector.BytesOf(begin, end);
    return bytes;
  }

  const FileToRead& file_;
  const orc::Reader& library_;
  const orc::RowReaderOptions options_;
  std::unique_ptr<orc::RowReader> reader_;
  const std::span<const ColumnMatch> columns_;
  uint64_t rows_read_ = 0;  // By the library.
  BatchSizer sizer_;
  size_t most_rows_ = kBatchRows;
  std::unique_ptr<orc::ColumnVectorBatch> batch_;
  std::vector<Vector> vectors_;
  size_t next_ = 0;  // Within the batch.
};

// Nothing for the types whose bounds writers have disagreed on.
std::optional<Column> BoundsOf(const orc::ColumnStatistics& statistics, const ColumnMatch& column) {
  Column bounds(column.type);
  const auto numbers = [&](const auto* typed) {
    if (typed == nullptr || !typed->hasMinimum() || !typed->hasMaximum()) return;
    column.AppendNumber(typed->getMinimum(), bounds);
    column.AppendNumber(typed->getMaximum(), bounds);
  };
  const Type& stored = *column.stored->type;
  if (stored.IsInteger()) numbers(dynamic_cast<const orc::IntegerColumnStatistics*>(&statistics));
  if (stored.kind() == TypeKind::kDate) numbers(dynamic_cast<const orc::DateColumnStatistics*>(&statistics));
  const auto* const texts = dynamic_cast<const orc::StringColumnStatistics*>(&statistics);
  if (stored.IsString() && texts != nullptr && texts->hasMinimum() && texts->hasMaximum()) {
    // The library's writer compares two strings only up to a zero byte.
    if ((texts->getMinimum() + texts->getMaximum()).find('\0') != std::string::npos) return std::nullopt;
    bounds.AppendBytes(texts->getMinimum());
    bounds.AppendBytes(texts->getMaximum());
  }
  return bounds.size() > 0 ? std::optional(std::move(bounds)) : std::nullopt;
}

class OrcReader final : public Reader {
 public:
  explicit OrcReader(const FileToRead& file) : file_(file), pool_(&file_) {
    auto stream = std::make_unique<RangeStream>(file_);
    stream_ = stream.get();
    orc::ReaderOptions options;
    options.setMemoryPool(pool_);
    reader_ = orc::createReader(std::move(stream), options);
    if (reader_->getType().getKind() != orc::STRUCT) throw orc::ParseError("its rows have no columns");
    root_ = ColumnOf("", reader_->getType(), 0);
    UInt128 rows = 0;
    for (size_t i = 0; i < reader_->getNumberOfStripes(); ++i) {
      const auto stripe = reader_->getStripe(i);
      if (stripe->getOffset() >= file_.size) throw orc::ParseError("a stripe lies past its end");
      groups_.push_back({i, stripe->getOffset(), stripe->getNumberOfRows()});
      rows += groups_.back().rows;
    }
    if (rows != reader_->getNumberOfRows()) throw orc::ParseError("its counts of rows disagree");
  }

  const StoredColumn& root() const override { return root_; }
  std::vector<RowGroup> Groups() const override { return groups_; }

  ColumnRange RangeOf(const RowGroup& group, const ColumnMatch& column) const override {
    return Blaming(Fault::kData, kNotOrc, [&]() -> ColumnRange {
      if (!reader_->hasCorrectStatistics() || group.index >= reader_->getNumberOfStripeStatistics()) return {};
      const auto stripe = reader_->getStripeStatistics(group.index, /*includeRowIndex=*/false);
      if (column.stored->id >= stripe->getNumberOfColumns()) return {};
      const orc::ColumnStatistics& statistics = *stripe->getColumnStatistics(column.stored->id);
      return {.bounds = BoundsOf(statistics, column), .may_have_nulls = statistics.getNumberOfValues() != group.rows};
    });
  }

  std::unique_ptr<GroupReader> Open(const RowGroup& group, std::span<const ColumnMatch> columns) override {
    constexpr size_t kStreamsPerColumn = 3;
    std::list<uint64_t> ids;
    SelectLeaves(columns, ids);
    stream_->streams = kStreamsPerColumn * ids.size();
    orc::RowReaderOptions options;
    options.includeTypes(ids).range(group.offset, 1);
    return Blaming(Fault::kData, kNotOrc,
                   [&] { return std::make_unique<StripeReader>(file_, *reader_, options, columns); });
  }

 private:
  const FileToRead file_;
  CountingPool pool_;
  RangeStream* stream_ = nullptr;
  std::unique_ptr<orc::Reader> reader_;
  StoredColumn root_;
  std::vector<RowGroup> groups_;
};

}  // namespace

std::unique_ptr<Reader> OpenOrcReader(const FileToRead& file) {
  return Blaming(Fault::kData, kNotOrc, [&] { return std::make_unique<OrcReader>(file); });
}

}  // namespace millrace::connectors::columnar
