#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "core/data/buffer.h"
#include "io/file.h"

namespace millrace::connectors {

// A moving window on the content of a file. A name that ends in .gz, .gzip, .deflate, .bz2, .xz or .zst says that the
// content is compressed. Offsets count the bytes of the content.
class InputFile {
 public:
  InputFile(FileSystem& files, std::string path);

  const std::string& path() const { return path_; }
  std::string_view window() const { return buffer_.view().substr(consumed_); }
  uint64_t offset() const { return offset_; }

  void Consume(size_t bytes) {
    consumed_ += bytes;
    offset_ += bytes;
  }
  // Makes the window longer, which may move it. Returns false at the end of the file.
  bool Fill();
  // Returns false if the file ends before the window is this long.
  bool Ensure(size_t bytes);

  // Passes over a byte order mark. If it is that of UTF-16, the content is from then on the same text in UTF-8.
  // Requires that nothing has been consumed.
  void ReadAsText();
  // Moves forward. Throws Error if the file is shorter than that.
  void SkipTo(uint64_t offset);

 private:
  FileSystem& files_;
  std::string path_;
  std::unique_ptr<FileReader> reader_;
  bool seekable_ = true;
  Buffer buffer_;
  size_t consumed_ = 0;
  uint64_t offset_ = 0;
};

bool IsCompressed(std::string_view path);

}  // namespace millrace::connectors
