#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/data/change_batch.h"

// Changes as tests write them: "+I[lamp, 1] -D[null, 2]". A timestamp is its milliseconds since 1970.
namespace millrace {

// The text has a value for each of `written`. The batch has the columns of `read`, which are among them by name.
ChangeBatch ParseChanges(std::string_view text, std::span<const Field> written, std::span<const Field> read);

// The values of each row, such as "[lamp, 1]".
std::vector<std::string> FormatRows(const ChangeBatch& batch, std::span<const Type> types);

}  // namespace millrace
