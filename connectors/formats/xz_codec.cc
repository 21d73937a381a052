#include <lzma.h>

#include <new>

#include "connectors/formats/codec_library.h"

namespace millrace::connectors {
namespace {

constexpr uint64_t kMostMemory = 128 << 20;  // Twice what the highest preset needs.
constexpr uint32_t kPreset = 1;

const uint8_t* BytesOf(std::string_view text) { return reinterpret_cast<const uint8_t*>(text.data()); }

// liblzma fails to start, or to compress, only for want of memory.
void Require(lzma_ret status) {
  if (status != LZMA_OK) throw std::bad_alloc();
}

class XzDecompressor final : public Decompressor {
 public:
  XzDecompressor() { Require(lzma_stream_decoder(&stream_, kMostMemory, 0)); }
  ~XzDecompressor() override { lzma_end(&stream_); }

  size_t Run(std::string_view& in, char* out, size_t room) override {
    stream_.next_in = BytesOf(in);
    stream_.avail_in = in.size();
    stream_.next_out = reinterpret_cast<uint8_t*>(out);
    stream_.avail_out = room;
    const lzma_ret status = lzma_code(&stream_, LZMA_RUN);
    finished_ = status == LZMA_STREAM_END;
    if (!finished_ && status != LZMA_OK && status != LZMA_BUF_ERROR) ThrowNotCompressedWith(Compression::kXz);
    in.remove_prefix(in.size() - stream_.avail_in);
    return room - stream_.avail_out;
  }

 private:
  lzma_stream stream_{};
};

class Xz final : public CodecLibrary {
 public:
  std::unique_ptr<Decompressor> MakeDecompressor(Compression) const override {
    return std::make_unique<XzDecompressor>();
  }

  void Compress(Compression, std::string_view in, Buffer& out) const override {
    size_t end = out.size();
    out.Extend(lzma_stream_buffer_bound(in.size()));
    Require(lzma_easy_buffer_encode(kPreset, LZMA_CHECK_CRC64, nullptr, BytesOf(in), in.size(),
                                    reinterpret_cast<uint8_t*>(out.data()), &end, out.size()));
    out.Resize(end);
  }
};

}  // namespace

const CodecLibrary& XzCodec() {
  static const Xz codec;
  return codec;
}

}  // namespace millrace::connectors
