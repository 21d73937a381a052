#pragma once

#include <memory>

#include "connectors/formats/codec.h"
#include "connectors/formats/input_file.h"

// Between rows and whole files. Most formats have a message on each line; a container has a layout of its own.
namespace millrace::connectors {

struct FilePosition {
  uint64_t offset = 0;
  uint64_t records = 0;       // The lines, or records of a container, before the offset.
  uint64_t within_block = 0;  // How many records of the container's block at the offset have been read.
};

// A record that gave no rows because it could not be decoded. Its bytes last until the next Read.
struct FileRejection {
  std::string_view unit;  // "line" or "record".
  uint64_t number = 0;    // From 1.
  Message bytes;
  Error error;
};

struct FileRows {
  ChangeBatch changes;
  std::vector<FileRejection> bad;
  uint64_t tolerated = 0;
  bool finished = false;
  uint64_t first_row = 0;  // In a columnar file, the number of rows before these.
};

class FileDecoder {
 public:
  virtual ~FileDecoder() = default;
  // Stops once it has about `max_rows` rows. Throws kData if it cannot go on; the caller names the file.
  virtual FileRows Read(size_t max_rows) = 0;
  // After the last row returned.
  virtual FilePosition position() const = 0;
};

// Makes the bytes of one file.
class FileEncoder {
 public:
  virtual ~FileEncoder() = default;
  virtual void Write(const ChangeBatch& batch, Buffer& out) = 0;
  // Hands over the rows that it holds. Unless it has a footer, the bytes so far are then a whole file. More may be
  // written afterwards.
  virtual void Flush(Buffer&) {}
  virtual bool HasFooter() const { return false; }
  // Hands over the rest of the file.
  virtual void Finish(Buffer& out) { Flush(out); }
  virtual size_t HeldBytes() const { return 0; }
};

// A columnar format has a decoder of its own, in columnar/columnar.h.
std::unique_ptr<FileDecoder> MakeFileDecoder(const Format& format, const Projection& projection, InputFile file,
                                             FilePosition from);
std::unique_ptr<FileEncoder> MakeFileEncoder(const Format& format, size_t memory_bytes);

}  // namespace millrace::connectors
