#include <fmt/format.h>
#include <openssl/rand.h>

#include <array>

#include "core/error.h"
#include "functions/binding.h"
#include "functions/casts/to_text.h"
#include "functions/scalars/scalars.h"

namespace millrace::functions {
namespace {

template <typename T>
T Unpredictable() {
  T value;
  if (RAND_bytes(reinterpret_cast<unsigned char*>(&value), sizeof value) != 1) {
    throw Error(Fault::kEnvironment, "the system has no source of random numbers");
  }
  return value;
}

// The generator that java.util.Random specifies, so that a seed gives the numbers that it gives in Flink.
class JavaRandom {
 public:
  explicit JavaRandom(int64_t seed) : state_(static_cast<uint64_t>(seed) ^ kMultiplier) {}

  double NextDouble() {
    const int64_t high = NextBits(26);
    return static_cast<double>(high << 27 | NextBits(27)) * 0x1p-53;
  }

  int32_t NextBelow(int32_t bound) {
    if (bound <= 0) ThrowBadValue(fmt::format("RAND_INTEGER needs a positive bound, not {}", bound));
    if (std::has_single_bit(static_cast<uint32_t>(bound))) return static_cast<int32_t>(bound * NextBits(31) >> 31);
    for (;;) {
      const int64_t bits = NextBits(31);
      if (bits - bits % bound + bound - 1 <= INT32_MAX) return static_cast<int32_t>(bits % bound);
    }
  }

 private:
  static constexpr uint64_t kMultiplier = 0x5DEECE66D;

  int64_t NextBits(int count) {
    state_ = (state_ * kMultiplier + 11) & ((uint64_t{1} << 48) - 1);
    return static_cast<int64_t>(state_ >> (48 - count));
  }

  uint64_t state_;
};

JavaRandom& Generator(const Call& call, std::optional<int32_t> seed = {}, bool restart = false) {
  auto& generator = call.State<std::optional<JavaRandom>>();
  if (!generator || restart) generator.emplace(seed ? *seed : Unpredictable<int64_t>());
  return *generator;
}

double Rand(const Call& call) { return Generator(call).NextDouble(); }
double SeededRand(int32_t seed, bool restart, const Call& call) { return Generator(call, seed, restart).NextDouble(); }
int32_t RandInteger(int32_t bound, const Call& call) { return Generator(call).NextBelow(bound); }
int32_t SeededRandInteger(int32_t seed, int32_t bound, bool restart, const Call& call) {
  return Generator(call, seed, restart).NextBelow(bound);
}

// A constant seed starts one sequence. A seed from a column starts a new one in each row.
template <size_t kCountWithSeed>
ExprPtr BindRandom(const Function& function, Args args) {
  function.RequireCount(args, kCountWithSeed - 1, kCountWithSeed);
  if (args.size() == kCountWithSeed) args.push_back(MakeBoolean(!ConstantInteger(args[0])));
  return function.Resolve(std::move(args));
}

// Asking OpenSSL costs far more than the bytes that it gives.
class RandomBlocks {
 public:
  using Block = std::array<char, 16>;

  Block Next() {
    if (left_ == 0) {
      blocks_ = Unpredictable<decltype(blocks_)>();
      left_ = blocks_.size();
    }
    return blocks_[--left_];
  }

 private:
  std::array<Block, 64> blocks_{};
  size_t left_ = 0;
};

void Uuid(const Call& call, Buffer& out) {
  RandomBlocks::Block bytes = call.State<RandomBlocks>().Next();
  bytes[6] = static_cast<char>((bytes[6] & 0x0F) | 0x40);  // The version.
  bytes[8] = static_cast<char>((bytes[8] & 0x3F) | 0x80);  // The variant.
  ByteReader groups({bytes.data(), bytes.size()});
  for (const size_t length : {4, 2, 2, 2, 6}) {
    AppendHex(groups.Read(length), HexCase::kLower, out);
    if (!groups.AtEnd()) out.Append('-');
  }
}

}  // namespace

void RegisterRandom(Registry& r) {
  r.Add("RAND([seed])", "A random DOUBLE from 0 up to 1.")
      .BindWith(BindRandom<1>)
      .Scalar<&Rand>()
      .Scalar<&SeededRand>()
      .Varies(Volatility::kEachCall);
  r.Add("RAND_INTEGER([seed, ]bound)", "A random INT from 0 up to the bound.")
      .BindWith(BindRandom<2>)
      .Scalar<&RandInteger>()
      .Scalar<&SeededRandInteger>()
      .Varies(Volatility::kEachCall);
  r.Add("UUID()", "A random UUID.")
      .Scalar<&Uuid>([](const Args&) { return Type::Char(36); })
      .Varies(Volatility::kEachCall);
}

}  // namespace millrace::functions
