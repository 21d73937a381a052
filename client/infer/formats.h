#pragma once

#include <optional>
#include <span>

#include "client/infer/draft.h"

namespace millrace::connectors::avro {
class Schema;
}

// Each adds a format's columns and options to a draft, or throws if the records do not fit the format.
namespace millrace::infer {

bool LooksLikeJson(std::span<const Record> records);
// Also recognises the change events of Debezium, Canal, Maxwell and GoldenGate.
void InferJson(std::span<const Record> records, Draft& draft);
// The names of the members of a message's key, with or without a schema around it. None if it is no JSON object.
std::vector<std::string> JsonKeyNames(std::string_view key);

// `has_header` overrides the guess. If `is_cut`, the last record may be only part of one.
void InferCsv(std::string_view text, bool is_cut, std::optional<bool> has_header, Draft& draft);

// For a format whose files or messages say what their columns are.
void InferDeclared(std::span<const Field> fields, const std::string& format, Draft& draft);
// The format's name is that of the plain records. Debezium's events get its prefix.
void InferAvro(const connectors::avro::Schema& schema, const std::string& format, Draft& draft);

}  // namespace millrace::infer
