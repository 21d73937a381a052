#pragma once

#include <string>

#include "connectors/options/options.h"
#include "core/data/column.h"
#include "core/time/time_zone.h"

// Values in MySQL's text, for a session in UTC. `zone` is that in which a time without a zone and an instant stand for
// each other.
namespace millrace::connectors::jdbc::mysql {

enum class Storage : uint8_t {
  kInteger,
  kBits,  // Its text is a number.
  kDecimal,
  kFloating,  // Its text is that of a DOUBLE.
  kDate,
  kTime,
  kDateTime,
  kInstant,  // MySQL's TIMESTAMP.
  kText,
  kEnum,
  kSet,
  kJson,  // Or another type that travels as text and does not compare as text.
  kBinary,
};

struct StoredType {
  Storage storage = Storage::kText;
  int bits = 0;  // Of a BIT.
};

bool Fits(const Type& type, Storage storage, Role role);

// Throws kData, with the column's name, if the text is not a value of the column's type.
void AppendValue(std::string_view text, StoredType stored, std::string_view name, const TimeZone& zone, Column& out);
// The text of a value that is not NULL. Throws kData for one that MySQL lacks.
std::string TextOf(const Column& column, size_t row, const Field& field, Storage storage, const TimeZone& zone);

}  // namespace millrace::connectors::jdbc::mysql
