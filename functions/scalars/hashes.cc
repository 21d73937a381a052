#include <fmt/format.h>
#include <openssl/evp.h>

#include <cmath>

#include "core/error.h"
#include "core/text/utf8.h"
#include "functions/casts/to_text.h"
#include "functions/scalars/scalars.h"
#include "functions/surrogates.h"

namespace millrace::functions {
namespace {

// Keeps OpenSSL's objects from row to row, since finding an algorithm takes a lock.
class Hasher {
 public:
  // The length tells the algorithms apart.
  void AppendHash(int32_t bits, std::string_view bytes, Buffer& out) {
    const std::string_view family = bits == 128 ? "MD5" : bits == 160 ? "SHA1" : "";
    if (bits != bits_) {
      const std::string name = family.empty() ? fmt::format("SHA{}", bits) : std::string(family);
      algorithm_.reset(EVP_MD_fetch(nullptr, name.c_str(), nullptr));
      if (!algorithm_) throw Error(Fault::kEnvironment, fmt::format("this machine's OpenSSL does not offer {}", name));
      bits_ = bits;
    }
    unsigned char hash[EVP_MAX_MD_SIZE];
    unsigned length = 0;
    if (EVP_DigestInit_ex(context_.get(), algorithm_.get(), nullptr) != 1 ||
        EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()) != 1 ||
        EVP_DigestFinal_ex(context_.get(), hash, &length) != 1) {
      throw Error(Fault::kEnvironment, "OpenSSL failed to compute a hash");
    }
    AppendHex({reinterpret_cast<const char*>(hash), length}, HexCase::kLower, out);
  }

 private:
  int32_t bits_ = 0;
  std::unique_ptr<EVP_MD, decltype(&EVP_MD_free)> algorithm_{nullptr, EVP_MD_free};
  std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context_{EVP_MD_CTX_new(), EVP_MD_CTX_free};
};

template <int32_t kBits>
void Hash(std::string_view text, const Call& call, Buffer& out) {
  call.State<Hasher>().AppendHash(kBits, text, out);
}
template <int32_t kBits>
void HashBytes(Bytes bytes, const Call& call, Buffer& out) {
  Hash<kBits>(bytes.view, call, out);
}

template <int32_t kBits>
void AddHash(Function& function) {
  const ResultRule type = [](const Args&) { return Type::Char(kBits / 4); };
  function.Scalar<&Hash<kBits>>(type).template Scalar<&HashBytes<kBits>>(type);
}

void Sha2(std::string_view text, int32_t bits, const Call& call, Buffer& out) {
  if (bits != 224 && bits != 256 && bits != 384 && bits != 512) {
    ThrowBadValue(fmt::format("SHA2 has no hash of {} bits", bits), "use 224, 256, 384 or 512");
  }
  call.State<Hasher>().AppendHash(bits, text, out);
}

void Sha2OfBytes(Bytes bytes, int32_t bits, const Call& call, Buffer& out) { Sha2(bytes.view, bits, call, out); }

int32_t HashCodeOfText(std::string_view text) {
  uint32_t hash = 0;
  for (size_t position = 0; position < text.size();) {
    const char32_t c = utf8::Decode(text, position);
    hash = c <= 0xFFFF ? hash * 31 + c : (hash * 31 + HighSurrogate(c)) * 31 + LowSurrogate(c);
  }
  return static_cast<int32_t>(hash > INT32_MAX ? 0 - hash : hash);
}
int32_t HashCodeOfInt(int32_t value) noexcept { return value; }
int32_t HashCodeOfLong(int64_t value) noexcept { return static_cast<int32_t>(value ^ (value >> 32)); }
int32_t HashCodeOfBoolean(bool value) noexcept { return value ? 1231 : 1237; }
int32_t HashCodeOfFloat(float value) noexcept { return std::bit_cast<int32_t>(std::isnan(value) ? NAN : value); }
int32_t HashCodeOfDouble(double value) noexcept {
  return HashCodeOfLong(std::bit_cast<int64_t>(std::isnan(value) ? NAN : value));
}

int32_t HashCodeOfDate(Date date) noexcept { return date.days; }
int32_t HashCodeOfTimestamp(Timestamp time) noexcept {
  return static_cast<int32_t>(int64_t{31} * HashCodeOfLong(time.ToMillis()) + time.nanos % 1'000'000);
}
int32_t HashCodeOfDecimal(Decimal value) {
  const UInt128 magnitude = value.unscaled < 0 ? -value.unscaled : value.unscaled;
  uint32_t hash = 0;
  for (int shift = 96; shift >= 0; shift -= 32) hash = hash * 31 + static_cast<uint32_t>(magnitude >> shift);
  return static_cast<int32_t>((value.unscaled < 0 ? 0 - hash : hash) * 31 + value.scale);
}

}  // namespace

void RegisterHashes(Registry& r) {
  AddHash<128>(r.Add("MD5(text)", "The MD5 hash, in hexadecimal."));
  AddHash<160>(r.Add("SHA1(text)", "The SHA-1 hash."));
  AddHash<224>(r.Add("SHA224(text)", "The SHA-224 hash."));
  AddHash<256>(r.Add("SHA256(text)", "The SHA-256 hash."));
  AddHash<384>(r.Add("SHA384(text)", "The SHA-384 hash."));
  AddHash<512>(r.Add("SHA512(text)", "The SHA-512 hash."));
  const ResultRule sha2_type = [](const Args&) { return Type::Varchar(128); };
  r.Add("SHA2(text, bits)", "The SHA-2 hash of 224, 256, 384 or 512 bits.")
      .Scalar<&Sha2>(sha2_type)
      .Scalar<&Sha2OfBytes>(sha2_type);
  r.Add("HASH_CODE(value)", "Java's hash code of a string, a number, a boolean, a date or a timestamp.")
      .Scalar<&HashCodeOfInt>()
      .Scalar<&HashCodeOfDecimal>()
      .Scalar<&HashCodeOfDate>()
      .Scalar<&HashCodeOfTimestamp>()
      .Scalar<&HashCodeOfText>()
      .Scalar<&HashCodeOfLong>()
      .Scalar<&HashCodeOfBoolean>()
      .Scalar<&HashCodeOfFloat>()
      .Scalar<&HashCodeOfDouble>();
}

}  // namespace millrace::functions
