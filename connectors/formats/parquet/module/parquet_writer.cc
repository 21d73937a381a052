#include <arrow/io/interfaces.h>
#include <arrow/util/key_value_metadata.h>
#include <fmt/format.h>
#include <parquet/file_writer.h>

#include <numeric>

#include "connectors/formats/parquet/module/leaf_writer.h"
#include "connectors/formats/parquet/module/parquet.h"
#include "connectors/formats/parquet/module/written_schema.h"

namespace millrace::connectors::columnar {
namespace {

// What the footer keeps in memory, with the statistics, for each leaf in each row group.
constexpr size_t kFooterBytesPerChunk = 2 << 10;
constexpr size_t kLongestStatistic = 256;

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
    writer_ = parquet::ParquetFileWriter::Open(pending_, SchemaToWrite(columns_, options, zone_), PropertiesOf(options),
                                               arrow::key_value_metadata({kWriterZoneKey}, {zone_.name()}));
    leaves_ = writer_->num_columns();
  }

  void Write(std::span<const Column> columns, size_t rows, Buffer& out) override {
    parquet::RowGroupWriter& group = *writer_->AppendRowGroup();
    ++groups_;
    for (size_t i = 0; i < columns.size(); ++i) {
      Slots slots{.definitions = std::vector<int16_t>(rows), .rows = std::vector<uint32_t>(rows)};
      std::iota(slots.rows.begin(), slots.rows.end(), 0);
      const parquet::schema::Node& node = *writer_->schema()->group_node()->field(static_cast<int>(i));
      try {
        WriteColumn(columns[i], columns_[i].type, node, std::move(slots), 0, group);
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
  void WriteColumn(const Column& column, const Type& type, const parquet::schema::Node& node, Slots slots,
                   int16_t depth, parquet::RowGroupWriter& group) {
    if (node.is_optional()) {
      DefinePresent(column, slots);
    } else if (std::ranges::any_of(slots.rows, [&](uint32_t row) { return row != kNoRow && column.IsNull(row); })) {
      throw Error(Fault::kData, depth > 0 && node.name() == "key" ? "a map has a NULL key, which Parquet cannot hold"
                                                                  : "a value is NULL, and the table requires one");
    }
    if (!type.IsNested()) return WriteLeaf(column, type, slots, zone_, *group.NextColumn());
    const bool is_row = type.kind() == TypeKind::kRow;
    if (!is_row) ++depth;
    const auto* parts = static_cast<const parquet::schema::GroupNode*>(&node);
    if (!is_row) parts = static_cast<const parquet::schema::GroupNode*>(parts->field(0).get());
    for (size_t i = 0; i < column.child_count(); ++i) {
      WriteColumn(column.child(i), type.child(i), *parts->field(static_cast<int>(i)),
                  is_row ? slots : ElementsOf(column, slots, depth), depth, group);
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
