#include <algorithm>

#include "core/text/number_text.h"
#include "functions/scalars/scalars.h"

namespace millrace::functions {
namespace {

constexpr int kOctets = 4;

std::optional<int64_t> ParseOctet(std::string_view text) {
  if (!std::ranges::all_of(text, IsDigit)) return std::nullopt;
  const std::optional<int64_t> octet = ParseInteger<int64_t>(text);
  return octet && *octet <= 255 ? octet : std::nullopt;
}

// As in MySQL, a short form leaves out zeros before its last octet: 127.1 is 127.0.0.1.
std::optional<int64_t> AddressToNumber(std::string_view text) {
  int64_t address = 0;
  for (int place = kOctets - 1; place >= 0; --place) {
    const size_t dot = text.find('.');
    const std::optional<int64_t> octet = ParseOctet(text.substr(0, dot));
    if (!octet) return std::nullopt;
    if (dot == std::string_view::npos) return address | *octet;
    address |= *octet << (8 * place);
    text.remove_prefix(dot + 1);
  }
  return std::nullopt;
}

bool NumberToAddress(int64_t address, Buffer& out) {
  if (address < 0 || address > UINT32_MAX) return false;
  for (int place = kOctets - 1; place >= 0; --place) {
    AppendInteger(address >> (8 * place) & 255, out);
    if (place > 0) out.Append('.');
  }
  return true;
}

}  // namespace

void RegisterIpAddresses(Registry& r) {
  r.Add("INET_ATON(text)", "An IPv4 address as a BIGINT, or NULL if it is none. `127.1` is short for `127.0.0.1`.")
      .Scalar<&AddressToNumber>();
  r.Add("INET_NTOA(number)", "The IPv4 address of a number from 0 to 4294967295, and otherwise NULL.")
      .Scalar<&NumberToAddress>();
}

}  // namespace millrace::functions
