#pragma once

#include "connectors/formats/avro/binary.h"
#include "connectors/formats/json/json_tree.h"

// Avro's JSON encoding, by way of the binary one.
namespace millrace::connectors::avro {

// Throws Malformed.
void JsonToBinary(const json::Tree& value, const Node& type, Buffer& out);
void BinaryToJson(Input& in, const Node& type, Buffer& out);

// A default is written in the same way, but does not name the branch of a union.
bool TryEncodeDefault(const json::Tree& value, const Node& type, Buffer& out);

}  // namespace millrace::connectors::avro
