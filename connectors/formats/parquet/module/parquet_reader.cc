#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <arrow/memory_pool.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/exception.h>
#include <parquet/file_reader.h>
#include <parquet/metadata.h>
#include <parquet/statistics.h>

#include "connectors/formats/parquet/module/file_schema.h"
#include "connectors/formats/parquet/module/leaf_reader.h"
#include "connectors/formats/parquet/module/parquet.h"
#include "core/data/batch_size.h"

namespace millrace::connectors::columnar {
namespace {

// libparquet reads only ranges. An Error of the file system passes through it, and keeps its fault.
class RangeFile final : public arrow::io::RandomAccessFile {
 public:
  explicit RangeFile(const FileToRead& file) : file_(file) {}

  arrow::Result<int64_t> GetSize() override { return static_cast<int64_t>(file_.size); }
  arrow::Result<int64_t> Tell() const override { return position_; }
  arrow::Status Seek(int64_t position) override {
    position_ = position;
    return {};
  }
  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(int64_t bytes) override {
    return arrow::Buffer::FromString(Take(bytes));
  }
  arrow::Result<int64_t> Read(int64_t bytes, void* out) override {
    return static_cast<int64_t>(Take(bytes).copy(static_cast<char*>(out), bytes));
  }
  arrow::Status Close() override { return {}; }
  bool closed() const override { return false; }

 private:
  std::string Take(int64_t bytes) {
    std::string content = file_.Read(position_, bytes);
    position_ += bytes;
    return content;
  }

  const FileToRead& file_;
  int64_t position_ = 0;
};

template <typename Call>
decltype(auto) Reading(const FileToRead& file, Call call) {
  return Blaming(Fault::kData, "the file is damaged, or is not Parquet", [&]() -> decltype(auto) {
    try {
      return call();
    } catch (const parquet::ParquetStatusException& error) {
      if (error.status().IsOutOfMemory()) throw file.TooLarge();
      throw;
    }
  });
}

// Puts the values of a column together from its leaves. See Levels.
struct Assembler {
  // Returns about how many bytes it has appended.
  size_t AppendOne(const FileToRead& file, Column& out) const {
    if (leaves.empty()) {
      out.AppendNull();
      return 1;
    }
    if (is_leaf) return leaves[0]->Append(1, out);
    const int16_t definition = leaves[0]->definition();
    const bool is_row = out.layout() == Layout::kStruct;
    if (definition < levels.present || (!is_row && definition == levels.present)) {
      for (LeafReader* leaf : leaves) leaf->Skip();
      if (definition < levels.present) {
        out.AppendNull();
      } else {
        out.FinishList();
      }
      return sizeof(uint32_t);
    }
    size_t bytes = sizeof(uint32_t);
    do {
      for (size_t i = 0; i < children.size(); ++i) bytes += children[i].AppendOne(file, out.mutable_child(i));
      file.CheckRowBytes(bytes);
    } while (!is_row && leaves[0]->Repeats(levels.repetition));
    if (!is_row) {
      out.FinishList();
      return bytes;
    }
    out.FinishRow();
    if (has_witness) SkipWitness();
    return bytes;
  }

  void SkipWitness() const {
    do {
      leaves[0]->Skip();
    } while (leaves[0]->Repeats(levels.repetition));
  }

  Levels levels;
  std::vector<Assembler> children;
  std::vector<LeafReader*> leaves;  // All that are read below it. None for a field that the file lacks.
  bool is_leaf = false;
  // A ROW none of whose fields are read has one leaf all the same, which tells whether the ROW is NULL.
  bool has_witness = false;
};

class ParquetGroupReader final : public GroupReader {
 public:
  ParquetGroupReader(const FileToRead& file, const FileSchema& schema, const TimestampRules& rules,
                     std::shared_ptr<parquet::RowGroupReader> group, std::span<const ColumnMatch> columns)
      : file_(file),
        schema_(schema),
        rules_(rules),
        group_(std::move(group)),
        rows_left_(group_->metadata()->num_rows()) {
    for (const ColumnMatch& column : columns) columns_.push_back(MakeAssembler(column));
  }

