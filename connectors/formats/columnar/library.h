#pragma once

#include <memory>
#include <span>
#include <vector>

#include "connectors/formats/columnar/stored_column.h"
#include "connectors/formats/format.h"
#include "io/file.h"

// What reading and writing a columnar file asks of the module that knows its format. A row group is what ORC calls a
// stripe. Every call throws Error, and leaves it to its caller to name the file.
namespace millrace::connectors::columnar {

struct FileToRead {
  FileSystem& files;
  std::string path;
  uint64_t size = 0;
  size_t max_record_bytes = 0;

  // Throws kData if the file ends before the range does, or if the range is longer than MostBytesHeld.
  std::string Read(uint64_t offset, uint64_t bytes) const;
  // The limit on the pages, dictionaries and buffers that a library holds for the file at one time.
  size_t MostBytesHeld() const;
  // How much to ask the file system for at once, in each of so many streams.
  size_t BytesPerRead(size_t streams) const;
  Error TooLarge() const;  // For when a library has reached that limit.
  // Throws kData if one row takes more than a record may.
  void CheckRowBytes(size_t bytes) const;
};

struct RowGroup {
  size_t index = 0;  // The library's own number for it.
  uint64_t offset = 0;
  uint64_t rows = 0;
  uint64_t first_row = 0;  // The decoder counts it.
};

// What a row group's statistics say of one column. As it is constructed, it says nothing.
struct ColumnRange {
  std::optional<Column> bounds;  // Two rows: no value is less than the first, or greater than the second.
  bool may_have_nulls = true;
  bool may_have_values = true;
};

class GroupReader {
 public:
  virtual ~GroupReader() = default;
  // Appends at least one row and at most `max_rows`, which the group must still have. It stops at about a batch of
  // bytes. Returns how many rows it has appended.
  virtual size_t Read(size_t max_rows, std::span<Column> out) = 0;
};

class Reader {
 public:
  virtual ~Reader() = default;

  virtual const StoredColumn& root() const = 0;  // A ROW of the file's columns.
  virtual std::vector<RowGroup> Groups() const = 0;
  // Takes a column at the top level, of a simple type, which the file has.
  virtual ColumnRange RangeOf(const RowGroup& group, const ColumnMatch& column) const = 0;
  // The file has each of the columns. They and this reader must outlive the result.
  virtual std::unique_ptr<GroupReader> Open(const RowGroup& group, std::span<const ColumnMatch> columns) = 0;
};

class Writer {
 public:
  virtual ~Writer() = default;

  // Makes a row group of the rows, unless its library gathers them.
  virtual void Write(std::span<const Column> columns, size_t rows, Buffer& out) = 0;
  virtual void Finish(Buffer& out) = 0;
  virtual size_t HeldBytes() const = 0;
};

// Safe from any thread.
class Library {
 public:
  virtual std::unique_ptr<Reader> OpenReader(const FileToRead& file, const ColumnarOptions& options) const = 0;
  virtual std::unique_ptr<Writer> MakeWriter(std::vector<Field> columns, const ColumnarOptions& options) const = 0;
  // Whether a writer makes its row groups itself, from the rows of many calls.
  virtual bool GathersRows() const { return false; }

 protected:
  ~Library() = default;
};

const Library& LibraryOf(ColumnarOptions::Kind kind);

// Runs a call of a library, and turns the exceptions that it throws into an Error.
template <typename Call>
decltype(auto) Blaming(Fault fault, std::string_view problem, Call call) try {
  return call();
} catch (const Error&) {
  throw;
} catch (const std::exception& error) {
  throw Error(fault, std::string(problem) + ": " + Sample(error.what(), 300));
}

}  // namespace millrace::connectors::columnar

// In each of the modules `parquet` and `orc`.
extern "C" const millrace::connectors::columnar::Library* MillraceColumnarLibrary();
