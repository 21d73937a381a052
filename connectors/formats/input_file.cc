#include "connectors/formats/input_file.h"

#include <algorithm>
#include <optional>

#include "connectors/formats/compression.h"
#include "core/error.h"
#include "core/text/charset.h"

namespace millrace::connectors {
namespace {

constexpr size_t kChunk = 256 << 10;

std::optional<Compression> CompressionOf(std::string_view path) {
  if (path.ends_with(".gz") || path.ends_with(".gzip") || path.ends_with(".deflate")) return Compression::kGzip;
  if (path.ends_with(".bz2")) return Compression::kBzip2;
  if (path.ends_with(".xz")) return Compression::kXz;
  if (path.ends_with(".zst")) return Compression::kZstandard;
  return std::nullopt;
}

size_t ReadMore(FileReader& reader, size_t bytes, Buffer& out) {
  const size_t size = out.size();
  out.Reserve(size + bytes);
  out.Resize(size + reader.Read(out.data() + size, bytes));
  return out.size() - size;
}

// Reads any number of compressed streams, one after another.
class DecompressingReader final : public FileReader {
 public:
  DecompressingReader(std::unique_ptr<FileReader> file, Compression compression)
      : file_(std::move(file)), compression_(compression) {}

  size_t Read(char* into, size_t bytes) override {
    while (true) {
      if (unread_.empty()) {
        chunk_.Clear();
        ReadMore(*file_, kChunk, chunk_);
        unread_ = chunk_.view();
      }
      const bool at_end = unread_.empty();
      if (stream_ == nullptr || stream_->finished()) {
        if (at_end) return 0;
        // Tapes and block devices pad a stream with zeros, and no stream begins with one.
        if (stream_ != nullptr) unread_.remove_prefix(std::min(unread_.find_first_not_of('\0'), unread_.size()));
        if (unread_.empty()) continue;
        stream_ = Decompressor::For(compression_);
      }
      if (const size_t written = stream_->Run(unread_, into, bytes); written > 0) return written;
      if (at_end && !stream_->finished()) throw Error(Fault::kData, "the compressed data ends too early");
    }
  }

 private:
  std::unique_ptr<FileReader> file_;
  Compression compression_;
  std::unique_ptr<Decompressor> stream_;
  Buffer chunk_;
  std::string_view unread_;
};

class Utf16Reader final : public FileReader {
 public:
  Utf16Reader(std::unique_ptr<FileReader> file, std::string_view read_already, bool big_endian)
      : file_(std::move(file)), big_endian_(big_endian), charset_(big_endian ? "UTF-16BE" : "UTF-16LE") {
    encoded_.Append(read_already);
  }

  size_t Read(char* into, size_t bytes) override {
    for (bool more = true; unread_.empty() && more;) {
      more = ReadMore(*file_, kChunk, encoded_) > 0;
      const size_t whole = more ? WholeCharacters() : encoded_.size();
      text_.Clear();
      charset_.Decode(encoded_.view().substr(0, whole), text_);
      unread_ = text_.view();
      std::memmove(encoded_.data(), encoded_.data() + whole, encoded_.size() - whole);
      encoded_.Resize(encoded_.size() - whole);
    }
    const size_t count = unread_.copy(into, bytes);
    unread_.remove_prefix(count);
    return count;
  }

 private:
  size_t WholeCharacters() const {
    const size_t even = encoded_.size() / 2 * 2;
    const bool splits_pair = even > 0 && (encoded_.data()[even - (big_endian_ ? 2 : 1)] & 0xFC) == 0xD8;
    return splits_pair ? even - 2 : even;
  }

  std::unique_ptr<FileReader> file_;
  bool big_endian_;
  Charset charset_;
  Buffer encoded_;
  Buffer text_;
  std::string_view unread_;
};

}  // namespace

bool IsCompressed(std::string_view path) { return CompressionOf(path).has_value(); }

InputFile::InputFile(FileSystem& files, std::string path)
    : files_(files), path_(std::move(path)), reader_(files.Open(path_, 0)) {
  if (const std::optional<Compression> compression = CompressionOf(path_)) {
    reader_ = std::make_unique<DecompressingReader>(std::move(reader_), *compression);
    seekable_ = false;
  }
}

bool InputFile::Fill() {
  const std::string_view kept = window();
  if (consumed_ > 0) std::memmove(buffer_.data(), kept.data(), kept.size());
  buffer_.Resize(kept.size());
  consumed_ = 0;
  // The window doubles, so that a long record is not searched again for each chunk of it.
  const size_t wanted = std::max(kChunk, kept.size());
  size_t added = ReadMore(*reader_, wanted, buffer_);
  for (size_t last = added; last > 0 && added < kept.size(); added += last) {
    last = ReadMore(*reader_, wanted - added, buffer_);
  }
  return added > 0;
}

bool InputFile::Ensure(size_t bytes) {
  while (window().size() < bytes) {
    if (!Fill()) return false;
  }
  return true;
}

void InputFile::ReadAsText() {
  Ensure(3);
  if (window().starts_with("\xEF\xBB\xBF")) return Consume(3);
  const bool big_endian = window().starts_with("\xFE\xFF");
  if (!big_endian && !window().starts_with("\xFF\xFE")) return;
  reader_ = std::make_unique<Utf16Reader>(std::move(reader_), window().substr(2), big_endian);
  seekable_ = false;
  buffer_.Clear();
}

void InputFile::SkipTo(uint64_t offset) {
  const auto reject_as_short = [] {
    throw Error(Fault::kEnvironment, "the file is shorter than it was at the checkpoint",
                "a file must not change once a job has begun to read it");
  };
  if (seekable_ && offset > offset_ + window().size()) {
    if (files_.ReadAt(path_, offset - 1, 1).empty()) reject_as_short();
    offset_ = offset;
    reader_ = files_.Open(path_, offset_);
    buffer_.Clear();
    consumed_ = 0;
  }
  while (offset_ < offset) {
    if (!Ensure(1)) reject_as_short();
    Consume(std::min<uint64_t>(window().size(), offset - offset_));
  }
}

}  // namespace millrace::connectors
