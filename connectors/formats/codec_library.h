#pragma once

#include <memory>
#include <string_view>

#include "connectors/formats/compression.h"

// What compression.cc asks of a library. Arrow has every codec but xz.
namespace millrace::connectors {

// Safe from any thread.
class CodecLibrary {
 public:
  virtual std::unique_ptr<Decompressor> MakeDecompressor(Compression compression) const = 0;
  // Appends one whole stream.
  virtual void Compress(Compression compression, std::string_view in, Buffer& out) const = 0;

 protected:
  ~CodecLibrary() = default;
};

class ArrowCodecs : public CodecLibrary {
 public:
  // Appends a block that holds exactly `size` bytes. Throws kData if it is damaged.
  virtual void DecompressSnappy(std::string_view in, size_t size, Buffer& out) const = 0;
};

const CodecLibrary& XzCodec();

[[noreturn]] void ThrowNotCompressedWith(Compression compression);

}  // namespace millrace::connectors

// In the module `arrow`.
extern "C" const millrace::connectors::ArrowCodecs* MillraceArrowCodecs();
