#pragma once

#include "connectors/formats/codec.h"

namespace millrace::connectors {

// A message is an object, or an array of objects that gives a row for each. An absent or blank one gives no row.
std::unique_ptr<Decoder> MakeDecoder(const JsonOptions& options, const Format& format, const Projection& projection);
std::unique_ptr<Encoder> MakeEncoder(const JsonOptions& options, const Format& format);

}  // namespace millrace::connectors
