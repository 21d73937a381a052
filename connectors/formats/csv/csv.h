#pragma once

#include "connectors/formats/codec.h"

namespace millrace::connectors {

// A message is one record, with or without a final line break. An absent or empty one gives no row.
std::unique_ptr<Decoder> MakeDecoder(const CsvOptions& options, const Format& format, const Projection& projection);
std::unique_ptr<Encoder> MakeEncoder(const CsvOptions& options, const Format& format);

}  // namespace millrace::connectors
