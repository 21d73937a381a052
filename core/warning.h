#pragma once

#include <optional>
#include <string>

#include "core/error.h"

namespace millrace {

// What a statement is accepted in spite of. Its place is an option of a table, or a part of the statement, or unknown.
struct Warning {
  bool operator==(const Warning& other) const { return message == other.message && table == other.table; }

  std::string message;  // In lower case and without a full stop.
  std::string option;
  std::string table;  // As in ErrorDetails.
  std::optional<SourceSpan> where;
};

}  // namespace millrace
