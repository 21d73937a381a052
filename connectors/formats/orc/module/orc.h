#pragma once

#include <orc/MemoryPool.hh>

#include "connectors/formats/columnar/library.h"

// ORC, on the library that Arrow's own adapter uses.
namespace millrace::connectors::columnar {

// The library holds a decimal of up to so many digits in 64 bits.
inline constexpr int kLongestSmallDecimal = 18;

struct PoolIsFull : Error {
  explicit PoolIsFull(const FileToRead& file) : Error(file.TooLarge()) {}
};

// Counts what the library holds.
class CountingPool final : public orc::MemoryPool {
 public:
  // With a file, it throws PoolIsFull rather than pass that file's limit.
  explicit CountingPool(const FileToRead* file = nullptr) : file_(file) {}

  char* malloc(uint64_t size) override;
  void free(char* block) override;
  size_t bytes() const { return bytes_; }

 private:
  const FileToRead* const file_;
  size_t bytes_ = 0;
};

std::unique_ptr<Reader> OpenOrcReader(const FileToRead& file);
std::unique_ptr<Writer> MakeOrcWriter(std::vector<Field> columns, const ColumnarOptions& options);

}  // namespace millrace::connectors::columnar
