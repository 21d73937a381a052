#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "connectors/options/options.h"

namespace millrace::connectors {

// The options of the Kafka table to which a source's late rows go, if it has the option `late-rows.topic`.
std::optional<OptionMap> ReadLateRowsTopic(Options& options, const OptionMap& values);

}  // namespace millrace::connectors
