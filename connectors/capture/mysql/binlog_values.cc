#include "connectors/capture/mysql/binlog_values.h"

#include <mysql.h>

#include <array>
#include <charconv>

#include "core/data/decimal.h"
#include "core/text/number_text.h"
#include "core/text/utf8.h"
#include "core/time/datetime.h"

namespace millrace::connectors::capture::mysql {
namespace {

using jdbc::mysql::Storage;

// A decimal is stored in groups of nine digits, and a shorter group at either end.
constexpr uint32_t kDigitsPerGroup = 9;
constexpr std::array<size_t, kDigitsPerGroup + 1> kBytesOfDigits{0, 1, 1, 2, 2, 3, 3, 4, 4, 4};

size_t BytesOfDigits(uint32_t digits) {
  return digits / kDigitsPerGroup * 4 + kBytesOfDigits[digits % kDigitsPerGroup];
}

void AppendFraction(int64_t micros, uint32_t scale, Buffer& out) {
  if (scale == 0) return;
  out.Append('.');
  AppendPadded(micros / static_cast<int64_t>(kPowersOfTen[6 - scale]), static_cast<int>(scale), out);
}

void AppendThree(std::array<int64_t, 3> numbers, int first_width, char separator, Buffer& out) {
  AppendPadded(numbers[0], first_width, out);
  for (const int64_t number : {numbers[1], numbers[2]}) {
    out.Append(separator);
    AppendPadded(number, 2, out);
  }
}

// A time is big-endian, with a byte of fraction for each two digits. All of it is offset by half its range.
int64_t PackedTimeIn(std::string_view bytes, size_t whole_bytes) {
  const size_t fraction_bits = 8 * (bytes.size() - whole_bytes);
  const auto value =
      static_cast<int64_t>(WireReader(bytes).BigEndian(bytes.size()) - (uint64_t{1} << (8 * bytes.size() - 1)));
  const uint64_t magnitude = value < 0 ? 0 - static_cast<uint64_t>(value) : value;
  const uint64_t micros =
      (magnitude & ((1 << fraction_bits) - 1)) * static_cast<uint64_t>(kPowersOfTen[6 - fraction_bits / 4]);
  const auto packed = static_cast<int64_t>(((magnitude >> fraction_bits << 24) + micros) & INT64_MAX);
  return value < 0 ? -packed : packed;
}

// MySQL's latin1 is Windows' code page 1252, whose five gaps stand for themselves.
void AppendLatin1(std::string_view bytes, Buffer& out) {
  static const std::array<char32_t, 256> kCharacters = [] {
    std::array<char32_t, 256> characters{};
    Charset windows("CP1252");
    for (char32_t byte = 0; byte < characters.size(); ++byte) {
      Buffer text;
      windows.Decode(std::string(1, static_cast<char>(byte)), text);
      size_t at = 0;
      const char32_t character = utf8::Decode(text.view(), at);
      characters[byte] = character == utf8::kReplacement ? byte : character;
    }
    return characters;
  }();
  for (const uint8_t byte : bytes) utf8::Append(kCharacters[byte], out);
}

}  // namespace

size_t BytesOfDecimal(uint32_t precision, uint32_t scale) {
  if (precision == 0 || scale > precision) RejectMessage("a decimal has an absurd scale");
  return BytesOfDigits(precision - scale) + BytesOfDigits(scale);
}

// The first bit is set for a positive number. All bits of a negative one are flipped.
void AppendBinaryDecimal(std::string_view bytes, uint32_t precision, uint32_t scale, Buffer& out) {
  std::string plain(WireReader(bytes).Take(BytesOfDecimal(precision, scale)));
  const bool is_negative = (plain[0] & 0x80) == 0;
  plain[0] ^= static_cast<char>(0x80);
  if (is_negative) {
    out.Append('-');
    for (char& byte : plain) byte = static_cast<char>(~byte);
  }
  WireReader in(plain);
  bool has_digits = false;
  for (uint32_t left = precision - scale; left > 0;) {
    const uint32_t digits = (left - 1) % kDigitsPerGroup + 1;
    const uint64_t group = in.BigEndian(kBytesOfDigits[digits]);
    if (has_digits || group != 0) AppendPadded(group, std::exchange(has_digits, true) ? kDigitsPerGroup : 1, out);
    left -= digits;
  }
  if (!has_digits) out.Append('0');
  if (scale > 0) out.Append('.');
  for (uint32_t left = scale; left > 0;) {
    const uint32_t digits = std::min(left, kDigitsPerGroup);
    AppendPadded(in.BigEndian(kBytesOfDigits[digits]), static_cast<int>(digits), out);
    left -= digits;
  }
}

// The fewest digits that identify it, with an exponent only from 1e15 up and below 1e-15.
void AppendMysqlDouble(double value, Buffer& out) {
  std::array<char, 64> room{};
  const double size = std::abs(value);
  const bool is_plain = size == 0 || (size >= 1e-15 && size < 1e15);
  const char* end = std::to_chars(room.begin(), room.end(), value,
                                  is_plain ? std::chars_format::fixed : std::chars_format::scientific)
                        .ptr;
  for (const char* at = room.data(); at < end; ++at) {
    if (*at != '+') out.Append(*at);
  }
}

void AppendPackedDate(int64_t packed, Buffer& out) {
  const int64_t date = (packed & INT64_MAX) >> 41;
  AppendThree({(date >> 5) / 13, (date >> 5) % 13, date & 31}, 4, '-', out);
}

void AppendPackedDateTime(int64_t packed, uint32_t scale, Buffer& out) {
  AppendPackedDate(packed, out);
  out.Append(' ');
  AppendPackedTime(packed & ((int64_t{1} << 41) - 1), scale, out);
}

void AppendPackedTime(int64_t packed, uint32_t scale, Buffer& out) {
  if (packed < 0) out.Append('-');
  const auto magnitude = static_cast<int64_t>((packed < 0 ? 0 - static_cast<uint64_t>(packed) : packed) & INT64_MAX);
  const int64_t time = magnitude >> 24;
  AppendThree({time >> 12, (time >> 6) & 63, time & 63}, 2, ':', out);
  AppendFraction(magnitude & 0xFFFFFF, scale, out);
}

BinlogColumn::BinlogColumn(uint8_t type, WireReader& metadata) : type_(static_cast<ColumnType>(type)) {
  using enum ColumnType;
  switch (type_) {
    case kFloat:
    case kDouble:
      metadata.Byte();
      break;
    case kBlob:
    case kGeometry:
    case kJson:
    case kVector:
      size_ = metadata.Byte();
      if (size_ > 4) RejectMessage("a length has more than four bytes");
      break;
    case kTimestamp:
    case kDateTime:
    case kTime:
      scale_ = metadata.Byte();
      if (scale_ > 6) RejectMessage("a time has more than six digits of a second");
      break;
    case kVarchar:
      size_ = metadata.LittleEndian(2);
      break;
    case kBit:
      size_ = metadata.Byte();
      size_ += 8 * metadata.Byte();
      if (size_ > 64) RejectMessage("a BIT has more than 64");
      break;
    case kDecimal:
      size_ = metadata.Byte();
      scale_ = metadata.Byte();
      break;
    case kChar: {
      // An ENUM and a SET come under this type too. Two bits of their own number hold the top of a CHAR's length.
      const uint8_t real_type = metadata.Byte();
      size_ = metadata.Byte() | (~real_type & 0x30) << 4;
      type_ = static_cast<ColumnType>(real_type | 0x30);
      if (type_ != kChar && ((type_ != kEnum && type_ != kSet) || size_ > 8))
        RejectMessage("a CHAR is of an unknown kind");
      break;
    }
    case kEnum:
    case kSet:
      RejectMessage("an ENUM or a SET has no size");
    default:
      break;
  }
}

bool BinlogColumn::HasCharset() const {
  using enum ColumnType;
  return type_ == kChar || type_ == kVarchar || type_ == kBlob || type_ == kVector;
}

void BinlogColumn::Define(const pb::LogPlace::Table::Column& definition, std::optional<uint32_t> collation) {
  constexpr uint32_t kFirstOfMysql8 = 255;  // These are all of utf8mb4, and the library does not know each.
  constexpr uint32_t kLastOfMysql8 = 323;
  is_unsigned_ = definition.is_unsigned();
  labels_.assign(definition.labels().begin(), definition.labels().end());
  if (!HasCharset() || (collation >= kFirstOfMysql8 && collation <= kLastOfMysql8)) return;
  const MARIADB_CHARSET_INFO* known =
      collation ? mariadb_get_charset_by_nr(*collation) : mariadb_get_charset_by_name(definition.charset().c_str());
  const std::string_view name = known != nullptr ? known->csname : collation ? "unknown" : definition.charset().c_str();
  is_binary_ = name == "binary";
  is_latin1_ = name == "latin1";
  if (is_binary_ || is_latin1_ || name.empty() || name.starts_with("utf8") || name == "ascii") return;
  const std::string encoding = name == "ucs2" || name == "utf16" ? "UTF-16"
                               : name == "utf32"                 ? "UTF-32"
                               : known != nullptr                ? known->encoding
                                                                 : "";
  if (!Charset::Exists(encoding)) {
    throw Error(Fault::kUnsupported, fmt::format("column {} has the character set {}, which is not supported",
                                                 QuoteIdentifier(definition.name()), Sample(name)));
  }
  charset_ = std::make_unique<Charset>(encoding);
}

std::string InUtf8(std::string_view text, uint32_t collation) {
  const MARIADB_CHARSET_INFO* known = mariadb_get_charset_by_nr(collation);
  const std::string_view name = known != nullptr ? known->csname : "utf8";
  if (name.starts_with("utf8")) return std::string(text);
  const std::string encoding = name == "latin1" ? "CP1252" : known->encoding;
  if (encoding.empty() || !Charset::Exists(encoding)) return std::string(text);
  Buffer converted;
  Charset(encoding).Decode(text, converted);
  return std::string(converted.view());
}

jdbc::mysql::StoredType BinlogColumn::stored() const {
  using enum ColumnType;
  static const std::map<ColumnType, Storage> kStorages{
      {kFloat, Storage::kFloating},    {kDouble, Storage::kFloating},   {kDate, Storage::kDate},
      {kTimestamp, Storage::kInstant}, {kDateTime, Storage::kDateTime}, {kTime, Storage::kTime},
      {kJson, Storage::kJson},         {kDecimal, Storage::kDecimal},   {kEnum, Storage::kEnum},
      {kSet, Storage::kSet},           {kGeometry, Storage::kBinary},   {kBit, Storage::kBits}};
  if (HasCharset()) return {is_binary_ ? Storage::kBinary : Storage::kText};
  return {kStorages.contains(type_) ? kStorages.at(type_) : Storage::kInteger, static_cast<int>(size_)};
}

std::string_view BinlogColumn::Take(WireReader& in) const {
  using enum ColumnType;
  const size_t fraction_bytes = (scale_ + 1) / 2;
  switch (type_) {
    case kTiny:
    case kYear:
      return in.Take(1);
    case kShort:
      return in.Take(2);
    case kInt24:
    case kDate:
    case kOldTime:
    case kTime:
      return in.Take(3 + fraction_bytes);
    case kLong:
    case kFloat:
    case kOldTimestamp:
    case kTimestamp:
      return in.Take(4 + fraction_bytes);
    case kDateTime:
      return in.Take(5 + fraction_bytes);
    case kLongLong:
    case kDouble:
    case kOldDateTime:
      return in.Take(8);
    case kDecimal:
      return in.Take(BytesOfDecimal(size_, scale_));
    case kBit:
      return in.Take((size_ + 7) / 8);
    case kEnum:
    case kSet:
      return in.Take(size_);
    case kChar:
    case kVarchar:
      return in.Take(in.LittleEndian(size_ > UINT8_MAX ? 2 : 1));
    case kBlob:
    case kGeometry:
    case kJson:
    case kVector:
      return in.Take(in.LittleEndian(size_));
  }
  RejectMessage(fmt::format("a column has the unknown type {}", static_cast<int>(type_)));
}

std::string_view BinlogColumn::TextOf(std::string_view bytes) {
  using enum ColumnType;
  text_.Clear();
  WireReader in(bytes);
  switch (type_) {
    case kChar:
    case kVarchar:
    case kBlob:
    case kVector:
    case kGeometry:
      return TextOfString(bytes);
    case kFloat:
      AppendMysqlDouble(std::bit_cast<float>(static_cast<uint32_t>(in.LittleEndian(4))), text_);
      break;
    case kDouble:
      AppendMysqlDouble(std::bit_cast<double>(in.LittleEndian(8)), text_);
      break;
    case kDecimal:
      AppendBinaryDecimal(bytes, size_, scale_, text_);
      break;
    case kYear:
      AppendPadded(bytes[0] == 0 ? 0 : 1900 + in.Byte(), 4, text_);
      break;
    case kBit:
      AppendPadded(in.BigEndian(bytes.size()), 1, text_);
      break;
    case kDate: {
      const auto date = static_cast<int64_t>(in.LittleEndian(3));
      AppendThree({date >> 9, (date >> 5) & 15, date & 31}, 4, '-', text_);
      break;
    }
    case kDateTime:
      AppendPackedDateTime(PackedTimeIn(bytes, 5), scale_, text_);
      break;
    case kTime:
      AppendPackedTime(PackedTimeIn(bytes, 3), scale_, text_);
      break;
    case kTimestamp: {
      const auto seconds = static_cast<int64_t>(in.BigEndian(4));
      if (seconds == 0) text_.Append("0000-00-00 00:00:00");
      if (seconds != 0) FormatTimestamp({seconds, 0}, 0, text_);
      const size_t fraction_bytes = in.rest().size();
      AppendFraction(static_cast<int64_t>(in.BigEndian(fraction_bytes) * kPowersOfTen[6 - 2 * fraction_bytes]), scale_,
                     text_);
      break;
    }
    case kEnum:
    case kSet:
      AppendLabels(in.LittleEndian(bytes.size()));
      break;
    case kJson:
      AppendBinaryJson(bytes, text_);
      break;
    case kOldTime:
    case kOldDateTime:
    case kOldTimestamp:
      throw Error(Fault::kUnsupported, "a column has the times of MySQL 5.5",
                  "rebuild its table with ALTER TABLE ... FORCE");
    default:
      AppendInteger(bytes);
  }
  return text_.view();
}

void BinlogColumn::AppendInteger(std::string_view bytes) {
  const uint64_t value = WireReader(bytes).LittleEndian(bytes.size());
  const size_t unused = 64 - 8 * bytes.size();
  if (is_unsigned_) return AppendPadded(value, 1, text_);
  millrace::AppendInteger(static_cast<int64_t>(value << unused) >> unused, text_);
}

// An ENUM counts its labels from 1, and a SET has a bit for each.
void BinlogColumn::AppendLabels(uint64_t value) {
  if ((type_ == ColumnType::kEnum ? value : std::bit_width(value)) > labels_.size()) {
    throw Error(Fault::kData, "a value of an ENUM or a SET is not among its column's labels");
  }
  if (type_ == ColumnType::kEnum) return text_.Append(value == 0 ? "" : labels_[value - 1]);
  for (; value != 0; value &= value - 1) {
    if (text_.size() > 0) text_.Append(',');
    text_.Append(labels_[std::countr_zero(value)]);
  }
}

std::string_view BinlogColumn::TextOfString(std::string_view bytes) {
  if (charset_ != nullptr) {
    charset_->Decode(bytes, text_);
  } else if (is_latin1_ && !utf8::IsAscii(bytes)) {
    AppendLatin1(bytes, text_);
  } else if (is_binary_ && type_ == ColumnType::kChar && bytes.size() < size_) {
    // The log leaves out the zeros that fill a BINARY.
    text_.Append(bytes);
    text_.Append(std::string(size_ - bytes.size(), '\0'));
  } else {
    return bytes;
  }
  return text_.view();
}

}  // namespace millrace::connectors::capture::mysql
