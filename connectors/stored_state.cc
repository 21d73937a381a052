#include "connectors/stored_state.h"

#include <fmt/format.h>

#include "core/error.h"

namespace millrace::connectors {

Buffer StateFormat::Begin() const {
  Buffer out;
  out.AppendSized(kind);
  out.AppendFixed(version);
  return out;
}

ByteReader StateFormat::Open(std::string_view snapshot) const {
  ByteReader in(snapshot);
  if (const std::string_view stored = in.ReadSized(); stored != kind) {
    throw Error(Fault::kEnvironment, fmt::format("the stored state is that of a {}, not of a {}", Sample(stored), kind),
                "a table cannot change its connector and keep its state");
  }
  if (const auto stored = in.ReadFixed<uint8_t>(); stored > version) {
    throw Error(Fault::kEnvironment,
                fmt::format("the state of a {} has version {}, and this program reads up to {}", kind, stored, version),
                "restore it with the release of Millrace that wrote it, or a later one");
  }
  return in;
}

uint8_t StateFormat::VersionOf(std::string_view snapshot) {
  ByteReader in(snapshot);
  in.ReadSized();
  return in.ReadFixed<uint8_t>();
}

}  // namespace millrace::connectors
