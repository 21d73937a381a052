#include "savepoints/edit/written_batches.h"

#include <fmt/format.h>

#include "core/data/buffer.h"

namespace millrace::savepoints {
namespace {

// A table's name may hold any character.
std::string FolderOfTable(const std::string& folder, const std::string& table) {
  return fmt::format("{}/{:016x}", LocalPath(folder), HashBytes(table));
}

// A file holds batches, each after its length.
class BatchWriter final : public SinkWriter {
 public:
  explicit BatchWriter(const std::string& folder)
      : file_(LocalFileSystem().Create(
            fmt::format("{}/{:06}-{}", folder, LocalFileSystem().List(folder).size(), RandomId()))) {}

  void Write(const ChangeBatch& batch) override {
    Buffer bytes;
    SerializeBatch(batch, bytes);
    Buffer length;
    length.AppendFixed<uint64_t>(bytes.size());
    file_->Write(length.view());
    file_->Write(bytes.view());
  }

  void EndOfInput() override { file_->Close(); }
  std::string Snapshot(CheckpointId) override { return {}; }

 private:
  const std::unique_ptr<FileWriter> file_;
};

}  // namespace

std::unique_ptr<SinkWriter> OpenBatchWriter(const std::string& folder, const std::string& table) {
  return std::make_unique<BatchWriter>(FolderOfTable(folder, table));
}

bool HasWrittenBatches(const std::string& folder, const std::string& table) {
  return !LocalFileSystem().List(FolderOfTable(folder, table)).empty();
}

void ReadWrittenBatches(const std::string& folder, const std::string& table, std::span<const Field> fields,
                        absl::FunctionRef<void(const ChangeBatch&)> visit) {
  FileSystem& files = LocalFileSystem();
  for (const FileInfo& file : files.List(FolderOfTable(folder, table))) {
    for (uint64_t offset = 0; offset < file.size;) {
      const auto length = ByteReader(files.ReadAt(file.path, offset, sizeof(uint64_t))).ReadFixed<uint64_t>();
      visit(DeserializeBatch(files.ReadAt(file.path, offset + sizeof(length), length), TypesOf(fields)));
      offset += sizeof(length) + length;
    }
  }
}

}  // namespace millrace::savepoints