  size_t Read(size_t max_rows, std::span<Column> out) override {
    return Reading(file_, [&] {
      size_t rows = 0;
      for (size_t bytes = 0; rows < max_rows && bytes < kBatchBytes;) rows += ReadStep(max_rows - rows, out, bytes);
      rows_left_ -= rows;
      if (rows_left_ == 0 && std::ranges::any_of(leaves_, &LeafReader::HasMore)) {
        throw Error(Fault::kData, "the file is damaged: a column has more rows than its row group");
      }
      return rows;
    });
  }

 private:
  Assembler MakeAssembler(const ColumnMatch& column) {
    if (column.stored == nullptr) return {};
    Assembler assembler{.levels = schema_.LevelsOf(*column.stored), .is_leaf = column.stored->children.empty()};
    for (const ColumnMatch& child : column.children) {
      const Assembler& added = assembler.children.emplace_back(MakeAssembler(child));
      assembler.leaves.insert(assembler.leaves.end(), added.leaves.begin(), added.leaves.end());
    }
    if (!assembler.leaves.empty()) return assembler;
    assembler.has_witness = !assembler.is_leaf;
    std::shared_ptr<parquet::ColumnReader> reader = group_->Column(assembler.levels.first_leaf);
    std::optional<LeafValues> values;
    if (assembler.is_leaf && column.stored->type->kind() != TypeKind::kNull) {
      values.emplace(column, *reader->descr(), rules_);
    }
    assembler.leaves.push_back(leaves_.emplace_back(LeafReader::Make(std::move(reader), std::move(values))).get());
    return assembler;
  }

  // The size of a nested value is known only once it has been read, so those columns go first, a row at a time.
  size_t ReadStep(size_t max_rows, std::span<Column> out, size_t& bytes) {
    for (const Assembler& column : columns_) {
      if (column.is_leaf) max_rows = std::min(max_rows, column.leaves[0]->CountAtHand(kBatchBytes / columns_.size()));
    }
    size_t rows = std::ranges::all_of(columns_, &Assembler::is_leaf) ? max_rows : 0;
    const size_t bytes_before = bytes;
    for (; rows < max_rows && bytes < kBatchBytes; ++rows) {
      const size_t before_row = bytes;
      for (size_t i = 0; i < columns_.size(); ++i) {
        if (!columns_[i].is_leaf) bytes += columns_[i].AppendOne(file_, out[i]);
        file_.CheckRowBytes(bytes - before_row);
      }
    }
    for (size_t i = 0; i < columns_.size(); ++i) {
      if (columns_[i].is_leaf) bytes += columns_[i].leaves[0]->Append(rows, out[i]);
    }
    if (rows == 1) file_.CheckRowBytes(bytes - bytes_before);
    return rows;
  }

  const FileToRead& file_;
  const FileSchema& schema_;
  const TimestampRules& rules_;
  const std::shared_ptr<parquet::RowGroupReader> group_;
  uint64_t rows_left_;
  std::vector<std::unique_ptr<LeafReader>> leaves_;
  std::vector<Assembler> columns_;
};

TimestampRules RulesOf(const parquet::FileMetaData& metadata, const ColumnarOptions& options) {
  TimestampRules rules{.zone = ZoneOfTimestamps(options), .is_from_flink = metadata.schema()->name() == "flink_schema"};
  rules.is_from_java_sql = rules.is_from_flink && !options.timestamps_are_utc;
  if (const auto& keys = metadata.key_value_metadata(); keys != nullptr && keys->Contains(kWriterZoneKey)) {
    rules.zone = TimeZone::Named(*keys->Get(kWriterZoneKey));
  }
  return rules;
}

class ParquetReader final : public Reader {
 public:
  ParquetReader(const FileToRead& file, const ColumnarOptions& options)
      : file_(file),
        pool_(own_pool_.get(), static_cast<int64_t>(file.MostBytesHeld())),
        source_(std::make_shared<RangeFile>(file_)),
        metadata_(parquet::ParquetFileReader::Open(source_, Properties(1))->metadata()),
        schema_(*metadata_->schema()),
        rules_(RulesOf(*metadata_, options)) {}

  const StoredColumn& root() const override { return schema_.root(); }

