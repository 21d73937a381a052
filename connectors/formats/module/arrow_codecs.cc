#include <arrow/util/compression.h>

#include "connectors/formats/codec_library.h"
#include "core/error.h"

namespace millrace::connectors {
namespace {

using arrow::util::Codec;

// The default levels of the formats' own tools. Arrow's defaults differ.
constexpr int kDeflateLevel = 6;
constexpr int kZstandardLevel = 3;

const uint8_t* BytesOf(std::string_view text) { return reinterpret_cast<const uint8_t*>(text.data()); }
int64_t SizeOf(std::string_view text) { return static_cast<int64_t>(text.size()); }

// For the calls that no data can make fail.
template <typename T>
T Require(arrow::Result<T> result) {
  if (!result.ok()) throw Error(Fault::kInternal, "a codec has failed: " + result.status().ToString());
  return std::move(result).ValueUnsafe();
}

std::unique_ptr<Codec> CodecFor(Compression compression) {
  switch (compression) {
    case Compression::kBzip2:
      return Require(Codec::Create(arrow::Compression::BZ2));
    case Compression::kSnappy:
      return Require(Codec::Create(arrow::Compression::SNAPPY));
    case Compression::kZstandard:
      return Require(Codec::Create(arrow::Compression::ZSTD, kZstandardLevel));
    default:
      arrow::util::GZipCodecOptions options;
      options.compression_level = kDeflateLevel;
      if (compression == Compression::kDeflate) options.gzip_format = arrow::util::GZipFormat::DEFLATE;
      return Require(Codec::Create(arrow::Compression::GZIP, options));
  }
}

class ArrowDecompressor final : public Decompressor {
 public:
  explicit ArrowDecompressor(Compression compression)
      : compression_(compression), stream_(Require(CodecFor(compression)->MakeDecompressor())) {}

  size_t Run(std::string_view& in, char* out, size_t room) override {
    const auto step =
        stream_->Decompress(SizeOf(in), BytesOf(in), static_cast<int64_t>(room), reinterpret_cast<uint8_t*>(out));
    if (!step.ok()) ThrowNotCompressedWith(compression_);
    finished_ = stream_->IsFinished();
    in.remove_prefix(step->bytes_read);
    return step->bytes_written;
  }

 private:
  const Compression compression_;
  const std::shared_ptr<arrow::util::Decompressor> stream_;
};

// Arrow has bzip2 only as a stream.
void CompressAsStream(Codec& codec, std::string_view in, Buffer& out) {
  constexpr int64_t kStep = 64 << 10;
  const std::shared_ptr<arrow::util::Compressor> stream = Require(codec.MakeCompressor());
  while (!in.empty()) {
    auto* const room = reinterpret_cast<uint8_t*>(out.Extend(kStep));
    const auto step = Require(stream->Compress(SizeOf(in), BytesOf(in), kStep, room));
    out.Resize(out.size() - kStep + step.bytes_written);
    in.remove_prefix(step.bytes_read);
  }
  for (bool has_more = true; has_more;) {
    const auto step = Require(stream->End(kStep, reinterpret_cast<uint8_t*>(out.Extend(kStep))));
    out.Resize(out.size() - kStep + step.bytes_written);
    has_more = step.should_retry;
  }
}

void CompressAtOnce(Codec& codec, std::string_view in, Buffer& out) {
  const int64_t room = codec.MaxCompressedLen(SizeOf(in), BytesOf(in));
  const int64_t written =
      Require(codec.Compress(SizeOf(in), BytesOf(in), room, reinterpret_cast<uint8_t*>(out.Extend(room))));
  out.Resize(out.size() - room + written);
}

class Codecs final : public ArrowCodecs {
 public:
  std::unique_ptr<Decompressor> MakeDecompressor(Compression compression) const override {
    return std::make_unique<ArrowDecompressor>(compression);
  }

  void Compress(Compression compression, std::string_view in, Buffer& out) const override {
    if (compression == Compression::kBzip2) {
      CompressAsStream(*CodecFor(compression), in, out);
    } else {
      CompressAtOnce(*CodecFor(compression), in, out);
    }
  }

  void DecompressSnappy(std::string_view in, size_t size, Buffer& out) const override {
    auto* const room = reinterpret_cast<uint8_t*>(out.Extend(size));
    if (!CodecFor(Compression::kSnappy)->Decompress(SizeOf(in), BytesOf(in), static_cast<int64_t>(size), room).ok()) {
      ThrowNotCompressedWith(Compression::kSnappy);
    }
  }
};

}  // namespace
}  // namespace millrace::connectors

const millrace::connectors::ArrowCodecs* MillraceArrowCodecs() {
  static const millrace::connectors::Codecs codecs;
  return &codecs;
}
