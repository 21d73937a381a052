#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "connectors/formats/columnar/stored_column.h"
#include "connectors/formats/file_codec.h"
#include "core/time/time_zone.h"

// Parquet and ORC: files of row groups, which are read and written a column at a time.
namespace millrace::connectors::columnar {

void ReadParquetOptions(Options& options, Format& format);
void ReadOrcOptions(Options& options, Format& format);

// The row groups that start in a range of a file's bytes.
struct FilePart {
  std::string path;
  uint64_t begin = 0;
  uint64_t end = UINT64_MAX;
  std::optional<uint64_t> size;  // Of the whole file, if it is known.
  // Gives the file's columns the names that they have in the table. Without it, they are matched by their own.
  std::function<void(StoredColumn& root)> rename;
};

// It skips the row groups whose statistics fail the scan's filters. A position's offset is that of a row group.
std::unique_ptr<FileDecoder> MakeColumnarDecoder(const Format& format, const Projection& projection,
                                                 const TableScan& scan, const TimeZone& zone, FileSystem& files,
                                                 const FilePart& part, FilePosition from);
// Its row groups are small enough for one file to stay within `memory_bytes`.
std::unique_ptr<FileEncoder> MakeColumnarEncoder(const Format& format, size_t memory_bytes);

// The name of the format whose files begin so, if it is one of the two.
std::optional<std::string_view> FormatStartingWith(std::string_view bytes);
// The columns of a file that have a SQL type.
std::vector<Field> ReadColumns(std::string_view format, FileSystem& files, const std::string& path);

}  // namespace millrace::connectors::columnar
