#include <fmt/format.h>

#include <deque>

#include "connectors/formats/columnar/columnar.h"
#include "connectors/formats/columnar/range_filter.h"
#include "core/log.h"

namespace millrace::connectors::columnar {
namespace {

std::unique_ptr<Reader> OpenFile(const ColumnarOptions& options, FileSystem& files, const FilePart& part,
                                 size_t max_record_bytes) {
  const std::optional<FileInfo> found = part.size ? FileInfo{.size = *part.size} : files.Stat(part.path);
  if (!found) throw Error(Fault::kEnvironment, "the file is gone");
  const FileToRead file{.files = files, .path = part.path, .size = found->size, .max_record_bytes = max_record_bytes};
  return LibraryOf(options.kind).OpenReader(file, options);
}

// Hive before version 2 named the columns of its ORC files _col0, _col1 and so on, and reads them by position.
StoredColumn WithTablesNames(StoredColumn root, const FilePart& part, std::span<const Field> columns) {
  if (part.rename) {
    part.rename(root);
    return root;
  }
  for (size_t i = 0; i < root.children.size(); ++i) {
    const std::string& name = root.children[i].name;
    if (name != fmt::format("_col{}", i) || std::ranges::count(columns, name, &Field::name) > 0) return root;
  }
  for (size_t i = 0; i < std::min(root.children.size(), columns.size()); ++i) root.children[i].name = columns[i].name;
  return root;
}

class ColumnarDecoder final : public FileDecoder {
 public:
  ColumnarDecoder(const Format& format, const Projection& projection, const TableScan& scan, const TimeZone& zone,
                  FileSystem& files, const FilePart& part, FilePosition from)
      : reader_(OpenFile(std::get<ColumnarOptions>(format.options), files, part, projection.max_record_bytes)),
        root_(WithTablesNames(reader_->root(), part, format.columns)),
        columns_(projection.columns),
        position_(from) {
    std::vector<RowGroup> groups = reader_->Groups();
    std::erase_if(groups, [](const RowGroup& group) { return group.rows == 0; });
    for (size_t i = 1; i < groups.size(); ++i) groups[i].first_row = groups[i - 1].first_row + groups[i - 1].rows;
    if (groups.empty()) return;  // Writers guess the types of columns that have no values.
    for (ColumnMatch& match : MatchFields(root_, columns_)) {
      if (match.stored != nullptr) stored_.push_back(std::move(match));
    }
    if (stored_.empty() && !columns_.empty() && part.begin == 0 && !part.rename) {
      log::Warning("{} has none of the columns that the query reads, which are all NULL", part.path);
    }
    RangeFilter filter(scan.filters, scan.columns, zone);
    for (const RowGroup& group : groups) {
      if (group.offset < std::max(part.begin, from.offset) || group.offset >= part.end) continue;
      if (filter.MayHoldRows([&](const Field& column) { return RangeOf(group, column); })) groups_.push_back(group);
    }
    std::ranges::sort(groups_, {}, &RowGroup::offset);
    if (std::ranges::adjacent_find(groups_, {}, &RowGroup::offset) != groups_.end()) {
      throw Error(Fault::kData, "the file is damaged: two of its row groups start at one offset");
    }
  }

  FileRows Read(size_t max_rows) override {
    if (groups_.empty()) {
      std::vector<Column> none = MakeColumns(TypesOf(columns_));
      return {.changes = TakeBatch(none, 0), .finished = true};
    }
    if (group_reader_ == nullptr) OpenFirstGroup();
    FileRows rows{.changes = ReadRows(std::min<uint64_t>(max_rows, groups_.front().rows - position_.within_block))};
    rows.first_row = groups_.front().first_row + position_.within_block;
    position_.within_block += rows.changes.rows;
    if (position_.within_block == groups_.front().rows) {
      position_ = {.offset = position_.offset + 1};
      group_reader_.reset();
      groups_.pop_front();
    }
    rows.finished = groups_.empty();
    return rows;
  }

  FilePosition position() const override { return position_; }

 private:
  ColumnRange RangeOf(const RowGroup& group, const Field& column) const {
    const auto match = std::ranges::find(stored_, column.name, &ColumnMatch::name);
    if (match == stored_.end() || column.type.IsNested()) return {};
    ColumnRange range = reader_->RangeOf(group, *match);
    // Bytes that are not text are read with replacement characters, which sort elsewhere.
    if (column.type.IsString() && !match->stored->type->IsString()) range.bounds.reset();
    return range;
  }

  void OpenFirstGroup() {
    const RowGroup& group = groups_.front();
    if (position_.offset != group.offset) position_ = {.offset = group.offset};
    if (position_.within_block >= group.rows) throw Error(Fault::kData, "the file has changed since the checkpoint");
    group_reader_ = reader_->Open(group, stored_);
    for (uint64_t to_pass = position_.within_block; to_pass > 0;) {
      to_pass -= ReadRows(std::min<uint64_t>(to_pass, kBatchRows)).rows;
    }
  }

  ChangeBatch ReadRows(size_t max_rows) {
    std::vector<Column> read;
    read.reserve(stored_.size());
    for (const ColumnMatch& match : stored_) read.emplace_back(match.type);
    ChangeBatch batch{.rows = stored_.empty() ? max_rows : group_reader_->Read(max_rows, read)};
    size_t next = 0;
    for (const Field& column : columns_) {
      if (next < stored_.size() && stored_[next].name == column.name) {
        batch.columns.push_back(Share(std::move(read[next++])));
        continue;
      }
      Column nulls(column.type);
      nulls.AppendNulls(batch.rows);
      batch.columns.push_back(Share(std::move(nulls)));
    }
    return batch;
  }

  const std::unique_ptr<Reader> reader_;
  const StoredColumn root_;
  const std::vector<Field> columns_;
  std::vector<ColumnMatch> stored_;  // Those of the columns that the file has.
  std::deque<RowGroup> groups_;      // Those that are still to be read.
  std::unique_ptr<GroupReader> group_reader_;
  FilePosition position_;
};

}  // namespace

std::unique_ptr<FileDecoder> MakeColumnarDecoder(const Format& format, const Projection& projection,
                                                 const TableScan& scan, const TimeZone& zone, FileSystem& files,
                                                 const FilePart& part, FilePosition from) {
  return std::make_unique<ColumnarDecoder>(format, projection, scan, zone, files, part, from);
}

std::optional<std::string_view> FormatStartingWith(std::string_view bytes) {
  // A text may begin with the same letters, but has no zero bytes.
  const bool is_binary = bytes.substr(0, 256).find('\0') != std::string_view::npos;
  if (is_binary && bytes.starts_with("PAR1")) return "parquet";
  if (is_binary && bytes.starts_with("ORC")) return "orc";
  return std::nullopt;
}

std::vector<Field> ReadColumns(std::string_view format, FileSystem& files, const std::string& path) {
  using enum ColumnarOptions::Kind;
  const auto reader = OpenFile({.kind = format == "orc" ? kOrc : kParquet}, files, {.path = path}, kMaxRecordBytes);
  const std::optional<Type>& row = reader->root().type;
  if (!row) throw Error(Fault::kData, "none of the file's columns has a SQL type");
  return {row->children().begin(), row->children().end()};
}

}  // namespace millrace::connectors::columnar
