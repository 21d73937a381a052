#include <fmt/format.h>

#include <bit>
#include <orc/OrcFile.hh>

#include "connectors/formats/orc/module/orc.h"

namespace millrace::connectors::columnar {
namespace {

constexpr size_t kRowsPerCall = 1024;
constexpr size_t kSmallestBlock = 4 << 10;
constexpr size_t kLargestBlock = 64 << 10;

// Each stream of each column holds a block, and two more for its compression. So does whoever reads the file.
size_t BlockBytesOf(const orc::Type& row, size_t stripe_bytes) {
  return std::bit_floor(
      std::clamp<size_t>(stripe_bytes / 2 / (row.getMaximumColumnId() + 1), kSmallestBlock, kLargestBlock));
}

std::unique_ptr<orc::Type> OrcTypeOf(const Type& type) {
  switch (type.kind()) {
    case TypeKind::kBoolean:
      return orc::createPrimitiveType(orc::BOOLEAN);
    case TypeKind::kTinyInt:
      return orc::createPrimitiveType(orc::BYTE);
    case TypeKind::kSmallInt:
      return orc::createPrimitiveType(orc::SHORT);
    case TypeKind::kInt:
    case TypeKind::kTime:
      return orc::createPrimitiveType(orc::INT);
    case TypeKind::kBigInt:
      return orc::createPrimitiveType(orc::LONG);
    case TypeKind::kFloat:
      return orc::createPrimitiveType(orc::FLOAT);
    case TypeKind::kDouble:
      return orc::createPrimitiveType(orc::DOUBLE);
    case TypeKind::kDecimal:
      return orc::createDecimalType(type.precision(), type.scale());
    case TypeKind::kDate:
      return orc::createPrimitiveType(orc::DATE);
    case TypeKind::kTimestamp:
      return orc::createPrimitiveType(orc::TIMESTAMP);
    case TypeKind::kTimestampLtz:
      return orc::createPrimitiveType(orc::TIMESTAMP_INSTANT);
    case TypeKind::kArray:
      return orc::createListType(OrcTypeOf(type.child(0)));
    case TypeKind::kMap:
    case TypeKind::kMultiset:
      return orc::createMapType(OrcTypeOf(type.child(0)), OrcTypeOf(type.child(1)));
    case TypeKind::kRow: {
      std::unique_ptr<orc::Type> row = orc::createStructType();
      for (const Field& field : type.children()) row->addStructField(field.name, OrcTypeOf(field.type));
      return row;
    }
    default:
      // ORC's CHAR and VARCHAR would pad and cut their values.
      return orc::createPrimitiveType(type.IsString() ? orc::STRING : orc::BINARY);
  }
}

// Has the library's vector hold a range of a column's rows. Its strings point into the column.
class VectorFiller {
 public:
  VectorFiller(const Column& column, size_t begin, size_t end, orc::ColumnVectorBatch& batch)
      : column_(column), begin_(begin), rows_(end - begin), batch_(batch) {}

  void Fill(const Type& type) {
    batch_.resize(rows_);
    batch_.numElements = rows_;
    batch_.hasNulls = false;
    for (size_t i = 0; i < rows_; ++i) {
      const bool is_null = column_.IsNull(begin_ + i);
      batch_.notNull[i] = is_null ? 0 : 1;
      batch_.hasNulls |= is_null;
    }
    if (type.IsNested()) {
      FillNested(type);
    } else if (type.HasLength()) {
      FillStrings();
    } else if (type.IsTimestamp()) {
      FillTimestamps();
    } else if (type.kind() == TypeKind::kDecimal) {
      FillDecimals(type);
    } else {
      FillNumbers();
    }
  }

 private:
  template <typename Batch>
  Batch& As() {
    return static_cast<Batch&>(batch_);
  }

  void FillNested(const Type& type) {
    if (type.kind() == TypeKind::kRow) {
      for (size_t i = 0; i < column_.child_count(); ++i) {
        VectorFiller(column_.child(i), begin_, begin_ + rows_, *As<orc::StructVectorBatch>().fields[i])
            .Fill(type.child(i));
      }
      return;
    }
    const std::span<const uint32_t> offsets(column_.offsets() + begin_, rows_ + 1);
    const auto fill_child = [&](size_t index, orc::ColumnVectorBatch& batch) {
      VectorFiller(column_.child(index), offsets.front(), offsets.back(), batch).Fill(type.child(index));
    };
    const bool is_array = type.kind() == TypeKind::kArray;
    int64_t* const ends =
        is_array ? As<orc::ListVectorBatch>().offsets.data() : As<orc::MapVectorBatch>().offsets.data();
    for (size_t i = 0; i <= rows_; ++i) ends[i] = offsets[i] - offsets.front();
    if (is_array) return fill_child(0, *As<orc::ListVectorBatch>().elements);
    fill_child(0, *As<orc::MapVectorBatch>().keys);
    fill_child(1, *As<orc::MapVectorBatch>().elements);
  }

