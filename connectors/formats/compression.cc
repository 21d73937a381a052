#include "connectors/formats/compression.h"

#include <fmt/format.h>
#include <lzma.h>

#include "connectors/formats/codec_library.h"
#include "core/error.h"
#include "core/process/installation.h"

namespace millrace::connectors {
namespace {

const ArrowCodecs& Arrow() {
  static const ArrowCodecs* const codecs =
      reinterpret_cast<decltype(&MillraceArrowCodecs)>(ModuleSymbol("arrow", "MillraceArrowCodecs"))();
  return *codecs;
}

const CodecLibrary& LibraryFor(Compression compression) {
  return compression == Compression::kXz ? XzCodec() : Arrow();
}

std::string_view NameOf(Compression compression) {
  switch (compression) {
    case Compression::kBzip2:
      return "bzip2";
    case Compression::kXz:
      return "xz";
    case Compression::kZstandard:
      return "zstandard";
    case Compression::kSnappy:
      return "snappy";
    default:
      return "gzip or deflate";
  }
}

void CheckSize(uint64_t bytes, size_t max_bytes) {
  if (bytes > max_bytes) {
    throw Error(Fault::kData, fmt::format("the compressed data holds more than {} MiB", max_bytes >> 20));
  }
}

// A snappy block begins with the size of what it holds.
uint64_t SizeInSnappyBlock(std::string_view block) try { return ByteReader(block).ReadVarint(); } catch (const Error&) {
  ThrowNotCompressedWith(Compression::kSnappy);
}

}  // namespace

void ThrowNotCompressedWith(Compression compression) {
  throw Error(Fault::kData, fmt::format("the data is damaged, or was not compressed with {}", NameOf(compression)));
}

std::unique_ptr<Decompressor> Decompressor::For(Compression compression) {
  return LibraryFor(compression).MakeDecompressor(compression);
}

void Decompress(Compression compression, std::string_view in, size_t max_bytes, Buffer& out) {
  if (compression == Compression::kSnappy) {
    const uint64_t size = SizeInSnappyBlock(in);
    CheckSize(size, max_bytes);
    Arrow().DecompressSnappy(in, size, out);
    return;
  }
  constexpr size_t kStep = 64 << 10;
  const std::unique_ptr<Decompressor> decompressor = Decompressor::For(compression);
  for (const size_t begin = out.size(); !decompressor->finished();) {
    const size_t written = decompressor->Run(in, out.Extend(kStep), kStep);
    out.Resize(out.size() - kStep + written);
    if (written == 0 && in.empty() && !decompressor->finished()) {
      throw Error(Fault::kData, "the compressed data ends too early");
    }
    CheckSize(out.size() - begin, max_bytes);
  }
}

void Compress(Compression compression, std::string_view in, Buffer& out) {
  LibraryFor(compression).Compress(compression, in, out);
}

uint32_t Crc32(std::string_view bytes) {
  return lzma_crc32(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size(), 0);
}

}  // namespace millrace::connectors
