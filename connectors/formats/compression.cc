#include "connectors/formats/compression.h"

#define ZLIB_CONST
#include <bzlib.h>
#include <fmt/format.h>
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

#include <new>

#include "core/error.h"

namespace millrace::connectors {
namespace {

[[noreturn]] void ThrowDamaged(std::string_view kind) {
  throw Error(Fault::kData, fmt::format("the data is damaged, or was not compressed with {}", kind));
}

// The libraries fail to start, or to compress, only for want of memory.
void Require(bool succeeded) {
  if (!succeeded) throw std::bad_alloc();
}

// zlib, bzip2 and xz share the names of their streams' members.
template <typename Stream, typename Step>
size_t RunStream(Stream& stream, std::string_view& in, char* out, size_t room, Step step) {
  stream.next_in = reinterpret_cast<decltype(stream.next_in)>(const_cast<char*>(in.data()));
  stream.avail_in = static_cast<unsigned>(in.size());
  stream.next_out = reinterpret_cast<decltype(stream.next_out)>(out);
  stream.avail_out = static_cast<unsigned>(room);
  step();
  in.remove_prefix(in.size() - stream.avail_in);
  return room - stream.avail_out;
}

class Inflater final : public Decompressor {
 public:
  explicit Inflater(bool headers) { Require(inflateInit2(&stream_, headers ? 32 + MAX_WBITS : -MAX_WBITS) == Z_OK); }
  ~Inflater() override { inflateEnd(&stream_); }

  size_t Run(std::string_view& in, char* out, size_t room) override {
    return RunStream(stream_, in, out, room, [this] {
      const int status = inflate(&stream_, Z_NO_FLUSH);
      finished_ = status == Z_STREAM_END;
      if (!finished_ && status != Z_OK && status != Z_BUF_ERROR) ThrowDamaged("gzip or deflate");
    });
  }

 private:
  z_stream stream_{};
};

class Bzip2Decompressor final : public Decompressor {
 public:
  Bzip2Decompressor() { Require(BZ2_bzDecompressInit(&stream_, 0, 0) == BZ_OK); }
  ~Bzip2Decompressor() override { BZ2_bzDecompressEnd(&stream_); }

  size_t Run(std::string_view& in, char* out, size_t room) override {
    return RunStream(stream_, in, out, room, [this] {
      const int status = BZ2_bzDecompress(&stream_);
      finished_ = status == BZ_STREAM_END;
      if (!finished_ && status != BZ_OK) ThrowDamaged("bzip2");
    });
  }

 private:
  bz_stream stream_{};
};

class XzDecompressor final : public Decompressor {
 public:
  XzDecompressor() { Require(lzma_stream_decoder(&stream_, kMostMemory, 0) == LZMA_OK); }
  ~XzDecompressor() override { lzma_end(&stream_); }

  size_t Run(std::string_view& in, char* out, size_t room) override {
    return RunStream(stream_, in, out, room, [this] {
      const lzma_ret status = lzma_code(&stream_, LZMA_RUN);
      finished_ = status == LZMA_STREAM_END;
      if (!finished_ && status != LZMA_OK && status != LZMA_BUF_ERROR) ThrowDamaged("xz");
    });
  }

 private:
  static constexpr uint64_t kMostMemory = 128 << 20;  // Twice what the highest preset needs.

  lzma_stream stream_{};
};

class ZstandardDecompressor final : public Decompressor {
 public:
  ZstandardDecompressor() { Require(stream_ != nullptr); }
  ~ZstandardDecompressor() override { ZSTD_freeDStream(stream_); }

  size_t Run(std::string_view& in, char* out, size_t room) override {
    ZSTD_inBuffer from{in.data(), in.size(), 0};
    ZSTD_outBuffer to{out, room, 0};
    const size_t status = ZSTD_decompressStream(stream_, &to, &from);
    if (ZSTD_isError(status) != 0) ThrowDamaged("zstandard");
    finished_ = status == 0;
    in.remove_prefix(from.pos);
    return to.pos;
  }

 private:
  ZSTD_DStream* stream_ = ZSTD_createDStream();
};

size_t CompressInto(Compression compression, std::string_view in, char* out, size_t room) {
  if (compression == Compression::kZstandard) {
    const size_t size = ZSTD_compress(out, room, in.data(), in.size(), ZSTD_CLEVEL_DEFAULT);
    Require(ZSTD_isError(size) == 0);
    return size;
  }
  if (compression == Compression::kXz) {
    size_t size = 0;
    Require(lzma_easy_buffer_encode(1, LZMA_CHECK_CRC64, nullptr, reinterpret_cast<const uint8_t*>(in.data()),
                                    in.size(), reinterpret_cast<uint8_t*>(out), &size, room) == LZMA_OK);
    return size;
  }
  if (compression == Compression::kBzip2) {
    auto size = static_cast<unsigned>(room);
    char* from = const_cast<char*>(in.empty() ? "" : in.data());
    Require(BZ2_bzBuffToBuffCompress(out, &size, from, static_cast<unsigned>(in.size()), 9, 0, 0) == BZ_OK);
    return size;
  }
  z_stream stream{};
  Require(deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, -MAX_WBITS, 8, Z_DEFAULT_STRATEGY) == Z_OK);
  return RunStream(stream, in, out, room, [&] {
    const int status = deflate(&stream, Z_FINISH);
    deflateEnd(&stream);
    Require(status == Z_STREAM_END);
  });
}

}  // namespace

std::unique_ptr<Decompressor> Decompressor::For(Compression compression) {
  switch (compression) {
    case Compression::kBzip2:
      return std::make_unique<Bzip2Decompressor>();
    case Compression::kXz:
      return std::make_unique<XzDecompressor>();
    case Compression::kZstandard:
      return std::make_unique<ZstandardDecompressor>();
    default:
      return std::make_unique<Inflater>(compression == Compression::kGzip);
  }
}

void Decompress(Compression compression, std::string_view in, size_t max_bytes, Buffer& out) {
  constexpr size_t kStep = 64 << 10;
  const std::unique_ptr<Decompressor> decompressor = Decompressor::For(compression);
  for (const size_t begin = out.size(); !decompressor->finished();) {
    const size_t written = decompressor->Run(in, out.Extend(kStep), kStep);
    out.Resize(out.size() - kStep + written);
    if (written == 0 && in.empty() && !decompressor->finished()) {
      throw Error(Fault::kData, "the compressed data ends too early");
    }
    if (out.size() - begin > max_bytes) {
      throw Error(Fault::kData, fmt::format("the compressed data holds more than {} MiB", max_bytes >> 20));
    }
  }
}

void Compress(Compression compression, std::string_view in, Buffer& out) {
  const size_t room = in.size() + in.size() / 16 + 1024;  // More than any of them needs at worst.
  const size_t written = CompressInto(compression, in, out.Extend(room), room);
  out.Resize(out.size() - room + written);
}

}  // namespace millrace::connectors
