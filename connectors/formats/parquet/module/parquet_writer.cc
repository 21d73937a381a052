#include <arrow/io/interfaces.h>
#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>
#include <fmt/format.h>
#include <parquet/file_writer.h>

#include <numeric>

#include "connectors/formats/parquet/module/leaf_writer.h"
#include "connectors/formats/parquet/module/parquet.h"

namespace millrace::connectors::columnar {
namespace {

using parquet::LogicalType;
using parquet::Repetition;
using parquet::schema::NodePtr;

// What the footer keeps in memory, with the statistics, for each leaf in each row group.
constexpr size_t kFooterBytesPerChunk = 2 << 10;
constexpr size_t kLongestStatistic = 256;

// The types are those that Flink writes. Everything is optional but the key of a map.
class SchemaBuilder {
 public:
  SchemaBuilder(const ColumnarOptions& options, const TimeZone& zone) : options_(options), zone_(zone) {}

  parquet::schema::NodeVector Fields(std::span<const Field> fields) const {
    parquet::schema::NodeVector nodes;
    for (const Field& field : fields) nodes.push_back(NodeOf(field.name, field.type));
    return nodes;
  }

 private:
  NodePtr NodeOf(const std::string& name, const Type& type, Repetition::type repetition = Repetition::OPTIONAL) const {
    using parquet::schema::GroupNode;
    const auto leaf = [&](parquet::Type::type physical,
                          std::shared_ptr<const LogicalType> logical = LogicalType::None(), int length = -1) {
      return parquet::schema::PrimitiveNode::Make(name, repetition, std::move(logical), physical, length);
    };
    switch (type.kind()) {
      case TypeKind::kBoolean:
        return leaf(parquet::Type::BOOLEAN);
      case TypeKind::kTinyInt:
        return leaf(parquet::Type::INT32, LogicalType::Int(8, true));
      case TypeKind::kSmallInt:
        return leaf(parquet::Type::INT32, LogicalType::Int(16, true));
      case TypeKind::kInt:
        return leaf(parquet::Type::INT32);
      case TypeKind::kBigInt:
        return leaf(parquet::Type::INT64);
      case TypeKind::kFloat:
        return leaf(parquet::Type::FLOAT);
      case TypeKind::kDouble:
        return leaf(parquet::Type::DOUBLE);
      case TypeKind::kDecimal:
        return leaf(parquet::Type::FIXED_LEN_BYTE_ARRAY, LogicalType::Decimal(type.precision(), type.scale()),
                    arrow::DecimalType::DecimalSize(type.precision()));
      case TypeKind::kDate:
        return leaf(parquet::Type::INT32, LogicalType::Date());
      case TypeKind::kTime:
        return leaf(parquet::Type::INT32, LogicalType::Time(true, LogicalType::TimeUnit::MILLIS));
      case TypeKind::kTimestamp:
      case TypeKind::kTimestampLtz:
        return options_.writes_int64_timestamps ? leaf(parquet::Type::INT64, TimestampType(type))
                                                : leaf(parquet::Type::INT96);
      case TypeKind::kArray:
        return GroupNode::Make(name, repetition,
                               {GroupNode::Make("list", Repetition::REPEATED, {NodeOf("element", type.child(0))})},
                               LogicalType::List());
      case TypeKind::kMap:
      case TypeKind::kMultiset: {
        const NodePtr key = NodeOf("key", type.child(0), Repetition::REQUIRED);
        return GroupNode::Make(
            name, repetition,
            {GroupNode::Make("key_value", Repetition::REPEATED, {key, NodeOf("value", type.child(1))})},
            LogicalType::Map());
      }
      case TypeKind::kRow:
        return GroupNode::Make(name, repetition, Fields(type.children()));
      default:
        return leaf(parquet::Type::BYTE_ARRAY, type.IsString() ? LogicalType::String() : LogicalType::None());
    }
  }

  std::shared_ptr<const LogicalType> TimestampType(const Type& type) const {
    using Unit = LogicalType::TimeUnit;
    const int digits = options_.timestamp_digits.value_or(type.precision() > 6 ? 9 : 6);
    const bool holds_instants = type.kind() == TypeKind::kTimestampLtz || !zone_.IsUtc();
    return LogicalType::Timestamp(holds_instants, digits == 3   ? Unit::MILLIS
                                                  : digits == 6 ? Unit::MICROS
                                                                : Unit::NANOS);
  }

  const ColumnarOptions& options_;
  const TimeZone& zone_;
};

std::shared_ptr<parquet::WriterProperties> PropertiesOf(const ColumnarOptions& options) {
  const std::map<std::string_view, arrow::Compression::type> codecs = {
      {"UNCOMPRESSED", arrow::Compression::UNCOMPRESSED},
      {"SNAPPY", arrow::Compression::SNAPPY},
      {"GZIP", arrow::Compression::GZIP},
      {"ZSTD", arrow::Compression::ZSTD},
      {"LZ4_RAW", arrow::Compression::LZ4}};
  parquet::WriterProperties::Builder builder;
  builder.compression(codecs.at(options.compression));
  builder.data_pagesize(static_cast<int64_t>(options.page_bytes));
  builder.max_statistics_size(kLongestStatistic);
  builder.enable_page_checksum();
  builder.disable_write_page_index();  // Its entries would stay in memory until the file is closed.
  if (!options.uses_dictionaries) builder.disable_dictionary();
  return builder.build();
}

// Collects what the library writes during one call.
class PendingBytes final : public arrow::io::OutputStream {
 public:
  using arrow::io::OutputStream::Write;
  arrow::Status Write(const void* data, int64_t bytes) override {
    bytes_.Append({static_cast<const char*>(data), static_cast<size_t>(bytes)});
    position_ += bytes;
    return {};
  }
  arrow::Result<int64_t> Tell() const override { return position_; }
  arrow::Status Close() override { return {}; }
  bool closed() const override { return false; }

