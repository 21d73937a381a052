#pragma once

#include <string>
#include <string_view>

#include "proto/connector_state.pb.h"

// A connector's snapshot as bytes. docs/storage.md describes the format.
namespace millrace::connectors {

std::string StoreSnapshot(pb::ConnectorSnapshot snapshot);

// Takes any released format. No bytes give a snapshot with no state. Throws Error for damage and for a later version.
pb::ConnectorSnapshot LoadSnapshot(std::string_view bytes);
// Also throws for the state of another connector.
pb::ConnectorSnapshot LoadSnapshot(std::string_view bytes, pb::ConnectorSnapshot::StateCase kind);

// The snapshot of a connector whose state is a message of its own. The message's full name is part of what is stored.
std::string StoreOwnState(const google::protobuf::Message& state);
// Returns false if the snapshot holds something else. Throws Error for damage.
bool LoadOwnState(const pb::ConnectorSnapshot& snapshot, google::protobuf::Message& state);

// The reason why a source cannot go on from the snapshot of another kind of source.
std::string OfAnotherConnector(const pb::ConnectorSnapshot& snapshot);

}  // namespace millrace::connectors
