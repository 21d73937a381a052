#include <absl/strings/escaping.h>

#include "connectors/capture/mysql/binlog_values.h"
#include "connectors/formats/json/json_text.h"
#include "core/text/number_text.h"

// MySQL's binary JSON. A container has a count, a size, an entry for each key, and an entry for each value. A value's
// entry is its type, and then the value if that is small, or else its offset from the container's start.
namespace millrace::connectors::capture::mysql {
namespace {

enum JsonType : uint8_t {
  kSmallObject = 0,
  kLargeObject = 1,
  kSmallArray = 2,
  kLargeArray = 3,
  kLiteral = 4,
  kInt16 = 5,
  kUint16 = 6,
  kInt32 = 7,
  kUint32 = 8,
  kInt64 = 9,
  kUint64 = 10,
  kJsonDouble = 11,
  kJsonString = 12,
  kOpaque = 15,
};

class JsonPrinter {
 public:
  // Offsets could name one part many times over, and no true value grows so much.
  JsonPrinter(size_t bytes, Buffer& out) : out_(out), most_bytes_(out.size() + 16 * bytes + 64) {}

  void Print(uint8_t type, std::string_view bytes, int depth) {
    if (depth > kDeepest || out_.size() > most_bytes_) RejectMessage("a JSON value holds itself");
    WireReader in(bytes);
    switch (type) {
      case kSmallObject:
      case kLargeObject:
      case kSmallArray:
      case kLargeArray:
        return PrintContainer(bytes, type <= kLargeObject, type == kLargeObject || type == kLargeArray ? 4 : 2, depth);
      case kLiteral: {
        const uint8_t literal = in.Byte();
        return out_.Append(literal == 0 ? "null" : literal == 1 ? "true" : "false");
      }
      case kInt16:
        return AppendInteger(static_cast<int16_t>(in.LittleEndian(2)), out_);
      case kInt32:
        return AppendInteger(static_cast<int32_t>(in.LittleEndian(4)), out_);
      case kInt64:
        return AppendInteger(static_cast<int64_t>(in.LittleEndian(8)), out_);
      case kUint16:
      case kUint32:
      case kUint64:
        return AppendPadded(in.LittleEndian(type == kUint16 ? 2 : type == kUint32 ? 4 : 8), 1, out_);
      case kJsonDouble:
        return PrintDouble(std::bit_cast<double>(in.LittleEndian(8)));
      case kJsonString:
        return json::AppendQuoted(TakeSized(in), out_, false);
      case kOpaque: {
        const auto column_type = static_cast<ColumnType>(in.Byte());
        return PrintOpaque(column_type, TakeSized(in));
      }
      default:
        RejectMessage("a JSON value is of an unknown type");
    }
  }

 private:
  static constexpr int kDeepest = 100;  // MySQL's own limit.

  static std::string_view TakeSized(WireReader& in) {
    uint64_t size = 0;
    for (int shift = 0; shift < 35; shift += 7) {
      const uint8_t byte = in.Byte();
      size |= uint64_t{byte & 0x7Fu} << shift;
      if (byte < 0x80) break;
    }
    return in.Take(size);
  }

  static WireReader At(std::string_view container, uint64_t offset) {
    WireReader in(container);
    in.Take(offset);
    return in;
  }

  void PrintContainer(std::string_view bytes, bool is_object, size_t width, int depth) {
    WireReader keys(bytes);
    const uint64_t count = keys.LittleEndian(width);
    keys.Take(width);
    WireReader values = At(keys.rest(), is_object ? count * (width + 2) : 0);
    out_.Append(is_object ? '{' : '[');
    for (uint64_t i = 0; i < count; ++i) {
      if (i > 0) out_.Append(", ");
      if (is_object) {
        WireReader key = At(bytes, keys.LittleEndian(width));
        json::AppendQuoted(key.Take(keys.LittleEndian(2)), out_, false);
        out_.Append(": ");
      }
      const uint8_t type = values.Byte();
      const bool is_in_entry = type >= kLiteral && type <= (width == 4 ? kUint32 : kUint16);
      Print(type, is_in_entry ? values.Take(width) : At(bytes, values.LittleEndian(width)).rest(), depth + 1);
    }
    out_.Append(is_object ? '}' : ']');
  }

  void PrintDouble(double value) {
    const size_t begin = out_.size();
    AppendMysqlDouble(value, out_);
    if (out_.view().find_first_of(".e", begin) == std::string_view::npos) out_.Append(".0");
  }

  void PrintOpaque(ColumnType type, std::string_view bytes) {
    using enum ColumnType;
    WireReader in(bytes);
    if (type == kDecimal) {
      const uint8_t precision = in.Byte();
      const uint8_t scale = in.Byte();
      return AppendBinaryDecimal(in.rest(), precision, scale, out_);
    }
    out_.Append('"');
    if (type == kDate) {
      AppendPackedDate(static_cast<int64_t>(in.LittleEndian(8)), out_);
    } else if (type == kOldTime) {
      AppendPackedTime(static_cast<int64_t>(in.LittleEndian(8)), 6, out_);
    } else if (type == kOldDateTime || type == kOldTimestamp) {
      AppendPackedDateTime(static_cast<int64_t>(in.LittleEndian(8)), 6, out_);
    } else {
      out_.Append(fmt::format("base64:type{}:{}", static_cast<int>(type), absl::Base64Escape(bytes)));
    }
    out_.Append('"');
  }

  Buffer& out_;
  const size_t most_bytes_;
};

}  // namespace

void AppendBinaryJson(std::string_view bytes, Buffer& out) {
  if (bytes.empty()) return out.Append("null");
  JsonPrinter(bytes.size(), out).Print(bytes[0], bytes.substr(1), 0);
}

}  // namespace millrace::connectors::capture::mysql
