#pragma once

#include "connectors/formats/codec.h"

namespace millrace::connectors {

// A message is the bytes of one value, and an absent one is NULL.
std::unique_ptr<Decoder> MakeDecoder(const RawOptions& options, const Format& format, const Projection& projection);
std::unique_ptr<Encoder> MakeEncoder(const RawOptions& options, const Format& format);

}  // namespace millrace::connectors
