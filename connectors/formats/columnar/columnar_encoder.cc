#include "connectors/formats/columnar/columnar.h"
#include "connectors/formats/columnar/library.h"
#include "core/data/batch_size.h"

namespace millrace::connectors::columnar {
namespace {

// To write a row group takes some bytes for each of its rows, however narrow they are.
constexpr size_t kMostRowsOfGroup = 1 << 20;

// Gathers rows in plain columns. The library's writer, which is large, is made only once there is a row group for it,
// so a sink can have many files that get a few rows each.
class ColumnarEncoder final : public FileEncoder {
 public:
  ColumnarEncoder(const Format& format, size_t memory_bytes)
      : fields_(format.columns),
        options_(std::get<ColumnarOptions>(format.options)),
        gathered_(MakeColumns(TypesOf(fields_))) {
    options_.group_bytes = std::min(options_.group_bytes, memory_bytes / 4);
  }

  void Write(const ChangeBatch& batch, Buffer& out) override {
    const bool library_gathers = LibraryOf(options_.kind).GathersRows();
    const size_t enough = library_gathers ? std::min(kBatchBytes, options_.group_bytes) : options_.group_bytes;
    if (batch.rows > 1 && batch.ByteSize() > enough) {
      Write(batch.Slice(0, batch.rows / 2), out);
      return Write(batch.Slice(batch.rows / 2, batch.rows), out);
    }
    gathered_bytes_ = 0;
    for (size_t i = 0; i < gathered_.size(); ++i) {
      gathered_[i].AppendRange(*batch.columns[i], 0, batch.rows);
      gathered_bytes_ += gathered_[i].ByteSize();
    }
    rows_ += batch.rows;
    if (gathered_bytes_ >= enough || rows_ >= kMostRowsOfGroup) Flush(out);
  }

  void Flush(Buffer& out) override {
    if (rows_ == 0) return;
    writer().Write(gathered_, std::exchange(rows_, 0), out);
    gathered_ = MakeColumns(TypesOf(fields_));
    gathered_bytes_ = 0;
  }

  bool HasFooter() const override { return true; }
  void Finish(Buffer& out) override {
    Flush(out);
    writer().Finish(out);
  }

  // A column that grows has room for up to as much again.
  size_t HeldBytes() const override {
    return gathered_bytes_ * 3 / 2 + gathered_.size() * 2 * sizeof(Column) + (writer_ ? writer_->HeldBytes() : 0);
  }

 private:
  Writer& writer() {
    if (writer_ == nullptr) writer_ = LibraryOf(options_.kind).MakeWriter(fields_, options_);
    return *writer_;
  }

  const std::vector<Field> fields_;
  ColumnarOptions options_;
  std::vector<Column> gathered_;
  size_t gathered_bytes_ = 0;
  size_t rows_ = 0;
  std::unique_ptr<Writer> writer_;
};

}  // namespace

std::unique_ptr<FileEncoder> MakeColumnarEncoder(const Format& format, size_t memory_bytes) {
  return std::make_unique<ColumnarEncoder>(format, memory_bytes);
}

}  // namespace millrace::connectors::columnar
