#pragma once

#include "core/settings/settings.h"

namespace millrace::connectors {

// Options in the style of Flink 1.10 and earlier, such as 'connector.type' and 'format.type', under today's names.
// Any other options come back as they are.
OptionMap WithModernNames(const OptionMap& options);

}  // namespace millrace::connectors