  std::vector<RowGroup> Groups() const override {
    return Reading(file_, [&] {
      std::vector<RowGroup> groups;
      Int128 rows = 0;
      for (int i = 0; i < metadata_->num_row_groups(); ++i) {
        const auto group = metadata_->RowGroup(i);
        if (group->num_rows() == 0) continue;
        const auto first = group->ColumnChunk(0);
        const bool starts_with_dictionary = first->has_dictionary_page() && first->dictionary_page_offset() > 0;
        const int64_t offset = starts_with_dictionary ? first->dictionary_page_offset() : first->data_page_offset();
        groups.push_back(
            {static_cast<size_t>(i), static_cast<uint64_t>(offset), static_cast<uint64_t>(group->num_rows())});
        rows += groups.back().rows;
        if (groups.back().offset >= file_.size) throw parquet::ParquetException("a row group lies past its end");
      }
      if (rows != metadata_->num_rows()) throw parquet::ParquetException("its counts of rows disagree");
      return groups;
    });
  }

  ColumnRange RangeOf(const RowGroup& group, const ColumnMatch& column) const override {
    return Reading(file_, [&] {
      const int leaf = schema_.LevelsOf(*column.stored).first_leaf;
      const auto group_metadata = metadata_->RowGroup(static_cast<int>(group.index));
      const auto statistics = group_metadata->ColumnChunk(leaf)->statistics();
      ColumnRange range;
      if (statistics == nullptr || column.stored->type->kind() == TypeKind::kNull) return range;
      if (statistics->HasNullCount()) {
        range.may_have_nulls = statistics->null_count() != 0;
        range.may_have_values = static_cast<uint64_t>(statistics->null_count()) != group.rows;
      }
      if (statistics->HasMinMax()) {
        const LeafValues values(column, *metadata_->schema()->Column(leaf), rules_);
        range.bounds = values.Bounds(statistics->EncodeMin(), statistics->EncodeMax());
      }
      return range;
    });
  }

  std::unique_ptr<GroupReader> Open(const RowGroup& group, std::span<const ColumnMatch> columns) override {
    return Reading(file_, [&] {
      // The size of the buffers depends on the columns, which are the same for every row group.
      if (reader_ == nullptr)
        reader_ = parquet::ParquetFileReader::Open(source_, Properties(CountLeaves(columns)), metadata_);
      return std::make_unique<ParquetGroupReader>(file_, schema_, rules_,
                                                  reader_->RowGroup(static_cast<int>(group.index)), columns);
    });
  }

 private:
  static size_t CountLeaves(std::span<const ColumnMatch> columns) {
    size_t leaves = 0;
    for (const ColumnMatch& column : columns) leaves += std::max<size_t>(CountLeaves(column.children), 1);
    return leaves;
  }

  parquet::ReaderProperties Properties(size_t leaves) {
    // Thrift makes room for a whole list before it reads it, and an element may take this much.
    constexpr size_t kBytesPerElement = 1024;
    parquet::ReaderProperties properties(&pool_);
    properties.enable_buffered_stream();
    properties.set_buffer_size(static_cast<int64_t>(file_.BytesPerRead(leaves)));
    properties.set_page_checksum_verification(true);
    properties.set_thrift_string_size_limit(static_cast<int32_t>(file_.max_record_bytes));
    properties.set_thrift_container_size_limit(static_cast<int32_t>(file_.MostBytesHeld() / kBytesPerElement));
    return properties;
  }

  const FileToRead file_;
  // The cap applies to what the pool below it has handed out, so that pool must be this file's alone.
  const std::unique_ptr<arrow::MemoryPool> own_pool_ = arrow::MemoryPool::CreateDefault();
  arrow::CappedMemoryPool pool_;
  const std::shared_ptr<RangeFile> source_;
  const std::shared_ptr<parquet::FileMetaData> metadata_;
  const FileSchema schema_;
  const TimestampRules rules_;
  std::unique_ptr<parquet::ParquetFileReader> reader_;
};

}  // namespace

std::unique_ptr<Reader> OpenParquetReader(const FileToRead& file, const ColumnarOptions& options) {
  return Reading(file, [&] { return std::make_unique<ParquetReader>(file, options); });
}

}  // namespace millrace::connectors::columnar
