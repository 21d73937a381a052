#include <fmt/format.h>

#include "connectors/formats/columnar/columnar.h"

namespace millrace::connectors::columnar {
namespace {

bool HasFormInFile(const Type& type) {
  if (type.IsInterval() || type.kind() == TypeKind::kNull || (type.IsNested() && type.children().empty())) return false;
  return std::ranges::all_of(type.children(), HasFormInFile, &Field::type);
}

void CheckColumns(const Format& format) {
  if (format.columns.empty()) {
    throw Error(Fault::kQuery, fmt::format("the {} format needs a column that is not a partition's", format.name));
  }
  for (const Field& column : format.columns) {
    if (!HasFormInFile(column.type)) RejectColumn(format, column, "it has no such type");
  }
}

// Flink hands every option to the format's Java library, which knows hundreds and passes over any other.
void PassOverOtherOptions(Options& options, const Format& format, std::initializer_list<std::string_view> known) {
  for (const auto& [name, value] : options.WithPrefix(format.prefix)) {
    if (std::ranges::count(known, name) > 0) continue;
    const std::string key = format.prefix + name;
    if (name.starts_with("encrypt") || name.starts_with("crypto")) {
      options.Refuse(options.role(), key, "encrypt the disk or the bucket");
    }
    options.Ignore(options.role(), key, "it is for the format's Java library");
  }
}

}  // namespace

void ReadParquetOptions(Options& options, Format& format) {
  CheckColumns(format);
  const std::string& prefix = format.prefix;
  ColumnarOptions parquet{.kind = ColumnarOptions::Kind::kParquet};
  if (options.role() == Role::kSink) {
    parquet.compression = options.Choice(prefix + "compression", {"SNAPPY", "UNCOMPRESSED", "GZIP", "ZSTD", "LZ4_RAW"});
  }
  parquet.group_bytes = options.Bytes(prefix + "block.size").value_or(128 << 20);
  parquet.page_bytes = options.Int(prefix + "page.size", 1, INT32_MAX).value_or(1 << 20);
  parquet.uses_dictionaries = options.Bool(prefix + "enable.dictionary", true);
  parquet.timestamps_are_utc = options.Bool(prefix + "utc-timezone");
  parquet.writes_int64_timestamps = options.Bool(prefix + "write.int64.timestamp");
  if (const std::string key = prefix + "timestamp.time.unit"; options.Text(key)) {
    const std::string_view unit = options.Choice(key, {"micros", "millis", "nanos"});
    parquet.timestamp_digits = unit == "millis" ? 3 : unit == "micros" ? 6 : 9;
  }
  PassOverOtherOptions(options, format,
                       {"compression", "block.size", "page.size", "enable.dictionary", "utc-timezone",
                        "timestamp.time.unit", "write.int64.timestamp"});
  format.options = std::move(parquet);
}

void ReadOrcOptions(Options& options, Format& format) {
  CheckColumns(format);
  ColumnarOptions orc{.kind = ColumnarOptions::Kind::kOrc};
  if (options.role() == Role::kSink) {
    orc.compression = options.Choice(format.prefix + "compress", {"ZLIB", "NONE", "SNAPPY", "LZ4", "ZSTD"});
  }
  orc.group_bytes = options.Bytes(format.prefix + "stripe.size").value_or(64 << 20);
  PassOverOtherOptions(options, format, {"compress", "stripe.size"});
  format.options = std::move(orc);
}

}  // namespace millrace::connectors::columnar
