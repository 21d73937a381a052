#include "core/ids.h"

#include <fmt/format.h>
#include <sys/random.h>

#include <array>

#include "core/error.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace millrace {

std::string RandomId() {
  std::array<uint64_t, 2> bits{};
  if (getentropy(bits.data(), sizeof(bits)) != 0) throw Error(Fault::kEnvironment, "the system has no random numbers");
  return fmt::format("{:016x}{:016x}", bits[0], bits[1]);
}

uint64_t HashBytes(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

}  // namespace millrace
