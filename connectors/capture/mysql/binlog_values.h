#pragma once

#include <memory>
#include <optional>

#include "connectors/capture/capture.pb.h"
#include "connectors/capture/wire_reader.h"
#include "connectors/jdbc/mysql/values.h"
#include "core/text/charset.h"

// Values as the binlog has them, and the text that a SELECT gives for them.
namespace millrace::connectors::capture::mysql {

// MySQL's numbers for the types of columns.
enum class ColumnType : uint8_t {
  kTiny = 1,
  kShort = 2,
  kLong = 3,
  kFloat = 4,
  kDouble = 5,
  kOldTimestamp = 7,
  kLongLong = 8,
  kInt24 = 9,
  kDate = 10,
  kOldTime = 11,
  kOldDateTime = 12,
  kYear = 13,
  kVarchar = 15,
  kBit = 16,
  kTimestamp = 17,
  kDateTime = 18,
  kTime = 19,
  kVector = 242,
  kJson = 245,
  kDecimal = 246,
  kEnum = 247,
  kSet = 248,
  kBlob = 252,
  kChar = 254,
  kGeometry = 255,
};

class BinlogColumn {
 public:
  // Takes its part of a table map's metadata.
  BinlogColumn(uint8_t type, WireReader& metadata);

  // Whether a table map says what its character set is.
  bool HasCharset() const;
  // Must precede the calls below but Take. Throws kUnsupported for a character set that cannot be read.
  void Define(const pb::LogPlace::Table::Column& definition, std::optional<uint32_t> collation);
  jdbc::mysql::StoredType stored() const;

  // The bytes of its next value.
  std::string_view Take(WireReader& in) const;
  // The text lies in those bytes, or in this object until the next call.
  std::string_view TextOf(std::string_view bytes);

 private:
  void AppendInteger(std::string_view bytes);
  void AppendLabels(uint64_t value);
  std::string_view TextOfString(std::string_view bytes);

  ColumnType type_;
  uint32_t size_ = 0;   // A length, a precision, or the bytes of a length.
  uint32_t scale_ = 0;  // Of a decimal or a time.
  bool is_unsigned_ = false;
  std::vector<std::string> labels_;
  bool is_binary_ = false;
  bool is_latin1_ = false;
  std::unique_ptr<Charset> charset_;  // Null for those two, and for UTF-8.
  Buffer text_;
};

// The parts of these that a JSON value shares with a column.
size_t BytesOfDecimal(uint32_t precision, uint32_t scale);
void AppendBinaryDecimal(std::string_view bytes, uint32_t precision, uint32_t scale, Buffer& out);
void AppendMysqlDouble(double value, Buffer& out);
// A packed time has its microseconds in the lower 24 bits. `scale` is the number of digits after the second.
void AppendPackedDate(int64_t packed, Buffer& out);
void AppendPackedDateTime(int64_t packed, uint32_t scale, Buffer& out);
void AppendPackedTime(int64_t packed, uint32_t scale, Buffer& out);

// A text in the character set of the collation. It stays as it is if that is unknown.
std::string InUtf8(std::string_view text, uint32_t collation);

// As MySQL prints a JSON value.
void AppendBinaryJson(std::string_view bytes, Buffer& out);

}  // namespace millrace::connectors::capture::mysql