  void MoveTo(Buffer& out) {
    Buffer taken = std::move(bytes_);
    if (out.size() == 0) {
      out = std::move(taken);
    } else {
      out.Append(taken.view());
    }
  }

 private:
  Buffer bytes_;
  int64_t position_ = 0;
};

// An optional column adds a definition level to each of its values that is not NULL.
void DefinePresent(const Column& column, Slots& slots) {
  for (size_t i = 0; i < slots.rows.size(); ++i) {
    if (slots.rows[i] != kNoRow && column.IsNull(slots.rows[i])) slots.rows[i] = kNoRow;
    slots.definitions[i] += slots.rows[i] != kNoRow;
  }
}

// `depth` counts the lists around the elements, this one included.
Slots ElementsOf(const Column& lists, const Slots& slots, int16_t depth) {
  Slots elements;
  const auto add = [&](int definition, int16_t repetition, uint32_t row) {
    elements.definitions.push_back(static_cast<int16_t>(definition));
    elements.repetitions.push_back(repetition);
    elements.rows.push_back(row);
  };
  for (size_t i = 0; i < slots.rows.size(); ++i) {
    const uint32_t row = slots.rows[i];
    const int16_t repetition = slots.repetitions.empty() ? int16_t{0} : slots.repetitions[i];
    if (row == kNoRow || lists.offsets()[row] == lists.offsets()[row + 1]) {
      add(slots.definitions[i], repetition, kNoRow);
      continue;
    }
    for (uint32_t element = lists.offsets()[row]; element < lists.offsets()[row + 1]; ++element) {
      add(slots.definitions[i] + 1, element == lists.offsets()[row] ? repetition : depth, element);
    }
  }
  return elements;
}

class ParquetWriter final : public Writer {
 public:
  ParquetWriter(std::vector<Field> columns, const ColumnarOptions& options)
      : columns_(std::move(columns)), zone_(ZoneOfTimestamps(options)) {
    const NodePtr root = parquet::schema::GroupNode::Make("schema", Repetition::REQUIRED,
                                                          SchemaBuilder(options, zone_).Fields(columns_));
    writer_ = parquet::ParquetFileWriter::Open(pending_, std::static_pointer_cast<parquet::schema::GroupNode>(root),
                                               PropertiesOf(options),
                                               arrow::key_value_metadata({kWriterZoneKey}, {zone_.name()}));
    leaves_ = writer_->num_columns();
  }

  void Write(std::span<const Column> columns, size_t rows, Buffer& out) override {
    parquet::RowGroupWriter& group = *writer_->AppendRowGroup();
    ++groups_;
    for (size_t i = 0; i < columns.size(); ++i) {
      Slots slots{.definitions = std::vector<int16_t>(rows), .rows = std::vector<uint32_t>(rows)};
      std::iota(slots.rows.begin(), slots.rows.end(), 0);
      DefinePresent(columns[i], slots);
      try {
        WriteColumn(columns[i], columns_[i].type, slots, 0, group);
      } catch (const Error& error) {
        throw error.Within(fmt::format("column {}", QuoteIdentifier(columns_[i].name)));
      }
    }
    group.Close();
    pending_->MoveTo(out);
  }

  void Finish(Buffer& out) override {
    writer_->Close();
    pending_->MoveTo(out);
  }

  size_t HeldBytes() const override { return (groups_ + 1) * leaves_ * kFooterBytesPerChunk; }

 private:
  void WriteColumn(const Column& column, const Type& type, const Slots& slots, int16_t depth,
                   parquet::RowGroupWriter& group) {
    if (!type.IsNested()) return WriteLeaf(column, type, slots, zone_, *group.NextColumn());
    const bool is_row = type.kind() == TypeKind::kRow;
    if (!is_row) ++depth;
    for (size_t i = 0; i < column.child_count(); ++i) {
      const Column& child = column.child(i);
      Slots inner = is_row ? slots : ElementsOf(column, slots, depth);
      const bool is_key = !is_row && type.kind() != TypeKind::kArray && i == 0;
      if (!is_key) {
        DefinePresent(child, inner);
      } else if (std::ranges::any_of(inner.rows, [&](uint32_t row) { return row != kNoRow && child.IsNull(row); })) {
        throw Error(Fault::kData, "a map has a NULL key, which Parquet cannot hold");
      }
      WriteColumn(child, type.child(i), inner, depth, group);
    }
  }

  const std::vector<Field> columns_;
  const TimeZone zone_;
  const std::shared_ptr<PendingBytes> pending_ = std::make_shared<PendingBytes>();
  std::unique_ptr<parquet::ParquetFileWriter> writer_;
  size_t leaves_ = 0;
  size_t groups_ = 0;
};

}  // namespace

std::unique_ptr<Writer> MakeParquetWriter(std::vector<Field> columns, const ColumnarOptions& options) {
  return std::make_unique<ParquetWriter>(std::move(columns), options);
}

}  // namespace millrace::connectors::columnar
