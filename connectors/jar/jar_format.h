#pragma once

#include "connectors/formats/codec.h"

// A format from a jar, for a built-in connector. Its schemas run in the helper of the task.
namespace millrace::connectors {

// Takes what the planner's helper has said of it, and a format that has its name, its prefix and its columns.
void ReadJarFormat(std::string_view description, Options& options, Format& format);

std::unique_ptr<Decoder> MakeDecoder(const JarFormatOptions& options, const Format& format,
                                     const Projection& projection);
std::unique_ptr<Encoder> MakeEncoder(const JarFormatOptions& options, const Format& format);

}  // namespace millrace::connectors
