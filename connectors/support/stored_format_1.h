#pragma once

#include <optional>
#include <string_view>

#include "proto/connector_state.pb.h"

namespace millrace::connectors {

// Reads a connector's snapshot as release 0.1.0 stored it. Gives nothing for bytes that are not in that format.
std::optional<pb::ConnectorSnapshot> MigrateFormat1(std::string_view bytes);

}  // namespace millrace::connectors
