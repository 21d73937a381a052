#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "core/data/buffer.h"

namespace millrace::connectors {

enum class Compression : uint8_t {
  kGzip,     // Or zlib: the header tells which.
  kDeflate,  // With no header.
  kBzip2,
  kXz,
  kZstandard,
  kSnappy,  // One block, with no framing. It has no Decompressor.
};

class Decompressor {
 public:
  static std::unique_ptr<Decompressor> For(Compression compression);
  virtual ~Decompressor() = default;

  // Takes what it can from the front of `in`, and returns how many bytes it wrote. Throws kData if they are damaged.
  virtual size_t Run(std::string_view& in, char* out, size_t room) = 0;
  // Whether it has seen the end of its stream. It must not be run after that.
  bool finished() const { return finished_; }

 protected:
  bool finished_ = false;
};

// Appends what one whole stream holds. Throws kData if it is damaged, or holds more than `max_bytes`.
void Decompress(Compression compression, std::string_view in, size_t max_bytes, Buffer& out);
// Appends one whole stream.
void Compress(Compression compression, std::string_view in, Buffer& out);

// The checksum of gzip and of Avro's snappy blocks.
uint32_t Crc32(std::string_view bytes);

}  // namespace millrace::connectors
