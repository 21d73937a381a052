#include "connectors/formats/compression.h"

#include <gmock/gmock.h>

#include <random>

#include "core/error.h"

namespace millrace::connectors {
namespace {

using enum Compression;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr Compression kAll[] = {kGzip, kDeflate, kBzip2, kXz, kZstandard, kSnappy};

std::string Packed(Compression compression, std::string_view bytes) {
  Buffer out;
  Compress(compression, bytes, out);
  return std::string(out.view());
}

std::string Unpacked(Compression compression, std::string_view bytes, size_t max_bytes = 1 << 20) {
  Buffer out;
  Decompress(compression, bytes, max_bytes, out);
  return std::string(out.view());
}

TEST(Compression, GivesBackNothingAndNoise) {
  std::mt19937 random(1);
  std::string noise(300'000, 0);
  for (char& byte : noise) byte = static_cast<char>(random());
  for (const Compression compression : kAll) {
    EXPECT_EQ(Unpacked(compression, Packed(compression, {})), "");
    EXPECT_TRUE(Unpacked(compression, Packed(compression, noise)) == noise);
  }
}

TEST(Compression, RefusesWhatIsCutShortOrForeignOrTooLarge) {
  for (const Compression compression : kAll) {
    SCOPED_TRACE(static_cast<int>(compression));
    const std::string packed = Packed(compression, std::string(2 << 20, 'x'));
    EXPECT_THAT([&] { Unpacked(compression, packed); }, ThrowsMessage<Error>(HasSubstr("more than 1 MiB")));
    EXPECT_THROW(Unpacked(compression, packed.substr(0, packed.size() - 2), 4 << 20), Error);
    EXPECT_THROW(Unpacked(compression, ""), Error);
    EXPECT_THAT([&] { Unpacked(compression, std::string(40, '\xff')); }, ThrowsMessage<Error>(HasSubstr("damaged")));
  }
}

}  // namespace
}  // namespace millrace::connectors
