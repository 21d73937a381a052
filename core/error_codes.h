#pragma once

#include <cstdint>

namespace millrace {

// What went wrong, for code that reacts to an error and must not read its message. Each comment names the subject.
enum class ErrorCode : uint8_t {
  kOther = 0,        // None.
  kUnknownObject,    // A table, view, function, database or catalog that is not defined, by its last name.
  kBadOption,        // The key of a table's option that is unknown, or has a wrong value.
  kMissingOption,    // The key of an option that a table must have.
  kTableIsWriteOnly  // None.
};

}  // namespace millrace