  void FillStrings() {
    auto& strings = As<orc::StringVectorBatch>();
    for (size_t i = 0; i < rows_; ++i) {
      // The library takes a null pointer for a value that it has not seen.
      const std::string_view bytes = column_.GetBytes(begin_ + i);
      strings.data[i] = const_cast<char*>(bytes.empty() ? "" : bytes.data());
      strings.length[i] = static_cast<int64_t>(bytes.size());
    }
  }

  // ORC rounds a time before 1970 toward zero, so one in the last second of 1969 would be read a second late.
  void FillTimestamps() {
    auto& times = As<orc::TimestampVectorBatch>();
    for (size_t i = 0; i < rows_; ++i) {
      const Timestamp value = column_.IsNull(begin_ + i) ? Timestamp() : GetTimestamp(column_, begin_ + i);
      if (value.seconds == -1 && value.nanos >= 1'000'000) {
        throw Error(Fault::kData, "ORC cannot hold a timestamp within the last second of 1969");
      }
      times.data[i] = value.seconds;
      times.nanoseconds[i] = value.nanos;
    }
  }

  void FillDecimals(const Type& type) {
    for (size_t i = 0; i < rows_; ++i) {
      const auto value = column_.Get<Int128>(begin_ + i);
      if (type.precision() <= kLongestSmallDecimal) {
        As<orc::Decimal64VectorBatch>().values[i] = static_cast<int64_t>(value);
      } else {
        As<orc::Decimal128VectorBatch>().values[i] = {static_cast<int64_t>(value >> 64), static_cast<uint64_t>(value)};
      }
    }
  }

  void FillNumbers() {
    VisitFixedWidth(column_.layout(), [&]<typename T>(T) {
      using Batch = std::conditional_t<std::is_floating_point_v<T>, orc::DoubleVectorBatch, orc::LongVectorBatch>;
      std::copy_n(column_.values<T>() + begin_, rows_, As<Batch>().data.data());
    });
  }

  const Column& column_;
  const size_t begin_;
  const size_t rows_;
  orc::ColumnVectorBatch& batch_;
};

// Collects what the library writes during one call.
class PendingStream final : public orc::OutputStream {
 public:
  uint64_t getLength() const override { return length_; }
  uint64_t getNaturalWriteSize() const override { return kLargestBlock; }
  void write(const void* data, size_t bytes) override {
    bytes_.Append({static_cast<const char*>(data), bytes});
    length_ += bytes;
  }
  const std::string& getName() const override { return name_; }
  void close() override {}
  void flush() override {}

  void MoveTo(Buffer& out) { out.Append(Buffer(std::move(bytes_)).view()); }

 private:
  const std::string name_ = "part file";
  Buffer bytes_;
  uint64_t length_ = 0;
};

class OrcWriter final : public Writer {
 public:
  OrcWriter(std::vector<Field> columns, const ColumnarOptions& options)
      : columns_(std::move(columns)), type_(OrcTypeOf(Type::Row(columns_))) {
    const std::map<std::string_view, orc::CompressionKind> codecs = {{"NONE", orc::CompressionKind_NONE},
                                                                     {"ZLIB", orc::CompressionKind_ZLIB},
                                                                     {"SNAPPY", orc::CompressionKind_SNAPPY},
                                                                     {"LZ4", orc::CompressionKind_LZ4},
                                                                     {"ZSTD", orc::CompressionKind_ZSTD}};
    orc::WriterOptions writing;
    writing.setMemoryPool(&pool_).setCompression(codecs.at(options.compression)).setStripeSize(options.group_bytes);
    const size_t block_bytes = BlockBytesOf(*type_, options.group_bytes);
    writing.setCompressionBlockSize(block_bytes).setMemoryBlockSize(block_bytes).setOutputBufferCapacity(block_bytes);
    writer_ = orc::createWriter(*type_, &stream_, writing);
  }

  void Write(std::span<const Column> columns, size_t rows, Buffer& out) override {
    const std::unique_ptr<orc::ColumnVectorBatch> batch = writer_->createRowBatch(kRowsPerCall);
    for (size_t begin = 0; begin < rows; begin += kRowsPerCall) {
      batch->numElements = std::min(kRowsPerCall, rows - begin);
      for (size_t i = 0; i < columns.size(); ++i) {
        try {
          orc::ColumnVectorBatch& field = *static_cast<orc::StructVectorBatch&>(*batch).fields[i];
          VectorFiller(columns[i], begin, begin + batch->numElements, field).Fill(columns_[i].type);
        } catch (const Error& error) {
          throw error.Within(fmt::format("column {}", QuoteIdentifier(columns_[i].name)));
        }
      }
      writer_->add(*batch);
    }
    stream_.MoveTo(out);
  }

  void Finish(Buffer& out) override {
    writer_->close();
    stream_.MoveTo(out);
  }

  size_t HeldBytes() const override { return pool_.bytes(); }

 private:
  const std::vector<Field> columns_;
  const std::unique_ptr<orc::Type> type_;
  CountingPool pool_;
  PendingStream stream_;
  std::unique_ptr<orc::Writer> writer_;
};

}  // namespace

std::unique_ptr<Writer> MakeOrcWriter(std::vector<Field> columns, const ColumnarOptions& options) {
  return std::make_unique<OrcWriter>(std::move(columns), options);
}

}  // namespace millrace::connectors::columnar
