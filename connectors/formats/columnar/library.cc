#include "connectors/formats/columnar/library.h"

#include <fmt/format.h>

#include "connectors/formats/record_limits.h"
#include "core/process/installation.h"

namespace millrace::connectors::columnar {
namespace {

const Library& LoadLibrary(const char* module) {
  return *reinterpret_cast<decltype(&MillraceColumnarLibrary)>(ModuleSymbol(module, "MillraceColumnarLibrary"))();
}

}  // namespace

const Library& LibraryOf(ColumnarOptions::Kind kind) {
  if (kind == ColumnarOptions::Kind::kOrc) {
    static const Library& orc = LoadLibrary("orc");
    return orc;
  }
  static const Library& parquet = LoadLibrary("parquet");
  return parquet;
}

std::string FileToRead::Read(uint64_t offset, uint64_t bytes) const {
  const bool is_inside = offset <= size && bytes <= size - offset;
  if (is_inside && bytes > MostBytesHeld()) throw TooLarge();
  std::string content = is_inside && bytes > 0 ? files.ReadAt(path, offset, bytes) : "";
  if (content.size() != bytes) {
    throw Error(Fault::kData, fmt::format("the file is damaged: it has no {} bytes at offset {}", bytes, offset));
  }
  return content;
}

size_t FileToRead::MostBytesHeld() const { return 4 * max_record_bytes; }

size_t FileToRead::BytesPerRead(size_t streams) const {
  return std::clamp<size_t>(max_record_bytes / 4 / std::max<size_t>(streams, 1), 16 << 10, 4 << 20);
}

Error FileToRead::TooLarge() const {
  return {
      Fault::kData,
      fmt::format("the pages of the file's columns take more than {} MiB, unless it is damaged", MostBytesHeld() >> 20),
      fmt::format("read fewer columns, or write the file with smaller row groups{}", HowToRaise(max_record_bytes))};
}

void FileToRead::CheckRowBytes(size_t bytes) const {
  if (bytes <= MaxDecodedBytes(max_record_bytes)) return;
  throw Error(Fault::kData, fmt::format("a row takes more than {} MiB", MaxDecodedBytes(max_record_bytes) >> 20),
              fmt::format("read fewer columns{}", HowToRaise(max_record_bytes)));
}

}  // namespace millrace::connectors::columnar
