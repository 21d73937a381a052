#include "connectors/formats/parquet/module/parquet.h"

namespace millrace::connectors::columnar {
namespace {

class ParquetLibrary final : public Library {
 public:
  std::unique_ptr<Reader> OpenReader(const FileToRead& file, const ColumnarOptions& options) const override {
    return OpenParquetReader(file, options);
  }
  std::unique_ptr<Writer> MakeWriter(std::vector<Field> columns, const ColumnarOptions& options) const override {
    return MakeParquetWriter(std::move(columns), options);
  }
};

}  // namespace
}  // namespace millrace::connectors::columnar

const millrace::connectors::columnar::Library* MillraceColumnarLibrary() {
  static const millrace::connectors::columnar::ParquetLibrary library;
  return &library;
}
