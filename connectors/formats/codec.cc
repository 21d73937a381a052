#include "connectors/formats/codec.h"

#include <variant>

#include "connectors/formats/avro/avro.h"
#include "connectors/formats/cdc/cdc.h"
#include "connectors/formats/csv/csv.h"
#include "connectors/formats/json/json.h"
#include "connectors/formats/protobuf/protobuf.h"
#include "connectors/formats/raw/raw.h"
#include "connectors/jar/jar_format.h"

// Each format overloads MakeDecoder and MakeEncoder for its options.
namespace millrace::connectors {
namespace {

// ReadFormat gives no columnar format.
std::unique_ptr<Decoder> MakeDecoder(const ColumnarOptions&, const Format& format, const Projection&) {
  throw Error(Fault::kInternal, format.name + " has no messages");
}
std::unique_ptr<Encoder> MakeEncoder(const ColumnarOptions&, const Format& format) {
  throw Error(Fault::kInternal, format.name + " has no messages");
}

}  // namespace

std::vector<uint32_t> Decoded::MessageOfEachRow() const {
  std::vector<uint32_t> messages(changes.rows);
  for (uint32_t message = 0, row = 0; message < ends.size(); ++message) {
    for (; row < ends[message]; ++row) messages[row] = message;
  }
  return messages;
}

std::unique_ptr<Decoder> MakeDecoder(const Format& format, const Projection& projection) {
  return std::visit([&](const auto& options) { return MakeDecoder(options, format, projection); }, format.options);
}

std::unique_ptr<Encoder> MakeEncoder(const Format& format) {
  return std::visit([&](const auto& options) { return MakeEncoder(options, format); }, format.options);
}

}  // namespace millrace::connectors
