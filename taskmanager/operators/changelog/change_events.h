#pragma once

#include <optional>
#include <string_view>

#include "proto/operators/basic.pb.h"
#include "taskmanager/operators/factory.h"

namespace millrace {

// For a spec with `events`.
std::unique_ptr<Operator> MakeEventsOperator(const pb::NormalizeSpec& spec, const OperatorContext& context);

// The row that the value of one of its entries holds, if it holds one. It begins with the stored columns.
std::optional<std::string_view> RowOfEventsEntry(std::string_view entry);

}  // namespace millrace
