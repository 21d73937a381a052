#include "connectors/formats/orc/module/orc.h"

#include <malloc.h>

namespace millrace::connectors::columnar {
namespace {

class OrcLibrary final : public Library {
 public:
  std::unique_ptr<Reader> OpenReader(const FileToRead& file, const ColumnarOptions&) const override {
    return OpenOrcReader(file);
  }
  std::unique_ptr<Writer> MakeWriter(std::vector<Field> columns, const ColumnarOptions& options) const override {
    return MakeOrcWriter(std::move(columns), options);
  }
  bool GathersRows() const override { return true; }
};

}  // namespace

char* CountingPool::malloc(uint64_t size) {
  if (file_ != nullptr && UInt128{bytes_} + size > file_->MostBytesHeld()) throw PoolIsFull(*file_);
  void* const block = std::malloc(size);
  if (block == nullptr) throw std::bad_alloc();
  bytes_ += malloc_usable_size(block);
  return static_cast<char*>(block);
}

void CountingPool::free(char* block) {
  bytes_ -= malloc_usable_size(block);
  std::free(block);
}

}  // namespace millrace::connectors::columnar

const millrace::connectors::columnar::Library* MillraceColumnarLibrary() {
  static const millrace::connectors::columnar::OrcLibrary library;
  return &library;
}
