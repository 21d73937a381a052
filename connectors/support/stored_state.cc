#include "connectors/support/stored_state.h"

#include <fmt/format.h>

#include <algorithm>

#include "connectors/support/stored_format_1.h"
#include "core/error.h"

namespace millrace::connectors {
namespace {

constexpr uint32_t kVersion = 2;

// Such as "kafka source".
std::string NameOf(pb::ConnectorSnapshot::StateCase kind) {
  if (kind == pb::ConnectorSnapshot::STATE_NOT_SET) return "connector that this release lacks";
  std::string name(pb::ConnectorSnapshot::descriptor()->FindFieldByNumber(kind)->name());
  std::ranges::replace(name, '_', ' ');
  return name;
}

}  // namespace

std::string StoreSnapshot(pb::ConnectorSnapshot snapshot) {
  snapshot.set_version(kVersion);
  return snapshot.SerializeAsString();
}

pb::ConnectorSnapshot LoadSnapshot(std::string_view bytes) {
  if (std::optional<pb::ConnectorSnapshot> migrated = MigrateFormat1(bytes)) return *std::move(migrated);
  pb::ConnectorSnapshot snapshot;
  if (!snapshot.ParseFromString(bytes)) throw Error(Fault::kEnvironment, "the stored state of a connector is damaged");
  if (snapshot.version() > kVersion) {
    throw Error(Fault::kEnvironment,
                fmt::format("the stored state of a connector has version {}, and this program reads up to {}",
                            snapshot.version(), kVersion),
                "restore it with the release of Millrace that wrote it, or a later one");
  }
  return snapshot;
}

pb::ConnectorSnapshot LoadSnapshot(std::string_view bytes, pb::ConnectorSnapshot::StateCase kind) {
  pb::ConnectorSnapshot snapshot = LoadSnapshot(bytes);
  if (snapshot.state_case() != kind && snapshot.state_case() != pb::ConnectorSnapshot::STATE_NOT_SET) {
    throw Error(
        Fault::kEnvironment,
        fmt::format("the stored state is that of a {}, not of a {}", NameOf(snapshot.state_case()), NameOf(kind)),
        "a table cannot change its connector and keep its state");
  }
  return snapshot;
}

std::string OfAnotherConnector(const pb::ConnectorSnapshot& snapshot) {
  return fmt::format("it is that of a {}", NameOf(snapshot.state_case()));
}

}  // namespace millrace::connectors
