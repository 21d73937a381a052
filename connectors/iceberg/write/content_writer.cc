#include "connectors/iceberg/write/content_writer.h"

#include "connectors/iceberg/read/deletes.h"
#include "connectors/iceberg/spec/values.h"
#include "core/ids.h"
#include "core/text/utf8.h"

namespace millrace::connectors::iceberg {
namespace {

// As Iceberg's default mode of metrics.
constexpr size_t kLongestBound = 16;
constexpr size_t kMostMeasuredColumns = 100;
constexpr size_t kMemoryForDeletes = 32 << 20;

NumberedField Numbered(const SchemaField& field) {
  NumberedField numbered{field.id, field.is_required, field.type == "uuid"};
  for (const SchemaField& child : field.children) numbered.children.push_back(Numbered(child));
  return numbered;
}

std::string CompressionNamed(const std::string& name) {
  const std::map<std::string, std::string> known{
      {"zstd", "ZSTD"}, {"snappy", "SNAPPY"}, {"gzip", "GZIP"}, {"lz4", "LZ4_RAW"}, {"uncompressed", "UNCOMPRESSED"}};
  if (known.contains(Lowercase(name))) return known.at(Lowercase(name));
  RefuseValue("write.parquet.compression-codec", name, "use 'zstd', 'snappy', 'gzip', 'lz4' or 'uncompressed'");
}

// The rows of the least and the greatest value, unless all are NULL.
template <typename T>
std::optional<std::pair<size_t, size_t>> ExtremeRows(const Column& column) {
  std::optional<std::pair<size_t, size_t>> rows;
  T least{};
  T greatest{};
  for (size_t row = 0; row < column.size(); ++row) {
    if (column.IsNull(row)) continue;
    const T value = column.Get<T>(row);
    if (!rows) {
      rows = {row, row};
      least = greatest = value;
    } else if (value < least) {
      least = value;
      rows->first = row;
    } else if (greatest < value) {
      greatest = value;
      rows->second = row;
    }
  }
  return rows;
}

// A short value that is greater than any which begins as this one does, if there is a plain one.
std::optional<std::string> Above(std::string_view prefix) {
  while (!prefix.empty() && static_cast<uint8_t>(prefix.back()) >= 0x7F) prefix.remove_suffix(1);
  if (prefix.empty()) return std::nullopt;
  std::string above(prefix);
  ++above.back();
  return above;
}

}  // namespace

WriteOptions WriteOptions::Read(Options& options) {
  WriteOptions write{.file_bytes = options.Int("target-file-size-bytes", 1),
                     .compression = options.Text("compression-codec"),
                     .snapshot_properties = options.WithPrefix("snapshot-property.")};
  if (write.compression) CompressionNamed(*write.compression);
  const std::string mode =
      options.Text("distribution-mode").value_or(options.Text("write.distribution-mode").value_or("none"));
  write.shuffles_by_partition = Lowercase(mode) != "none";
  if (options.Text("auto-compaction")) write.compacts = options.Bool("auto-compaction");
  return write;
}

ContentWriter::Layout::Layout(const TableMetadata& table, const WriteOptions& options, std::vector<SchemaField> of_file,
                              size_t memory)
    : fields(std::move(of_file)),
      format(ParquetFormat(FieldSelection::Of(fields).columns)),
      memory_bytes(memory),
      file_bytes(options.file_bytes.value_or(table.NumberProperty("write.target-file-size-bytes", 512 << 20))) {
  auto& parquet = std::get<ColumnarOptions>(format.options);
  parquet.compression =
      CompressionNamed(options.compression.value_or(table.Property("write.parquet.compression-codec", "zstd")));
  parquet.group_bytes = std::min(table.NumberProperty("write.parquet.row-group-size-bytes", 128 << 20), file_bytes);
  parquet.page_bytes = std::max<int64_t>(table.NumberProperty("write.parquet.page-size-bytes", 1 << 20), 1);
  for (const SchemaField& field : fields) parquet.numbered_fields.push_back(Numbered(field));
}

ContentWriter::ContentWriter(Table& table, const Layout& layout, int32_t spec_id, const std::string& partition,
                             std::string_view label)
    : table_(table),
      layout_(layout),
      encoder_(MakeFileEncoder(layout.format, layout.memory_bytes)),
      bounds_(std::min(layout.fields.size(), kMostMeasuredColumns)) {
  const std::string folders = table.metadata().SpecOf(spec_id).FoldersOf(partition);
  file_.set_path(table.DataLocation(fmt::format("{}{}{}-{}.parquet", folders, kOwnPrefix, label, RandomId())));
  file_.set_format("PARQUET");
  file_.set_spec_id(spec_id);
  file_.set_partition(partition);
}

ContentWriter::~ContentWriter() {
  if (out_ == nullptr) return;
  out_.reset();
  if (!file_.path().starts_with("s3")) table_.files().Discard(file_.path());  // An upload leaves nothing.
}

size_t ContentWriter::HeldBytes() const {
  constexpr size_t kOwnBytes = 2 << 10;
  return kOwnBytes + bounds_.size() * sizeof(Bounds) + encoder_->HeldBytes() +
         (out_ != nullptr ? out_->HeldBytes() : 0);
}

void ContentWriter::Write(const ChangeBatch& batch) {
  for (size_t i = 0; i < bounds_.size(); ++i) Measure(*batch.columns[i], bounds_[i]);
  file_.set_rows(file_.rows() + static_cast<int64_t>(batch.rows));
  encoder_->Write(batch, pending_);
  if (pending_.size() > 0) Flush();
}

// Writers and readers disagree on how NaN and -0.0 enter the bounds, so a float has none.
void ContentWriter::Measure(const Column& column, Bounds& bounds) {
  for (size_t row = 0; column.MayHaveNulls() && row < column.size(); ++row) bounds.nulls += column.IsNull(row);
  if (column.type().IsNested() || column.type().IsFloating()) return;
  const auto rows = column.layout() == millrace::Layout::kBytes
                        ? ExtremeRows<std::string_view>(column)
                        : VisitFixedWidth(column.layout(), [&]<typename T>(T) { return ExtremeRows<T>(column); });
  if (!rows) return;
  // A long value is known by its start, which is longer than a bound.
  constexpr size_t kKeptBytes = 2048;
  Buffer bytes;
  AppendValueBytes(column, rows->first, bytes);
  if (!bounds.least || IsLess(bytes.view(), *bounds.least, column.type()))
    bounds.least = bytes.view().substr(0, kKeptBytes);
  bytes.Clear();
  AppendValueBytes(column, rows->second, bytes);
  if (!bounds.greatest || IsLess(*bounds.greatest, bytes.view(), column.type()))
    bounds.greatest = bytes.view().substr(0, kKeptBytes);
}

void ContentWriter::Flush() {
  if (out_ == nullptr) out_ = table_.files().Create(file_.path());
  out_->Write(pending_.view());
  file_.set_bytes(file_.bytes() + static_cast<int64_t>(pending_.size()));
  pending_ = {};
}

ContentFile ContentWriter::Close() {
  encoder_->Finish(pending_);
  Flush();
  out_->Close();
  out_.reset();
  const TableMetadata& table = table_.metadata();
  for (size_t i = 0; i < bounds_.size(); ++i) {
    const SchemaField& field = layout_.fields[i];
    const Type& type = layout_.format.columns[i].type;
    const bool is_of_deletes = field.id >= kPositionId;
    const std::string mode =
        table.Property("write.metadata.metrics.column." + field.name, table.Property("write.metadata.metrics.default"));
    if (type.IsNested() || (mode == "none" && !is_of_deletes)) continue;
    auto& [least, greatest, nulls] = bounds_[i];
    (*file_.mutable_value_counts())[field.id] = file_.rows();
    (*file_.mutable_null_counts())[field.id] = nulls;
    // Readers disagree on the order of UUIDs.
    if (!least || (mode == "counts" && !is_of_deletes) || type.kind() == TypeKind::kBinary) continue;
    if (type.HasLength() && !is_of_deletes) {
      const auto cut = [&](std::string_view value) {
        return type.IsString() ? utf8::Prefix(value, kLongestBound) : value.substr(0, kLongestBound);
      };
      least->resize(cut(*least).size());
      if (cut(*greatest).size() < greatest->size()) greatest = Above(cut(*greatest));
    }
    (*file_.mutable_lower_bounds())[field.id] = *least;
    if (greatest) (*file_.mutable_upper_bounds())[field.id] = *greatest;
  }
  return file_;
}

// The specification wants them sorted.
void WritePositionDeletes(Table& table, const WriteOptions& options, int32_t spec_id, const std::string& partition,
                          std::map<std::string, std::vector<int64_t>> positions, std::vector<ContentFile>& written) {
  if (positions.empty()) return;
  const ContentWriter::Layout layout(table.metadata(), options, PositionDeleteFields(), kMemoryForDeletes);
  ContentWriter writer(table, layout, spec_id, partition, "deletes");
  std::vector<Column> columns = MakeColumns(TypesOf(layout.format.columns));
  for (auto& [path, rows] : positions) {
    std::ranges::sort(rows);
    rows.erase(std::ranges::unique(rows).begin(), rows.end());
    for (const int64_t row : rows) {
      columns[0].AppendBytes(path);
      columns[1].Append<int64_t>(row);
      if (columns[0].size() == kBatchRows) writer.Write(TakeBatch(columns, kBatchRows));
    }
  }
  writer.Write(TakeBatch(columns, columns[0].size()));
  written.push_back(writer.Close());
  written.back().set_content(ContentFile::POSITION_DELETES);
}

}  // namespace millrace::connectors::iceberg
